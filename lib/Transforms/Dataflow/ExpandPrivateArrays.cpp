//===- ExpandPrivateArrays.cpp - Move transients out of maps --------------===//

#include "PrivateArrays.h"

#include "TileFlow/Analysis/AccessSummary.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_EXPANDPRIVATEARRAYSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static LogicalResult verifyExpandable(df::TransientOp transient,
                                      df::MapOp kernel) {
  if (!getExpandedSizes(transient, kernel))
    return emitError(transient.getLoc(), "the size of '")
           << transient.getName()
           << "' is not known before its map runs; make it a linear function "
              "of the map's indices and of values from outside";
  for (Operation *user : transient->getUsers())
    if (!isa<df::AccessOpInterface>(user))
      return user->emitOpError("cannot use a transient that is inside a map");
  return success();
}

namespace {
struct ExpandPrivateArrays
    : tileflow::impl::ExpandPrivateArraysPassBase<ExpandPrivateArrays> {
  void runOnOperation() override {
    for (df::MapOp kernel : getOutermostMaps(getOperation())) {
      SmallVector<df::TransientOp> transients;
      kernel.walk([&](df::TransientOp op) { transients.push_back(op); });
      for (df::TransientOp transient : transients)
        if (failed(verifyExpandable(transient, kernel)))
          return signalPassFailure();
      expandPrivateArrays(kernel, transients);
    }
  }
};
} // namespace
