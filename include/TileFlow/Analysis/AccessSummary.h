//===- AccessSummary.h - What an op reads and writes ------------*- C++ -*-===//
//
// Every legality question is asked here. An access stands for a relation from
// the iterations of the loops and maps around it to elements of an array. Each
// question becomes the emptiness of one integer polyhedron, in which whatever
// is not linear is a free variable; so an answer of "may" can be a false alarm,
// and an answer of "no" is a proof.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_ANALYSIS_ACCESSSUMMARY_H
#define TILEFLOW_ANALYSIS_ACCESSSUMMARY_H

#include "TileFlow/Dialect/Dataflow/LinearExpr.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::tileflow {

/// The elements that `op` touches during one execution of `scope`, which is
/// `op` or an ancestor.
struct Access {
  Access(df::AccessOpInterface op, Operation *scope)
      : op(op), scope(scope), array(op.getArray()),
        subscripts(df::getSubscripts(op)) {}

  bool reads() const { return !isa<df::WriteOp>(op); }
  bool writes() const { return !isa<df::ReadOp>(op); }

  /// The same access during one execution of another ancestor.
  Access within(Operation *ancestor) const;

  /// Whether it happens on every iteration of the loops and maps in the scope.
  bool isUnconditional() const;

  /// Whether it must write every element of the array.
  bool overwritesArray() const;

  /// Whether a subscript varies in the scope other than linearly with indices.
  bool isIndirect() const;

  Operation *op;
  Operation *scope;
  Value array;
  Subscripts subscripts;
};

/// The accesses in an op, to arrays declared outside it.
class AccessSummary {
public:
  using Accesses = SmallVector<Access, 2>;

  explicit AccessSummary(Operation *scope);

  /// Each root array with its accesses, in program order.
  auto begin() const { return arrays.begin(); }
  auto end() const { return arrays.end(); }
  ArrayRef<Access> of(Value array) const;

  bool writes(Value array) const;
  bool writesAnything() const;

  /// Whether the op has memory effects that no df access describes.
  bool isOpaque() const { return opaque; }

  /// Whether `test` holds for some pair of an access here and one in `other`,
  /// to the same array, of which at least one writes.
  bool anyHazard(const AccessSummary &other,
                 function_ref<bool(const Access &, const Access &)> test) const;

  /// Whether the order of the two ops can matter.
  bool conflictsWith(const AccessSummary &other) const;

private:
  llvm::MapVector<Value, Accesses> arrays;
  bool opaque = false;
};

/// Whether two accesses may touch the same element.
bool mayOverlap(const Access &a, const Access &b);

/// Whether they may do so from different points. Both scopes are maps, perhaps
/// the same one, and points are compared by their first `depth` indices.
bool mayCross(const Access &a, const Access &b, unsigned depth);

/// How a write may reach a read in the same scope.
struct Reach {
  /// From earlier in the same point of every map around both.
  bool inOrder = false;
  /// From another point of a map around both.
  bool acrossPoints = false;
};
Reach getReach(const Access &write, const Access &read);

/// Whether `expr >= 0` whenever `op` runs.
bool isProvablyNonNegative(const LinearExpr &expr, Operation *op);

/// Whether `0 <= index < size` whenever `op` runs.
bool isProvablyWithin(const LinearExpr &index, const LinearExpr &size,
                      Operation *op);

/// The half-open range of an index of a df.map or scf.for.
struct IndexRange {
  LinearExpr begin, end;
  /// False if the index skips values.
  bool dense;
};
std::optional<IndexRange> getIndexRange(Value index);

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_ACCESSSUMMARY_H
