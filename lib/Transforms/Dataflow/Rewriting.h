//===- Rewriting.h - Steps that several df passes share ---------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_REWRITING_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_REWRITING_H

#include "TileFlow/Analysis/AccessSummary.h"
#include "TileFlow/Analysis/Choices.h"
#include "TileFlow/Dialect/Combiner.h"
#include "TileFlow/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tileflow {

/// Marks the branch that tries a library for matrix products, and gives whether
/// the generated kernel can be skipped.
inline constexpr StringLiteral kProductAttr = "df.product";

/// Marks a scatter in which no two points write one element. That is proved for
/// one loop, so no loop around it may become a map.
inline constexpr StringLiteral kOrderedAttr = "df.ordered";

/// The operands of `op`, and the outside values that its regions use.
SetVector<Value> getInputs(Operation *op);

/// The ops of `block` on which `roots` depend, in order.
SmallVector<Operation *> getSlice(ValueRange roots, Block *block);

/// The ops of `block` that are, or hold, a user of `value`, in order.
SmallVector<Operation *> getUsersIn(Block *block, Value value);

/// Creates a map whose body `fill` builds from the indices.
df::MapOp createMap(OpBuilder &builder, Location loc, ValueRange extents,
                    function_ref<void(ValueRange)> fill);

/// Replaces a map with no results by one over the indices at `outer`, around
/// one over those at `inner`. Returns the two; with no `inner` they are the
/// same.
std::pair<df::MapOp, df::MapOp> nestMap(df::MapOp map, ArrayRef<unsigned> outer,
                                        ArrayRef<unsigned> inner);

/// Replaces `op` by a copy that has one more result, and returns that.
Operation *appendResult(Operation *op, Type type);

/// Clones a map in front of itself, without any write to an outer array other
/// than `kept`. Fails if such a write might feed the rest of the map.
df::MapOp cloneForWrites(df::MapOp map, ArrayRef<Access> kept,
                         IRMapping &mapping);

/// Clones `op` after the ops in `scope` that compute its inputs, unless
/// `mapping` already has those.
Operation *cloneWithInputs(OpBuilder &builder, Operation *op, Operation *scope,
                           IRMapping &mapping);

/// The counterpart of `value`, which is computed again if it is in `scope` and
/// not yet in `mapping`.
Value recompute(OpBuilder &builder, Value value, Operation *scope,
                IRMapping &mapping);

/// Whether `op` is, or holds, an op of the given kinds.
template <typename... Ops>
bool holds(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return isa<Ops...>(inner) ? WalkResult::interrupt()
                                  : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Whether `op` is or holds a map with widths, which is left as it is.
bool isScheduled(Operation *op);

/// The ops of a kind in `root` that are not inside a map, inner ones first.
template <typename Op>
SmallVector<Op> getHostOps(Operation *root) {
  SmallVector<Op> ops;
  root->walk([&](Op op) {
    if (!op->template getParentOfType<df::MapOp>())
      ops.push_back(op);
  });
  return ops;
}

/// Whether an op of the host may move ahead of any kernel.
inline bool isPreparation(Operation *op) {
  return isa<df::TransientOp, df::ShapeOp>(op) || isMemoryEffectFree(op);
}

/// Runs df-forward-values on one block.
void forwardValues(Block &block);

/// Notes in the location of `value` the name of the transient that held it, if
/// that is as short as people's names are. Front ends make up longer ones.
void inheritName(Value value, Value array);

/// Numbers the kernels of a program, unless they have names.
void nameKernels(func::FuncOp program);

/// Casts to or from an index, unless the value has the type already.
Value createIndexCast(OpBuilder &builder, Value value, Type type);

/// Whether all the expressions are at least 0.
Value createAreNonNegative(OpBuilder &builder, Location loc,
                           ArrayRef<LinearExpr> margins);

/// Whether a loop runs at all.
Value createIsNonEmpty(OpBuilder &builder, scf::ForOp loop);

/// The subscripts of the given dimensions.
inline Subscripts select(ArrayRef<LinearExpr> subscripts,
                         ArrayRef<unsigned> dims) {
  return llvm::map_to_vector<3>(dims,
                                [&](unsigned dim) { return subscripts[dim]; });
}

/// For an access that is a df.update.
inline Combiner getCombiner(const Access &update) {
  return cast<df::UpdateOp>(update.op).getCombiner();
}

/// The map of which `index` is an index.
inline df::MapOp getOwner(BlockArgument index) {
  return cast<df::MapOp>(index.getOwner()->getParentOp());
}

/// Whether a map has any point.
Value createIsNonEmpty(OpBuilder &builder, df::MapOp map);

/// Guards a write or read by `condition`; a read that is skipped gives 0.
void guardAccess(Operation *access, Value condition);

Value createZero(OpBuilder &builder, Location loc, Type type);

/// How big a kernel may grow by fusion before registers, parameters and compile
/// time cost more than a launch.
struct CodeSize {
  CodeSize() = default;
  explicit CodeSize(ArrayRef<Operation *> ops);
  CodeSize operator+(CodeSize other) const;
  bool isWithinLimits() const { return ops <= 1500 && accesses <= 96; }

  int64_t ops = 0, accesses = 0;
};

/// Reports why an optimisation did not apply.
void remarkMissed(Operation *op, StringRef pass, const Twine &reason);

/// Reports what a pass has done at `op`.
void remarkDone(Operation *op, StringRef pass, const Twine &text);

/// Makes `variant` one more variant of `kernel`, which may be a variant itself.
void nameVariant(df::MapOp variant, df::MapOp kernel, StringRef name,
                 StringRef when);

/// Makes the indices of `blocks` count blocks of that many points, which a new
/// inner map loops over. Returns the inner map.
df::MapOp stripMine(df::MapOp kernel,
                    ArrayRef<std::pair<BlockArgument, LinearExpr>> blocks);

/// Lists the indices of a map in the given order.
void permuteIndices(df::MapOp map, ArrayRef<unsigned> order);

/// The product of two reals or complex numbers; `b` if `a` is null.
Value createProduct(ImplicitLocOpBuilder &builder, Value a, Value b);

/// Whether `op` may end the program, on which later accesses may rely.
bool mayStop(Operation *op);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_REWRITING_H
