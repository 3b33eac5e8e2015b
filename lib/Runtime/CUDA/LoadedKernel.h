//===- LoadedKernel.h - What the runtime keeps for each kernel --*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_CUDA_LOADEDKERNEL_H
#define TILEFLOW_LIB_RUNTIME_CUDA_LOADEDKERNEL_H

#include "CUDA/Driver.h"
#include "Grid.h"

#include <atomic>
#include <vector>

namespace tileflow::runtime::cuda {

/// The `state` of a TileFlowKernel on cuda. It lasts as long as the process.
class LoadedKernel {
public:
  /// The first time, finds `kernel` in its cubin.
  static Status get(TileFlowKernel &kernel, LoadedKernel *&loaded) {
    loaded = static_cast<LoadedKernel *>(
        __atomic_load_n(&kernel.state, __ATOMIC_ACQUIRE));
    return loaded ? TILEFLOW_OK : load(kernel, loaded);
  }

  /// Good in every context.
  Kernel getHandle() const { return handle; }

  /// Gives the most dynamic shared memory that a block can have on `device`,
  /// and raises the kernel's limit to that.
  Status raiseSharedLimit(int device, int &bytes);

  /// Lets the kernel be launched as `grid` on `device`, or says why it cannot.
  /// The driver is called only if a limit has yet to be raised.
  Status permit(const Grid &grid, int device);

private:
  /// Each changes after the driver has been told. Threads that race tell it the
  /// same thing, so they need no lock.
  struct Limits {
    /// Negative until it is raised.
    std::atomic<int> dynamicSharedBytes = -1;
    std::atomic<int> clusterSize = 1;
  };

  LoadedKernel(const TileFlowKernel &kernel, Kernel handle)
      : kernel(kernel), handle(handle), limits(driver.numDevices) {}

  static Status load(TileFlowKernel &kernel, LoadedKernel *&loaded);
  Status raiseClusterLimit(int device, int64_t size);

  const TileFlowKernel &kernel;
  Kernel handle;
  /// For each device.
  std::vector<Limits> limits;
};

} // namespace tileflow::runtime::cuda

#endif // TILEFLOW_LIB_RUNTIME_CUDA_LOADEDKERNEL_H
