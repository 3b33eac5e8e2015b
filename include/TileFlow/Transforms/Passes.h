//===- Passes.h - Passes within df, tile and a thread's code ----*- C++ -*-===//

#ifndef TILEFLOW_TRANSFORMS_PASSES_H
#define TILEFLOW_TRANSFORMS_PASSES_H

#include "TileFlow/Dialect/Dataflow/Dataflow.h"
#include "TileFlow/Dialect/Tile/Tile.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/Pass.h"

namespace mlir::gpu {
class GPUModuleOp;
} // namespace mlir::gpu

namespace mlir::tileflow {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "TileFlow/Transforms/Passes.h.inc"

/// Adds the clean-up that runs between the passes on a df function.
void addSimplification(OpPassManager &functionPasses);

} // namespace mlir::tileflow

#endif // TILEFLOW_TRANSFORMS_PASSES_H
