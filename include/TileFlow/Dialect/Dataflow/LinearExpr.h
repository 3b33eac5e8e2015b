//===- LinearExpr.h - Linear expressions of SSA values ----------*- C++ -*-===//

#ifndef TILEFLOW_DIALECT_DATAFLOW_LINEAREXPR_H
#define TILEFLOW_DIALECT_DATAFLOW_LINEAREXPR_H

#include "TileFlow/Dialect/Dataflow/Dataflow.h"

namespace mlir::tileflow {

/// No array is this long, and sums of numbers up to it cannot overflow. In a
/// `LinearExpr`, a larger constant stays an atom.
constexpr int64_t kMaxIndexBits = 48, kMaxIndex = int64_t(1) << kMaxIndexBits;

/// A constant plus multiples of atoms. An atom is a 64-bit integer value that
/// is not itself a sum, difference, constant multiple or cast of others. Two
/// sizes or subscripts that were computed differently compare equal here.
class LinearExpr {
public:
  struct Term {
    Value atom;
    int64_t factor;
  };

  LinearExpr(int64_t constant = 0) : constant(constant) {}
  /// Decomposes an index or i64 value, or an integer attribute.
  explicit LinearExpr(OpFoldResult value);
  /// Decomposes a linear function of `operands`.
  LinearExpr(AffineExpr expr, ValueRange operands, unsigned numDims);

  int64_t getConstant() const { return constant; }
  ArrayRef<Term> getTerms() const { return terms; }
  int64_t getFactor(Value atom) const;
  bool isConstant() const { return terms.empty(); }

  /// Whether every atom is defined outside `op`.
  bool isInvariantIn(Operation *op) const;

  LinearExpr substitute(Value atom, const LinearExpr &replacement) const;
  LinearExpr without(Value atom) const { return substitute(atom, 0); }
  LinearExpr withoutAll(ValueRange atoms) const;

  /// Computes the expression as an index.
  Value materialize(OpBuilder &builder, Location loc) const;

  LinearExpr operator+(const LinearExpr &other) const;
  LinearExpr operator-(const LinearExpr &other) const;
  LinearExpr operator*(int64_t factor) const;
  bool operator==(const LinearExpr &other) const;
  bool operator!=(const LinearExpr &other) const { return !(*this == other); }

private:
  static LinearExpr decompose(Value value, unsigned depth);

  SmallVector<Term, 2> terms;
  int64_t constant = 0;
};

using Subscripts = SmallVector<LinearExpr, 3>;

/// Whether `value` is defined in a region of `op`.
bool isDefinedInside(Value value, Operation *op);

namespace df {

Subscripts getSubscripts(AccessOpInterface access);

/// Points `access` at another element, of this array or another.
void setElement(OpBuilder &builder, AccessOpInterface access, Value array,
                ArrayRef<LinearExpr> subscripts);

Value createRead(OpBuilder &builder, Location loc, Value array,
                 ArrayRef<LinearExpr> subscripts = {});
WriteOp createWrite(OpBuilder &builder, Location loc, Value value, Value array,
                    ArrayRef<LinearExpr> subscripts = {});
UpdateOp createUpdate(OpBuilder &builder, Location loc,
                      arith::AtomicRMWKind combiner, Value value, Value array,
                      ArrayRef<LinearExpr> subscripts = {});

/// Declares a transient whose sizes are all dynamic.
Value createTransient(OpBuilder &builder, Location loc, const Twine &name,
                      Type elementType, ValueRange sizes = {});

Subscripts toSubscripts(ValueRange indices);

} // namespace df
} // namespace mlir::tileflow

#endif // TILEFLOW_DIALECT_DATAFLOW_LINEAREXPR_H
