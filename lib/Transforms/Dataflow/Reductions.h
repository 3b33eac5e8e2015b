//===- Reductions.h - Steps that cut a reduction into parts -----*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_REDUCTIONS_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_REDUCTIONS_H

#include "Rewriting.h"

namespace mlir::tileflow {

/// The one inner map of a kernel, if it is a reduction that can run ahead of
/// the rest.
df::MapOp getLeadingReduction(df::MapOp kernel);

/// Makes a sum or product of 16-bit floats accumulate in 32 bits, as NumPy
/// does.
void widenAccumulators(df::MapOp map);

/// If a kernel of one point reduces terms that are maps themselves, gives those
/// a kernel of their own, which it returns. Their number must have a bound that
/// is known before `scope` runs.
df::MapOp separateTerms(df::MapOp kernel, Operation *scope);

/// Replaces a reduction by one of `partials[part, indices...]` over `parts`.
void reduceFromPartials(df::MapOp reduction, Value parts, ValueRange partials,
                        ValueRange indices);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_REDUCTIONS_H
