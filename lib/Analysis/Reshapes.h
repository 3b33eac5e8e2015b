//===- Reshapes.h - Indices behind reshaped subscripts ----------*- C++ -*-===//

#ifndef TILEFLOW_LIB_ANALYSIS_RESHAPES_H
#define TILEFLOW_LIB_ANALYSIS_RESHAPES_H

#include "TileFlow/Analysis/AccessSummary.h"

namespace mlir::tileflow {

/// Pairs of expressions that are equal wherever two accesses to one view meet:
/// their subscripts, and the indices that a reshape has split or joined in
/// them.
SmallVector<std::pair<LinearExpr, LinearExpr>> getEqualIndices(const Access &a,
                                                               const Access &b);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_ANALYSIS_RESHAPES_H
