//===- Stages.h - Running the pipeline a stage at a time --------*- C++ -*-===//

#ifndef TILEFLOW_LIB_DRIVER_STAGES_H
#define TILEFLOW_LIB_DRIVER_STAGES_H

#include "TileFlow/Driver/Pipeline.h"

namespace mlir::tileflow {

/// Runs the stages up to `options.stage`, and calls `after` as each has ended.
/// The verifier runs between passes if the environment has TILEFLOW_VERIFY.
LogicalResult runStages(ModuleOp module, const PipelineOptions &options,
                        function_ref<LogicalResult(Stage)> after);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_DRIVER_STAGES_H
