//===- Contiguity.h - Which index walks along memory ------------*- C++ -*-===//

#ifndef TILEFLOW_ANALYSIS_CONTIGUITY_H
#define TILEFLOW_ANALYSIS_CONTIGUITY_H

#include "TileFlow/Analysis/AccessSummary.h"

namespace mlir::tileflow {

/// The dimension of an array of rank 1 or more that should have stride 1.
unsigned getUnitDim(Value array);

/// The map index that steps through the unit dimension of an access, or null.
BlockArgument getContiguousIndex(const Access &access);

/// The indices of `map` and the maps in it that are contiguous for the bulk of
/// its traffic, the one with most traffic first.
SmallVector<BlockArgument, 2> getContiguousIndices(df::MapOp map);

/// Whether the bulk of the traffic runs along an inner map, as in a row sum.
bool isRowwise(df::MapOp map);

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_CONTIGUITY_H
