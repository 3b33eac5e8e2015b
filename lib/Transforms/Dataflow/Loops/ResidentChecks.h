//===- ResidentChecks.h - Checks without the host ---------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_LOOPS_RESIDENTCHECKS_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_LOOPS_RESIDENTCHECKS_H

#include "../Rewriting.h"

namespace mlir::tileflow {

/// Leaves a loop no check for the host to make. Those on data move to kernels.
/// The others all hold if the returned condition, made ahead of the loop, does.
Value removeChecks(OpBuilder &builder, Operation *loop);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_LOOPS_RESIDENTCHECKS_H
