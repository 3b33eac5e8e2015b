//===- Resident.h - A resident kernel from host code ------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_CONVERSION_DATAFLOWTOTILE_RESIDENT_H
#define TILEFLOW_LIB_CONVERSION_DATAFLOWTOTILE_RESIDENT_H

#include "TileFlow/Dialect/Dataflow/Dataflow.h"

namespace mlir::tileflow {

/// Orders the kernels and reads in `resident`, which a stream would have.
void insertBarriers(df::ResidentOp resident);

/// Replaces `resident`, whose maps have become launches, by the launch of a
/// kernel that holds its body.
void outlineResident(df::ResidentOp resident, SymbolTable &symbols);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_CONVERSION_DATAFLOWTOTILE_RESIDENT_H
