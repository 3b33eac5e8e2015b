//===- RowPlan.h - How blocks share out the rows of a kernel ----*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWPLAN_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWPLAN_H

#include "RowViews.h"

#include <string>

namespace mlir::tileflow {

/// One variant of a row kernel. The numbers are the host's.
struct RowPlan {
  /// Whether a stream lies in shared memory while its row is swept.
  bool keeps(const Stream &stream) const;
  int64_t getBlockSize() const { return threads * rowsAtOnce; }

  StringRef name;
  /// A block has `threads` for each of `rowsAtOnce` rows.
  int64_t threads, rowsAtOnce;
  /// Whether it may share a row with the others of a cluster.
  bool isCluster = false;
  /// Whether nothing is kept, so that each sweep reads global memory. Sums are
  /// then left out.
  bool isStreamed = false;
  /// Whether blocks stay, and take one turn after another.
  bool isPersistent = false;
  bool prefetches = false;

  /// The guard, and the same in words.
  Number suits = {};
  std::string when = {};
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

/// The most threads of persistent blocks that a multiprocessor is to hold.
inline constexpr int64_t kPersistentThreads = 1024;

/// The variants, in the order in which the host is to try them.
std::vector<RowPlan> planRows(ImplicitLocOpBuilder &builder,
                              const RowKernel &rows, const RowViews &views,
                              bool hasClusters);

/// Builds the scheduled kernel.
df::MapOp createRowVariant(ImplicitLocOpBuilder &builder, const RowKernel &rows,
                           const RowViews &views, const RowPlan &plan);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWPLAN_H
