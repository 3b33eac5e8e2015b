//===- Occupancy.cpp - How many clusters a GPU runs at once ---------------===//
//
// A cluster lies within one group of multiprocessors, and only the driver knows
// the sizes of the groups. It answers for a given kernel, so it is asked about
// one whose blocks take all the shared memory that a block can have.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Batch.h"
#include "CUDA/Device.h"
#include "CUDA/LoadedKernel.h"

using namespace tileflow::runtime;
using namespace tileflow::runtime::cuda;

static constexpr char probeCode[] = R"(
.version 7.8
.target sm_90
.address_size 64
.visible .entry tileflow_probe() { ret; }
)";

/// Gives 0 if `device`, which is current, cannot run such a cluster.
static Status askDriver(int device, int64_t size, int &count) {
  static TileFlowKernel probe = {"tileflow_probe", probeCode, 32, 0, nullptr};

  count = 0;
  SetupScope setup;
  int hasClusters = 0;
  if (Status status =
          check(driver.cuDeviceGetAttribute(&hasClusters, HasClusters, device),
                "query the GPU"))
    return status;
  if (!hasClusters)
    return TILEFLOW_OK;

  LoadedKernel *loaded = nullptr;
  if (Status status = LoadedKernel::get(probe, loaded))
    return status;
  int sharedBytes = 0;
  if (Status status = loaded->raiseSharedLimit(device, sharedBytes))
    return status;
  KernelLaunch launch = {
      &probe, loaded->getHandle(), {size, size, sharedBytes}, nullptr, 0};
  if (Status status = loaded->permit(launch.grid, device))
    return status;

  ClusterAttribute cluster;
  LaunchConfig config = launch.configure(cluster, nullptr);
  Function function = nullptr;
  Result result = driver.cuKernelGetFunction(&function, launch.handle);
  if (!result)
    result = driver.cuOccupancyMaxActiveClusters(&count, function, &config);
  if (result == invalidClusterSize)
    return TILEFLOW_OK;
  return check(result, "count the clusters of the GPU");
}

Status Device::countClusters(int64_t size, int64_t &count) {
  // One more than the count, so that 0 means not yet asked.
  std::atomic<int> &known = clusterCounts[size - 1];
  if (!known) {
    int found = 0;
    if (Status status = size == 1 ? countMultiprocessors(found)
                                  : askDriver(ordinal, size, found))
      return status;
    known = found + 1;
  }
  count = known - 1;
  return TILEFLOW_OK;
}
