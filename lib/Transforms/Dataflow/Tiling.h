//===- Tiling.h - Choosing the tile of a kernel -----------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_TILING_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_TILING_H

#include "Rewriting.h"

namespace mlir::tileflow {

/// What a variant knows of its arrays, from least to most.
enum class Memory { Strided, Contiguous, Aligned };

/// A kernel whose last index is divided by this has tiles of exactly this
/// width, so that the quotient names a block.
inline constexpr int64_t kSharedColumns = 256;

/// Marks a kernel that runs only where variants with wide accesses could not.
inline constexpr StringLiteral kUnalignedAttr = "df.unaligned";

/// Makes `variant` one more variant of `kernel`, which may be a variant itself.
void nameVariant(df::MapOp variant, df::MapOp kernel, StringRef name,
                 StringRef when);

/// Makes the indices of `blocks` count blocks of that many points, which a new
/// inner map loops over. Returns the inner map.
df::MapOp stripMine(df::MapOp kernel,
                    ArrayRef<std::pair<BlockArgument, LinearExpr>> blocks);

/// Lists the indices of a map in the given order.
void permuteIndices(df::MapOp map, ArrayRef<unsigned> order);

/// Sets the widths of a kernel and of the maps in it.
void chooseWidths(df::MapOp kernel, Memory memory, bool gpu);

/// Sets the widths of a kernel that is one step of a resident kernel.
void chooseResidentWidths(df::MapOp kernel);

/// Gives the user's widths to the innermost indices of the kernel.
void assignWidths(df::MapOp kernel, ArrayRef<int64_t> widths, bool gpu);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_TILING_H
