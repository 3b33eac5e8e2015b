//===- ResidentCost.h - Whether a loop is quicker as one kernel -*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_LOOPS_RESIDENTCOST_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_LOOPS_RESIDENTCOST_H

#include "../Rewriting.h"

namespace mlir::tileflow {

/// The choice, which the host makes from the sizes of each call.
struct Placement {
  Value isResident, blocks;
};

/// Estimates the time of a loop as launches, as one block and as a
/// grid of blocks. Its kernels have the widths for a resident kernel.
Placement choosePlacement(OpBuilder &builder, Operation *loop);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_LOOPS_RESIDENTCOST_H
