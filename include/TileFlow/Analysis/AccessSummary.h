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

#include "llvm/ADT/DenseSet.h"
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

  /// Whether a subscript has a term in `index`.
  bool uses(Value index) const;

  /// The same access during one execution of another ancestor.
  Access within(Operation *ancestor) const;

  /// Whether it happens on every iteration of the loops and maps in the scope.
  bool isUnconditional() const;

  /// The indices of the loops and maps in the scope, outermost first.
  SmallVector<Value> getIndices() const;

  /// Whether it must write every element of the array.
  bool overwritesArray() const;

  /// Whether a subscript varies in the scope other than linearly with indices.
  bool isIndirect() const;

  /// Whether a subscript uses a loop whose two bounds both vary in the scope.
  bool isInWindow() const;

  /// Whether a subscript depends on what the scope reads.
  bool dependsOnData() const;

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
  bool isOpaque() const { return hasUnknownEffects || !wholeArrays.empty(); }

  /// Whether `test` holds for some pair of an access here and one in `other`,
  /// to the same array, of which at least one writes.
  bool anyHazard(const AccessSummary &other,
                 function_ref<bool(const Access &, const Access &)> test) const;

  /// Whether a write here may touch an element that `access` touches.
  bool mayChange(const Access &access) const;

  /// Whether a write here may touch an element that `other` touches.
  bool mayChange(const AccessSummary &other) const;

  /// Whether the order of the two ops can matter.
  bool conflictsWith(const AccessSummary &other) const;

private:
  void addEffects(Operation *op);
  bool mayChangeWhole(Value array) const;

  llvm::MapVector<Value, Accesses> arrays;
  /// The roots of the arrays that other ops, such as library calls, may change.
  llvm::SmallDenseSet<Value, 2> wholeArrays;
  bool hasUnknownEffects = false;
};

/// Whether two accesses may touch the same element.
bool mayOverlap(const Access &a, const Access &b);

/// Whether they may do so from different points. Both scopes are maps, perhaps
/// the same one, and points are compared by their first `depth` indices.
bool mayCross(const Access &a, const Access &b, unsigned depth);

/// Whether an access reaches different elements for different values of `atom`.
bool isOneToOne(const Access &access, Value atom);

/// Whether two points of the maps around a write may write one element.
bool mayCollide(df::AccessOpInterface write);

/// Whether two accesses may touch one element where an index around each has
/// different values.
bool mayDiffer(const Access &a, Value aIndex, const Access &b, Value bIndex);

/// Whether `a` may touch an element that `b` touches in a later iteration. The
/// scope of both is the loop.
bool mayPrecede(const Access &a, const Access &b);

/// Whether it may also have `aTime >= bTime` there, so that running the
/// accesses in the order of those times would be wrong.
bool mayPrecede(const Access &a, const Access &b, const LinearExpr &aTime,
                const LinearExpr &bTime);

/// How a write may reach a read in the same scope.
struct Reach {
  /// From earlier in the same point of every map around both.
  bool inOrder = false;
  /// From another point of a map around both.
  bool acrossPoints = false;
};
Reach getReach(const Access &write, const Access &read);

/// An expression that is at least 0 exactly where an ordering of indices holds.
std::optional<LinearExpr> getMargin(Value condition);

/// Whether `expr >= 0` whenever `op` runs.
bool isProvablyNonNegative(const LinearExpr &expr, Operation *op);

/// Whether, whenever `op` runs, all expressions of some case are at least 0.
bool isProvablyAny(ArrayRef<Subscripts> cases, Operation *op);

/// Whether `0 <= index < size` whenever `op` runs.
bool isProvablyWithin(const LinearExpr &index, const LinearExpr &size,
                      Operation *op);

/// Whether the element would be in range if it were accessed at `position`.
bool isProvablyInBounds(const Access &access, Operation *position);

/// The maps in `op` with no other map between. A function's are its kernels.
SmallVector<df::MapOp> getOutermostMaps(Operation *op);

/// Bounds on `expr` that are known before `op` runs.
std::optional<LinearExpr> getUpperBound(const LinearExpr &expr, Operation *op);
std::optional<LinearExpr> getLowerBound(const LinearExpr &expr, Operation *op);

/// The half-open range of an index of a df.map or scf.for.
struct IndexRange {
  LinearExpr begin, end;
  /// False if the index skips values.
  bool dense;
};
std::optional<IndexRange> getIndexRange(Value index);

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_ACCESSSUMMARY_H
