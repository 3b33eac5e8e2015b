//===- Gathers.h - Gathers, and the levels that share them ------*- C++ -*-===//
//
// On an unstructured grid, a point finds its neighbours in a table, and all the
// levels above it have the same ones. A level is any index that a gather steps
// along while the subscripts that it takes from data stay the same.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_GATHERS_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_GATHERS_H

#include "Rewriting.h"

namespace mlir::tileflow {

/// The registers that a GPU thread may fill with what its levels share. With
/// more, too few threads are resident to hide the latency of memory.
inline constexpr int64_t kMaxHeldRegisters = 64;

/// The 32-bit registers that a scalar takes.
int64_t countRegisters(Type type);

/// Whether `value` is, or is computed from, `index`.
bool variesWith(Value value, Value index);
bool variesWith(const LinearExpr &expr, Value index);
bool variesWith(const Access &access, Value index);

/// Tests the subscripts of `read` just before it. Gives null if they are proved
/// in range.
Value createIsInRange(df::ReadOp read);

/// The index of `map` along which most of its gathers step, or null.
BlockArgument findLevel(df::MapOp map);

/// The registers for the reads in `ops` that are the same on every level.
int64_t countHeldRegisters(ArrayRef<Operation *> ops, Value level);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_GATHERS_H
