//===- FormKernels.cpp - Put scalar code into single-point maps -----------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_FORMKERNELSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// A map with results needs a kernel around it to receive them.
static bool isKernel(df::MapOp map) { return map.getNumResults() == 0; }

static bool staysOnHost(Operation *op) {
  if (auto map = dyn_cast<df::MapOp>(op))
    return isKernel(map);
  return isa<df::ShapeOp, df::AssertOp, df::TransientOp>(op) ||
         op->hasTrait<OpTrait::IsTerminator>() ||
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<MemRefType>) ||
         llvm::any_of(getOutermostMaps(op), isKernel) ||
         AccessSummary(op).isOpaque();
}

/// Whether the host would do more for `op` than fetch one element.
static bool needsKernel(Operation *op) {
  WalkResult found = op->walk([&](Operation *inner) {
    bool loopsOverData =
        isa<LoopLikeOpInterface>(inner) && !isMemoryEffectFree(inner);
    return loopsOverData || isa<df::WriteOp, df::UpdateOp, df::MapOp>(inner)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return found.wasInterrupted();
}

/// Moves consecutive ops into a kernel. What the host can compute stays, and
/// other values that it needs come back through a transient.
static void wrap(ArrayRef<Operation *> ops) {
  while (!ops.empty() && !needsKernel(ops.back()))
    ops = ops.drop_back();
  if (ops.empty())
    return;
  OpBuilder builder(ops.back()->getNextNode());
  auto kernel = df::MapOp::create(builder, ops.back()->getLoc(), ValueRange());
  SetVector<Operation *> moved;
  for (Operation *op : ops)
    if (needsKernel(op) || !isMemoryEffectFree(op) ||
        llvm::any_of(getInputs(op), [&](Value input) {
          return moved.contains(input.getDefiningOp());
        }))
      moved.insert(op);
  for (Operation *op : moved)
    op->moveBefore(kernel.getYield());

  auto isOutside = [&](OpOperand &use) {
    return !kernel->isAncestor(use.getOwner());
  };
  for (Operation *op : moved)
    for (Value result : op->getResults()) {
      if (llvm::none_of(result.getUses(), isOutside))
        continue;
      Location loc = op->getLoc();
      builder.setInsertionPoint(kernel);
      Value slot = df::createTransient(builder, loc, "value", result.getType());
      builder.setInsertionPointAfter(kernel);
      result.replaceUsesWithIf(df::createRead(builder, loc, slot), isOutside);
      builder.setInsertionPoint(kernel.getYield());
      df::createWrite(builder, loc, result, slot);
    }
}

static void formKernels(Block &block) {
  SmallVector<Operation *> run;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!staysOnHost(&op)) {
      run.push_back(&op);
      continue;
    }
    wrap(run);
    run.clear();
    if (!isa<df::MapOp>(op))
      for (Region &region : op.getRegions())
        llvm::for_each(region, formKernels);
  }
}

namespace {
struct FormKernels : tileflow::impl::FormKernelsPassBase<FormKernels> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getBody(), formKernels);
  }
};
} // namespace
