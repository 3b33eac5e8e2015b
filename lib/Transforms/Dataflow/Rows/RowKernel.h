//===- RowKernel.h - A kernel that sweeps each row several times -*- C++
//-*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWKERNEL_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWKERNEL_H

#include "../Rewriting.h"

#include <vector>

namespace mlir::tileflow {

/// The elements `array[..., j]` that the sweeps of one row touch, for all `j`.
struct Stream {
  /// A matrix has elements of its own for each row, and a vector the same for
  /// all. Sums are a reduction over the rows, for each `j`.
  enum Kind { Matrix, Vector, Sums };

  Type getElementType() const { return getElementTypeOrSelf(array); }

  Kind kind;
  Value array;
  /// The subscripts at `j` = 0.
  Subscripts origin;
  /// In program order.
  SmallVector<df::AccessOpInterface> accesses = {};
  /// Whether all its elements exist, even those that no access reaches.
  bool isWhole = false;
  /// Whether what it held before the kernel can matter.
  bool isInput = true;
  /// Whether more than one sweep touches it.
  bool isReused = false;
  /// Whether what the kernel leaves in it can matter.
  bool isOutput = true;
};

/// A kernel whose inner maps, its sweeps, run one after another along a row.
struct RowKernel {
  /// Fails if the kernel has another form, or its sweeps cannot be cut into
  /// pieces that run side by side. The arrays in `sums` are updated by all
  /// rows. `originals` are the kernels for which this one stands in.
  static std::optional<RowKernel> match(df::MapOp kernel, ValueRange sums = {},
                                        ArrayRef<Operation *> originals = {});

  Value getLength() const { return df::MapOp(sweeps.front()).getExtents()[0]; }
  int64_t count(Stream::Kind kind) const;
  /// Whether some matrix is read, or written and read, by several sweeps.
  bool reusesRows() const;

  df::MapOp kernel;
  SmallVector<df::MapOp> sweeps;
  /// The first is a matrix that depends on every index of the kernel.
  std::vector<Stream> streams = {};
  /// The elements in a wide access to any of the matrices.
  int64_t vector = 8;
  /// Whether several blocks may share a row, each running the scalar code.
  bool maySpread = true;
};

/// A copy of a row kernel that also yields the terms of its neighbour, which
/// reduces the columns of the same matrix.
struct ColumnFusion {
  /// Changes nothing if `rows` has no such neighbour. Otherwise it leaves that
  /// after `rows`, and the copy and its sums before.
  static std::optional<ColumnFusion> create(const RowKernel &rows);

  /// Removes the copy and its sums.
  void discard();

  df::MapOp neighbour, fused;
  /// A transient for each result of the neighbour's reduction, into which the
  /// copy puts the terms with df.update.
  SmallVector<Value> sums;
  /// What the host checks between the two kernels. The copy may run only if
  /// these hold.
  SmallVector<Value> conditions;
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWKERNEL_H
