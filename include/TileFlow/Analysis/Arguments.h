//===- Arguments.h - What a program does with its arguments -----*- C++ -*-===//

#ifndef TILEFLOW_ANALYSIS_ARGUMENTS_H
#define TILEFLOW_ANALYSIS_ARGUMENTS_H

#include "TileFlow/Analysis/AccessSummary.h"

#include <set>

namespace mlir::tileflow {

/// The positions of an input and an output.
using ArgumentPairs = std::set<std::pair<unsigned, unsigned>>;

/// Whether an op may have an effect on an array, through views and launches
/// too.
bool mayBeRead(Value array);
bool mayBeWritten(Value array);

/// Whether what an array argument holds on entry may be read, or be left beside
/// what is written.
bool needsContents(BlockArgument array);

/// Whether every read of `input` would still see its value on entry, if
/// `output` were the very same array.
bool canRunInPlace(const AccessSummary &program, Value input, Value output);

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_ARGUMENTS_H
