//===- HaloReads.h - Which reads need a current halo ------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_HALOS_HALOREADS_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_HALOS_HALOREADS_H

#include "../Rewriting.h"

#include "TileFlow/Dialect/Dataflow/Exchanges.h"

namespace mlir::tileflow {

/// The declaration of an array's halo, or null.
df::HaloOp getHalo(Value array);

/// Whether an owned point or any other result may depend on what `read` finds
/// in `halo`. The answer is the same on ranks that differ in constant sizes.
bool needsHalo(const Access &read, df::HaloOp halo);

/// Fails if a map needs the halo after one of its points has swept the array,
/// since no exchange can run in between.
LogicalResult verifyReadsInMaps(df::HaloOp halo);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_HALOS_HALOREADS_H
