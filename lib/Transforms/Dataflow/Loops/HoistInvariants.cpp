//===- HoistInvariants.cpp - Work that a loop only repeats ----------------===//

#include "../Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_HOISTINVARIANTSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static bool hasInvariantInputs(Operation *op, Operation *loop,
                               bool allowTransients = false) {
  return llvm::none_of(getInputs(op), [&](Value input) {
    auto transient = input.getDefiningOp<df::TransientOp>();
    return isDefinedInside(input, loop) &&
           !(allowTransients && transient &&
             hasInvariantInputs(transient, loop));
  });
}

/// Moves reads out of a loop or inner map of a kernel, with the arithmetic that
/// follows from them.
static void hoistReads(Operation *loop) {
  AccessSummary summary(loop);
  for (Operation &op : llvm::make_early_inc_range(
           loop->getRegion(0).front().without_terminator())) {
    auto read = dyn_cast<df::ReadOp>(op);
    if ((read || isPure(&op)) && hasInvariantInputs(&op, loop) &&
        (!read || (!summary.mayChange(Access(read, read)) &&
                   isProvablyInBounds({read, read}, loop))))
      op.moveBefore(loop);
  }
}

/// Whether a statement of a host loop writes the same values each time, and no
/// other could tell if it wrote them once, first.
static bool isRepeated(Operation *op, scf::ForOp loop) {
  if (op->getNumResults() || !holds<df::MapOp>(op) ||
      !hasInvariantInputs(op, loop, /*allowTransients=*/true))
    return false;
  AccessSummary own(op);
  if (own.anyHazard(own, [](const Access &a, const Access &b) {
        return a.reads() && b.writes() && mayOverlap(a, b);
      }))
    return false;
  return llvm::none_of(*loop.getBody(), [&](Operation &other) {
    if (&other == op || isMemoryEffectFree(&other))
      return false;
    return own.anyHazard(
        AccessSummary(&other), [&](const Access &ours, const Access &theirs) {
          return (theirs.writes() || other.isBeforeInBlock(op)) &&
                 mayOverlap(ours.within(loop), theirs.within(loop));
        });
  });
}

static void hoistStatements(scf::ForOp loop) {
  scf::IfOp once;
  for (Operation &op : llvm::make_early_inc_range(*loop.getBody())) {
    if (!isRepeated(&op, loop))
      continue;
    OpBuilder builder(loop);
    if (!once)
      once = scf::IfOp::create(builder, loop.getLoc(),
                               createIsNonEmpty(builder, loop));
    for (Value input : getInputs(&op))
      if (isDefinedInside(input, loop))
        input.getDefiningOp()->moveBefore(once);
    op.moveBefore(once.thenYield());
  }
}

namespace {
struct HoistInvariants
    : tileflow::impl::HoistInvariantsPassBase<HoistInvariants> {
  void runOnOperation() override {
    llvm::for_each(getHostOps<scf::ForOp>(getOperation()), hoistStatements);
    getOperation().walk([](Operation *op) {
      if (isa<scf::ForOp, df::MapOp>(op) && op->getParentOfType<df::MapOp>())
        hoistReads(op);
    });
  }
};
} // namespace
