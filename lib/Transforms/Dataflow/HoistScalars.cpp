//===- HoistScalars.cpp - Compute invariant scalars early -----------------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_HOISTSCALARSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Moves a pure op out of every region that defines none of its inputs.
static void hoist(Operation *op) {
  SetVector<Value> inputs = getInputs(op);
  Operation *target = op;
  while (!isa<func::FuncOp>(target->getParentOp()) &&
         llvm::none_of(inputs, [&](Value input) {
           return input.getParentBlock() == target->getBlock();
         }))
    target = target->getParentOp();
  if (target != op)
    op->moveBefore(target);
}

static bool isMovable(Operation *op) {
  return isPure(op) && !op->hasTrait<OpTrait::IsTerminator>();
}

static void hoistWithin(Block &block, bool onHost) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!isa<df::TaskletOp>(op))
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          hoistWithin(inner, onHost && !isa<df::MapOp>(op));
    if (isMovable(&op))
      hoist(&op);
  }
  if (!onHost)
    return;

  Operation *firstWork = nullptr;
  DenseSet<Operation *> late;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    bool isEarly = (isMovable(&op) || isa<df::TransientOp>(op)) &&
                   llvm::none_of(getInputs(&op), [&](Value input) {
                     return late.contains(input.getDefiningOp());
                   });
    if (!isEarly) {
      late.insert(&op);
      firstWork = firstWork ? firstWork : &op;
    } else if (firstWork) {
      op.moveBefore(firstWork);
    }
  }
}

namespace {
struct HoistScalars : tileflow::impl::HoistScalarsPassBase<HoistScalars> {
  void runOnOperation() override {
    for (Block &block : getOperation().getBody())
      hoistWithin(block, /*onHost=*/true);
  }
};
} // namespace
