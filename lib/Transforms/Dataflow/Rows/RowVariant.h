//===- RowVariant.h - A row kernel for one size of block --------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWVARIANT_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWVARIANT_H

#include "RowViews.h"

namespace mlir::tileflow {

/// How the blocks of one variant share out the rows. The numbers are the
/// host's.
struct RowPlan {
  /// Whether a stream lies in shared memory while its row is swept.
  bool keeps(const Stream &stream) const;

  /// A block has `threads` for each of `rowsAtOnce` rows.
  int64_t threads, rowsAtOnce;
  /// Whether it may share a row with the others of a cluster.
  bool isCluster;
  /// Whether nothing is kept, so that each sweep reads global memory. Sums are
  /// then left out.
  bool isStreamed;
  /// Whether blocks stay, and take one turn after another.
  bool isPersistent;
  bool prefetches;

  /// The blocks of a cluster, and the most vectors of a row that each takes.
  Number parts = {}, share = {};
  /// In a turn, a cluster handles `rowsAtOnce` rows with equal heads. These are
  /// the turns for all rows, and for all that differ in the last index alone.
  Number turns = {}, innerTurns = {};
  /// The clusters to launch. One takes every turn that is `clusters` on.
  Number clusters = {};
  /// How many turns ahead to prefetch.
  Number distance = {};
};

/// The threads of persistent blocks that a multiprocessor is to hold.
inline constexpr int64_t kPersistentThreads = 1024;

/// Builds the scheduled kernel.
df::MapOp createRowVariant(ImplicitLocOpBuilder &builder, const RowKernel &rows,
                           const RowViews &views, const RowPlan &plan);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWVARIANT_H
