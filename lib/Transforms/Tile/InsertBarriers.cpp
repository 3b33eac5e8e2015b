//===- InsertBarriers.cpp - Order the accesses of a block -----------------===//
//
// A kernel's ops take effect in order for the whole block. Two accesses to one
// array, of which one writes, therefore need a barrier between them, unless
// each element that both touch belongs to one thread in both.
//
//===----------------------------------------------------------------------===//

#include "TileFlow/Analysis/Divisibility.h"
#include "TileFlow/Analysis/Pending.h"
#include "TileFlow/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_INSERTBARRIERSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

using TileAccess = tile::AccessOpInterface;

/// The accesses since the last barrier.
using Pending = SetVector<Operation *>;

static bool writes(Operation *access) { return access->getNumResults() == 0; }

/// Whether the origins along `dim` differ by a multiple of `period`, in
/// whichever iterations of whichever loops the accesses run.
static bool areCongruent(TileAccess a, TileAccess b, unsigned dim,
                         int64_t period) {
  if (!a.getOrigin()[dim].getType().isIndex() ||
      !b.getOrigin()[dim].getType().isIndex())
    return false;
  LinearExpr ours(a.getOrigin()[dim]), theirs(b.getOrigin()[dim]);
  for (auto [atom, factor] : ours.getTerms())
    if (Value(atom).getParentRegion()->getParentOfType<LoopLikeOpInterface>() &&
        getDivisor(LinearExpr(atom) * factor) < period)
      return false;
  return getDivisor(ours - theirs) >= period;
}

/// Whether an element's subscripts determine its thread, alike in both
/// accesses.
static bool haveSameOwners(TileAccess a, TileAccess b) {
  tile::LayoutAttr ours = tile::getLayout(a.getValue().getType()),
                   theirs = tile::getLayout(b.getValue().getType());
  // One thread makes every scalar write, but all threads read.
  if (!ours || !theirs)
    return !ours && !theirs && writes(a) && writes(b);
  size_t rank = tile::getShape(a.getValue().getType()).size();
  if (ours.getThreadBits() != theirs.getThreadBits() ||
      rank != tile::getShape(b.getValue().getType()).size())
    return false;
  return llvm::all_of(ours.getThreadBits(), [&](tile::LayoutBit bit) {
    if (bit.isCopy())
      return writes(a) && writes(b);
    return llvm::any_of(
        llvm::seq<unsigned>(a.getOrigin().size()), [&](unsigned dim) {
          for (unsigned axis = 0; axis < rank; ++axis)
            for (TileAccess access : {a, b})
              if (access.getStep(dim, axis) != (int(axis) == bit.axis))
                return false;
          return areCongruent(a, b, dim, int64_t(2) << bit.bit);
        });
  });
}

static bool isHazard(TileAccess a, TileAccess b) {
  if (a.getArray() != b.getArray() || !(writes(a) || writes(b)) ||
      a->hasAttr(tile::kExclusiveAttr) || b->hasAttr(tile::kExclusiveAttr))
    return false;
  // A fault flag is only ever set.
  if (a.getOrigin().empty() && isa<tile::ScatterOp>(a) &&
      isa<tile::ScatterOp>(b) &&
      a.getValue().getDefiningOp<arith::ConstantOp>())
    return false;
  auto first = dyn_cast<tile::AtomicOp>(*a),
       second = dyn_cast<tile::AtomicOp>(*b);
  if (first && second && first.getCombiner() == second.getCombiner())
    return false;
  return !haveSameOwners(a, b);
}

/// Puts a barrier before `op` if it needs one.
static bool order(Operation *op, Pending &pending) {
  if (isa<gpu::BarrierOp, tile::GridBarrierOp>(op)) {
    pending.clear();
  } else if (auto access = dyn_cast<TileAccess>(op)) {
    if (llvm::any_of(pending, [&](Operation *earlier) {
          return isHazard(cast<TileAccess>(earlier), access);
        })) {
      OpBuilder builder(op);
      gpu::BarrierOp::create(builder, op->getLoc());
      pending.clear();
    }
    pending.insert(op);
  }
  return op->getNumRegions() > 0;
}

namespace {
struct InsertBarriers : tileflow::impl::InsertBarriersPassBase<InsertBarriers> {
  void runOnOperation() override {
    if (getOperation().getWarps())
      carryPending<Pending>(getOperation().getBody().front(), {}, order);
  }
};
} // namespace
