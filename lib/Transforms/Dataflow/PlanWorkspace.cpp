//===- PlanWorkspace.cpp - Bound the lifetime of transients ---------------===//

#include "Rewriting.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_PLANWORKSPACEPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static void plan(df::TransientOp transient) {
  Block *block = transient->getBlock();
  Operation *first = nullptr, *last = transient;
  SmallVector<Value> views{transient};
  while (!views.empty())
    for (Operation *user : views.pop_back_val().getUsers()) {
      if (isa<memref::DeallocOp>(user))
        return;
      llvm::copy_if(
          user->getResults(), std::back_inserter(views),
          [](Value result) { return isa<MemRefType>(result.getType()); });
      user = block->findAncestorOpInBlock(*user);
      first = !first || user->isBeforeInBlock(first) ? user : first;
      last = last->isBeforeInBlock(user) ? user : last;
    }
  OpBuilder builder(last->getNextNode());
  memref::DeallocOp::create(builder, transient.getLoc(), transient);
  if (first)
    transient->moveBefore(first);
}

namespace {
struct PlanWorkspace : tileflow::impl::PlanWorkspacePassBase<PlanWorkspace> {
  void runOnOperation() override {
    SmallVector<df::TransientOp> transients;
    getOperation().walk([&](df::TransientOp op) { transients.push_back(op); });
    llvm::for_each(transients, plan);
  }
};
} // namespace
