//===- Fuse.cpp - The order of the fusion steps ---------------------------===//
//
// Inlining that repeats no work comes first, so that the cost model sees whole
// expressions. Merging independent maps comes last, so that it does not pull a
// producer away from its consumer.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_FUSEPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

void tileflow::addSimplification(OpPassManager &functionPasses) {
  functionPasses.addPass(createCanonicalizerPass());
  functionPasses.addPass(createHoistScalarsPass());
  functionPasses.addPass(createCSEPass());
  functionPasses.addPass(createForwardValuesPass());
  functionPasses.addPass(createCanonicalizerPass());
}

/// Every step of fusion lowers this number.
static size_t countMapsAndTransients(func::FuncOp function) {
  size_t count = 0;
  function.walk([&](Operation *op) {
    count += isa<df::MapOp>(op) + isa<df::TransientOp>(op);
    count += isa<df::MapOp>(op) && !op->getParentOfType<df::MapOp>();
  });
  return count;
}

namespace {
struct Fuse : tileflow::impl::FusePassBase<Fuse> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    auto runUntilStable = [&](OpPassManager &passes) {
      size_t before = 0;
      do {
        before = countMapsAndTransients(function);
        if (failed(runPipeline(passes, function)))
          return signalPassFailure();
      } while (countMapsAndTransients(function) < before);
    };

    for (bool withSiblings : {false, true}) {
      if (withSiblings && !siblings)
        return;
      OpPassManager passes(func::FuncOp::getOperationName());
      for (bool recompute : {false, true}) {
        passes.addPass(createInlineProducersPass({recompute}));
        addSimplification(passes);
      }
      passes.addPass(createMergeMapsPass({withSiblings}));
      passes.addPass(createPromoteScalarsPass());
      addSimplification(passes);
      runUntilStable(passes);
    }

    function.walk([](df::TransientOp transient) {
      if (transient.getType().getRank() > 0)
        remarkMissed(transient, "fuse",
                     "'" + transient.getName() +
                         "' stays in memory: computing it where it is read is "
                         "not proved safe, or would cost more");
    });
  }
};
} // namespace
