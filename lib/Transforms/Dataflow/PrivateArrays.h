//===- PrivateArrays.h - Transients inside maps -----------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_PRIVATEARRAYS_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_PRIVATEARRAYS_H

#include "Rewriting.h"

namespace mlir::tileflow {

/// Marks a loop over the parts of a map, each of which fills the device.
inline constexpr StringLiteral kPartsAttr = "df.parts";

/// The sizes of an array with a slice for each instance of `transient` during
/// one execution of `scope`; none if they are not known before that.
std::optional<Subscripts> getExpandedSizes(df::TransientOp transient,
                                           Operation *scope);

/// Moves transients that have such sizes out of an outermost map. If together
/// they could exceed a fixed budget, the map runs a part of its points at a
/// time, in loops.
void expandPrivateArrays(df::MapOp map, ArrayRef<df::TransientOp> transients);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_PRIVATEARRAYS_H
