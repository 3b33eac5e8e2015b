//===- ResidentBarriers.cpp - The order of a stream, in one kernel --------===//
//
// Two steps that conflict need a barrier across the grid between them, unless
// both fall to the first block, as kernels of one point do.
//
//===----------------------------------------------------------------------===//

#include "Resident.h"

#include "TileFlow/Analysis/AccessSummary.h"
#include "TileFlow/Analysis/Pending.h"
#include "TileFlow/Dialect/Tile/Tile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::tileflow;

namespace {
/// The kernels and reads since the last barrier of each kind.
struct Pending {
  void set_union(const Pending &other) {
    inGrid.set_union(other.inGrid);
    inBlock.set_union(other.inBlock);
  }

  SetVector<Operation *> inGrid, inBlock;
};

class BarrierInserter {
public:
  explicit BarrierInserter(df::ResidentOp resident) : resident(resident) {
    // Barriers would make a loop opaque, so these come first.
    resident.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isMemoryEffectFree(op))
        summaries.try_emplace(op, op);
      return isa<df::MapOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
  }
  /// Gives whether to go on into the regions of `op`.
  bool visit(Operation *op, Pending &pending);

private:
  bool conflict(Operation *first, Operation *second);
  void awaitGrid(Operation *op, Pending &pending);
  void order(Operation *op, Pending &pending);

  df::ResidentOp resident;
  DenseMap<Operation *, AccessSummary> summaries;
  DenseMap<std::pair<Operation *, Operation *>, bool> conflicts;
};
} // namespace

static bool runsInFirstBlock(Operation *op) {
  if (auto kernel = dyn_cast<df::MapOp>(op))
    return kernel.getRank() == 0;
  return !isa<df::ReadOp>(op) &&
         llvm::all_of(op->getRegions(), [](Region &region) {
           return llvm::all_of(llvm::make_pointer_range(region.getOps()),
                               runsInFirstBlock);
         });
}

/// In whichever iterations they run.
bool BarrierInserter::conflict(Operation *first, Operation *second) {
  auto [entry, isNew] = conflicts.try_emplace({first, second});
  if (isNew)
    entry->second = summaries.at(first).anyHazard(
        summaries.at(second), [&](const Access &a, const Access &b) {
          return mayOverlap(a.within(resident), b.within(resident));
        });
  return entry->second;
}

void BarrierInserter::awaitGrid(Operation *op, Pending &pending) {
  if (llvm::none_of(pending.inGrid, [&](Operation *earlier) {
        return !(runsInFirstBlock(earlier) && runsInFirstBlock(op)) &&
               conflict(earlier, op);
      }))
    return;
  OpBuilder builder(op);
  tile::GridBarrierOp::create(builder, op->getLoc());
  pending = {};
}

void BarrierInserter::order(Operation *op, Pending &pending) {
  awaitGrid(op, pending);
  if (llvm::any_of(pending.inBlock,
                   [&](Operation *earlier) { return conflict(earlier, op); })) {
    OpBuilder builder(op);
    gpu::BarrierOp::create(builder, op->getLoc());
    pending.inBlock.clear();
  }
  pending.inGrid.insert(op);
  pending.inBlock.insert(op);
}

bool BarrierInserter::visit(Operation *op, Pending &pending) {
  if (isMemoryEffectFree(op))
    return false;
  if (isa<df::MapOp, df::ReadOp>(op)) {
    order(op, pending);
    return false;
  }
  if (isa<tile::GridBarrierOp>(op))
    pending = {};
  else if (isa<gpu::BarrierOp>(op))
    pending.inBlock.clear();
  // The other blocks need not wait for each iteration of such a loop.
  else if (isa<LoopLikeOpInterface>(op) && runsInFirstBlock(op))
    awaitGrid(op, pending);
  return true;
}

void tileflow::insertBarriers(df::ResidentOp resident) {
  BarrierInserter inserter(resident);
  carryPending<Pending>(*resident.getBody(), {},
                        [&](Operation *op, Pending &pending) {
                          return inserter.visit(op, pending);
                        });
}
