//===- Choices.h - What tuning may overrule ---------------------*- C++ -*-===//
//
// A pass asks here wherever it has picked one of several schedules that are all
// right. The module's `df.tuning` may hold another answer:
//
//   df.tuning = {program = {resident = 0}, heat_0_unit = {warps = 8}}
//
// A remark tells the tuner of each question, so it tries only those that this
// program raises. Users store the answers, so a name keeps its meaning. One
// that is not on offer is ignored.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_ANALYSIS_CHOICES_H
#define TILEFLOW_ANALYSIS_CHOICES_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tileflow {

inline constexpr StringLiteral kTuningAttr = "df.tuning";

/// docs/tuning.md describes each.
enum class Choice {
  // Of the program.
  Recompute,
  Merge,
  Sink,
  Resident,
  Wavefront,
  Alternate,
  // Of one variant of a kernel.
  Warps,
  Elements,
  Width,
  Vectors,
  Levels,
  InFlight,
  Ahead
};

/// What tuning says at `site`, which is a kernel if the choice is a kernel's.
std::optional<int64_t> getTuned(Operation *site, Choice choice);

/// The same, or else `byDefault`. It tells the tuner that there is a choice.
int64_t choose(Operation *site, Choice choice, int64_t byDefault);

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_CHOICES_H
