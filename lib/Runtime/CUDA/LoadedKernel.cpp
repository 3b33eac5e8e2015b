//===- LoadedKernel.cpp - What the runtime keeps for each kernel ----------===//

#include "CUDA/LoadedKernel.h"

#include <map>
#include <mutex>

using namespace tileflow::runtime;
using namespace tileflow::runtime::cuda;

/// A kernel has to opt in to larger clusters.
static constexpr int portableClusterSize = 8;

Status LoadedKernel::load(TileFlowKernel &kernel, LoadedKernel *&loaded) {
  static std::mutex mutex;
  static auto &libraries = *new std::map<const void *, Library>;

  std::lock_guard lock(mutex);
  loaded = static_cast<LoadedKernel *>(kernel.state);
  if (loaded)
    return TILEFLOW_OK;
  SetupScope setup;
  auto entry = libraries.find(kernel.code);
  if (entry == libraries.end()) {
    Library library = nullptr;
    if (Status status =
            check(driver.cuLibraryLoadData(&library, kernel.code, nullptr,
                                           nullptr, 0, nullptr, nullptr, 0),
                  "load kernel", kernel.name))
      return status;
    entry = libraries.emplace(kernel.code, library).first;
  }
  Kernel handle = nullptr;
  if (Status status =
          check(driver.cuLibraryGetKernel(&handle, entry->second, kernel.name),
                "load kernel", kernel.name))
    return status;
  loaded = new LoadedKernel(kernel, handle);
  __atomic_store_n(&kernel.state, loaded, __ATOMIC_RELEASE);
  return TILEFLOW_OK;
}

Status LoadedKernel::raiseSharedLimit(int device, int &bytes) {
  bytes = limits[device].dynamicSharedBytes;
  if (bytes >= 0)
    return TILEFLOW_OK;
  SetupScope setup;
  int total = 0, taken = 0;
  for (Result result :
       {driver.cuDeviceGetAttribute(&total, MaxSharedBytesOptIn, device),
        driver.cuKernelGetAttribute(&taken, StaticSharedBytes, handle, device)})
    if (Status status =
            check(result, "query the shared memory of kernel", kernel.name))
      return status;
  bytes = total - taken;
  if (Status status =
          check(driver.cuKernelSetAttribute(MaxDynamicSharedBytes, bytes,
                                            handle, device),
                "raise the shared memory limit of kernel", kernel.name))
    return status;
  limits[device].dynamicSharedBytes = bytes;
  return TILEFLOW_OK;
}

Status LoadedKernel::raiseClusterLimit(int device, int64_t size) {
  SetupScope setup;
  int hasClusters = 0;
  if (Status status =
          check(driver.cuDeviceGetAttribute(&hasClusters, HasClusters, device),
                "query the GPU"))
    return status;
  if (!hasClusters)
    return fail(TILEFLOW_DEVICE_FAILED,
                std::string("kernel ") + kernel.name + " needs clusters of " +
                    std::to_string(size) + " blocks, but GPU " +
                    std::to_string(device) +
                    " has no clusters; they need sm_90 or later");
  // By default each block of a cluster gets a multiprocessor of its own, and
  // large clusters leave the smallest group of them idle.
  if (Status status =
          check(driver.cuKernelSetAttribute(ClusterScheduling, kLoadBalancing,
                                            handle, device),
                "balance the clusters of kernel", kernel.name))
    return status;
  if (size <= portableClusterSize) {
    int initial = 1;
    limits[device].clusterSize.compare_exchange_strong(initial,
                                                       portableClusterSize);
    return TILEFLOW_OK;
  }
  if (Status status = check(driver.cuKernelSetAttribute(
                                AllowsNonPortableClusters, 1, handle, device),
                            "allow large clusters for kernel", kernel.name))
    return status;
  limits[device].clusterSize = TILEFLOW_MAX_CLUSTER_SIZE;
  return TILEFLOW_OK;
}

Status LoadedKernel::permit(const Grid &grid, int device) {
  if (grid.clusterSize > limits[device].clusterSize)
    if (Status status = raiseClusterLimit(device, grid.clusterSize))
      return status;
  if (grid.dynamicSharedBytes == 0)
    return TILEFLOW_OK;
  int room = 0;
  if (Status status = raiseSharedLimit(device, room))
    return status;
  return grid.checkSharedBytes(kernel, room);
}
