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

/// Makes one index count all the points of a kernel, in row-major order.
void linearize(df::MapOp kernel);

/// Sets the widths of a kernel and of the maps in it.
void chooseWidths(df::MapOp kernel, Memory memory, bool gpu);

/// Sets the widths of a kernel that is one step of a resident kernel.
void chooseResidentWidths(df::MapOp kernel);

/// Gives the user's widths to the innermost indices of the kernel.
void assignWidths(df::MapOp kernel, ArrayRef<int64_t> widths, bool gpu);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_TILING_H
