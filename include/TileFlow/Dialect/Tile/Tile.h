//===- Tile.h - The tile dialect --------------------------------*- C++ -*-===//

#ifndef TILEFLOW_DIALECT_TILE_TILE_H
#define TILEFLOW_DIALECT_TILE_TILE_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::tileflow::tile {

/// One bit of the position along one axis of a tile, or no bit at all.
struct LayoutBit {
  int axis = -1;
  int bit = 0;

  bool isCopy() const { return axis < 0; }
  bool operator==(const LayoutBit &other) const {
    return axis == other.axis && bit == other.bit;
  }
};

inline llvm::hash_code hash_value(const LayoutBit &bit) {
  return llvm::hash_combine(bit.axis, bit.bit);
}

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kMaxWarps = 32;
/// A multiprocessor holds one such block whatever its registers.
inline constexpr int64_t kResidentWarps = 16;
inline constexpr int64_t kMaxTileElements = 1 << 15;
/// The widest access of a GPU thread.
inline constexpr int64_t kVectorBytes = 16;
/// A line of a GPU's caches.
inline constexpr int64_t kLineBytes = 128;
/// The static shared memory of a block.
inline constexpr int64_t kMaxSharedBytes = 48 << 10;
inline constexpr int64_t kMaxClusterBlocks = 16;

/// The attributes of a kernel's arguments.
inline constexpr StringLiteral kAlignmentAttr = "tile.alignment";
inline constexpr StringLiteral kMultipleOfAttr = "tile.multiple_of";

/// Marks the gpu.func of a resident kernel.
inline constexpr StringLiteral kResidentAttr = "tile.resident";

/// A kernel's occupancy, on its gpu.func.
inline constexpr StringLiteral kOccupancyAttr = "tile.occupancy";

/// Marks a per-thread store, or a df.write, that is a `tile.keep async`.
inline constexpr StringLiteral kAsyncAttr = "tile.async";

/// Marks a tile.store that needs no barrier, or a df.write that becomes one.
inline constexpr StringLiteral kExclusiveAttr = "tile.exclusive";

/// Marks a per-thread store that came from a tile.scatter.
inline constexpr StringLiteral kScatterAttr = "tile.scatter";

/// Marks a per-thread load whose neighbours in memory are about to be read too.
inline constexpr StringLiteral kStreamingAttr = "tile.streaming";

/// The shape of a tile; a scalar has none.
ArrayRef<int64_t> getShape(Type type);

/// The tile or scalar like `type` that holds `element`.
Type withElementType(Type type, Type element);

Type getMaskType(Type type);

/// The bytes that a scalar, or one element of a tile or array, takes in memory.
int64_t getElementBytes(Type type);

/// Whether `op` may be a part of a fused multiply-add. A 16-bit product is
/// rounded before it is added, as in NumPy. So is a multiple of a step, as in
/// `start + i * step`: the points of a grid decide comparisons and seed
/// iterations, where the last bit matters.
bool mayContract(Operation *op);

/// Where each static buffer starts in shared memory, and last where they end.
SmallVector<int64_t> getSharedOffsets(ValueRange buffers);

} // namespace mlir::tileflow::tile

#include "TileFlow/Dialect/Tile/TileDialect.h.inc"
#include "TileFlow/Dialect/Tile/TileInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "TileFlow/Dialect/Tile/TileAttrs.h.inc"

#define GET_OP_CLASSES
#include "TileFlow/Dialect/Tile/TileOps.h.inc"

namespace mlir::tileflow::tile {

/// The layout of a tile; null for a scalar, and before layouts are assigned.
LayoutAttr getLayout(Type type);

} // namespace mlir::tileflow::tile

#endif // TILEFLOW_DIALECT_TILE_TILE_H
