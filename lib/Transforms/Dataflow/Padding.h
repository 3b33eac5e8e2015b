//===- Padding.h - A common domain for two maps -----------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_PADDING_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_PADDING_H

#include "Rewriting.h"

namespace mlir::tileflow {

/// For each index of a map, the idle points to add before and after its own.
using Padding = SmallVector<std::pair<int64_t, int64_t>>;

/// Paddings under which two maps have one domain, and reach the large arrays
/// that they share from the same points. There are none if they share no such
/// array, or unless few points would be idle.
std::optional<std::pair<Padding, Padding>>
findPaddings(df::MapOp first, const AccessSummary &ours, df::MapOp second,
             const AccessSummary &theirs);

/// Extends a map with no results, and guards its body.
void pad(df::MapOp map, const Padding &padding);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_PADDING_H
