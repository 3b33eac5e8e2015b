//===- Coverage.h - Which write a read sees ---------------------*- C++ -*-===//

#ifndef TILEFLOW_ANALYSIS_COVERAGE_H
#define TILEFLOW_ANALYSIS_COVERAGE_H

#include "TileFlow/Analysis/AccessSummary.h"

namespace mlir::tileflow {

/// The values of `write.getIndices()` at which the write surely stores the
/// element that `read`, which lies outside its scope, reads.
std::optional<Subscripts> findWriter(const Access &write, const Access &read);

/// Whether one or another of `writes` has surely stored each element that
/// `read` reads, earlier in the same execution of `block`.
bool isCovered(const Access &read, ArrayRef<Access> writes, Block *block);

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_COVERAGE_H
