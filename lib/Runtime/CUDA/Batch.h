//===- Batch.h - Launches, made at once or recorded -------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_CUDA_BATCH_H
#define TILEFLOW_LIB_RUNTIME_CUDA_BATCH_H

#include "CUDA/Driver.h"
#include "Grid.h"

#include <atomic>
#include <vector>

namespace tileflow::runtime::cuda {

/// The process's TileFlowLaunchCounts.
struct LaunchCounts {
  std::atomic<int64_t> direct, instantiated, replayed;
};
inline LaunchCounts launchCounts;

struct KernelLaunch {
  const TileFlowKernel *kernel;
  Kernel handle;
  Grid grid;
  const int64_t *parameters;
  int64_t numParameters;

  /// The configuration points to `cluster`.
  LaunchConfig configure(ClusterAttribute &cluster, Stream stream) const;

  Status issue(Stream stream) const;
  /// Starts all blocks at once.
  Status issueCooperatively(Stream stream) const;
};

/// A sequence of launches, with copies of their parameters.
class Batch {
public:
  void append(const KernelLaunch &launch);
  void clear();
  size_t size() const { return numLaunches; }

  uint64_t hash() const;
  bool operator==(const Batch &other) const { return words == other.words; }

  /// Issues the launches one by one, up to the first that fails.
  Status issue(Stream stream) const;
  /// Makes a chain of kernel nodes in the current context, or gives null.
  GraphExec instantiate() const;

private:
  /// Stops at, and gives, the first result of `visit` that is not 0.
  template <typename Visit>
  int forEach(Visit visit) const;

  /// For each launch: kernel, handle, grid, number of parameters, parameters.
  std::vector<int64_t> words;
  size_t numLaunches = 0;
};

} // namespace tileflow::runtime::cuda

#endif // TILEFLOW_LIB_RUNTIME_CUDA_BATCH_H
