//===- Divisibility.h - Powers of two that divide an index ------*- C++ -*-===//

#ifndef TILEFLOW_ANALYSIS_DIVISIBILITY_H
#define TILEFLOW_ANALYSIS_DIVISIBILITY_H

#include "TileFlow/Dialect/Dataflow/LinearExpr.h"
#include "TileFlow/Dialect/Tile/Tile.h"

namespace mlir::tileflow {

/// The largest power of two, up to the size of a tile, known to divide a value.
int64_t getDivisor(const LinearExpr &expr);
inline int64_t getDivisor(OpFoldResult value) {
  return getDivisor(LinearExpr(value));
}

/// The bytes to which every row of an array is known to be aligned.
int64_t getRowAlignment(Value array);

/// How many elements along its row axis a GPU thread can move at once, and what
/// sets that limit.
struct AccessWidth {
  int64_t elements;
  StringRef reason;
};
AccessWidth getAlignedWidth(tile::AccessOpInterface access);

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_DIVISIBILITY_H
