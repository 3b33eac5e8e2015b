//===- CUDACall.cpp - The cuda target -------------------------------------===//
//
// A call that needs no workspace makes one driver call to look at the thread's
// context, and then one for each launch. Once a loop has ended an iteration,
// launches are gathered into batches, which the GraphCache replays.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Device.h"
#include "CUDA/GraphCache.h"
#include "CUDA/LoadedKernel.h"
#include "Call.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

using namespace tileflow::runtime;
using namespace tileflow::runtime::cuda;

/// An iteration's end issues the pending launches if there are this many. More
/// would keep the GPU waiting, and repeat less often.
static constexpr size_t batchLaunches = 64;

static bool areGraphsEnabled() {
  const char *setting = std::getenv("TILEFLOW_GRAPHS");
  return !setting || std::strcmp(setting, "0") != 0;
}

static bool mayBeCaptured(Stream stream) {
  bool isCaptured = false;
  return findCapture(stream, isCaptured) || isCaptured;
}

namespace {

class CUDACall final : public TileFlowCall {
public:
  CUDACall(Device &device, Stream stream) : device(device), stream(stream) {}
  ~CUDACall() override {
    if (staging)
      device.returnStaging(staging);
    for (Event event : {start, stop})
      if (event)
        driver.cuEventDestroy(event);
  }

private:
  Status launch(TileFlowKernel &kernel, int64_t blocks,
                const int64_t *parameters, int64_t numParameters) override {
    return launchClusters(kernel, {blocks}, parameters, numParameters);
  }

  Status launchClusters(TileFlowKernel &kernel, const Grid &grid,
                        const int64_t *parameters,
                        int64_t numParameters) override {
    if (grid.blocks > INT32_MAX)
      return fail(TILEFLOW_DEVICE_FAILED,
                  std::string("kernel ") + kernel.name + " needs " +
                      std::to_string(grid.blocks) +
                      " blocks, but a grid holds at most 2147483647; wider "
                      "tiles need fewer");
    LoadedKernel *loaded = nullptr;
    if (Status status = LoadedKernel::get(kernel, loaded))
      return status;
    if (Status status = loaded->permit(grid, device.getOrdinal()))
      return status;
    KernelLaunch launch = {&kernel, loaded->getHandle(), grid, parameters,
                           numParameters};
    if (!graphs)
      return launch.issue(stream);
    pending.append(launch);
    return TILEFLOW_OK;
  }

  Status countClusters(int64_t clusterSize, int64_t &count) override {
    return device.countClusters(clusterSize, count);
  }

  Status launchResident(TileFlowKernel &kernel, int64_t blocks,
                        std::vector<int64_t> &parameters) override {
    int multiprocessors = 0;
    if (Status status = device.countMultiprocessors(multiprocessors))
      return status;
    blocks = std::min<int64_t>(blocks, multiprocessors);
    auto numParameters = static_cast<int64_t>(parameters.size());
    if (blocks == 1)
      return launch(kernel, 1, parameters.data(), numParameters);

    LoadedKernel *loaded = nullptr;
    if (Status status = LoadedKernel::get(kernel, loaded))
      return status;
    if (Status status = issueDeferred())
      return status;
    void *counter = nullptr;
    if (Status status = allocate(sizeof(int32_t), &counter))
      return status;
    // Whoever takes the block next uses it after this kernel.
    release(counter);
    if (Status status = check(driver.cuMemsetD32Async(counter, 0, 1, stream),
                              "clear the barrier of kernel", kernel.name))
      return status;
    parameters.back() = reinterpret_cast<int64_t>(counter);
    return KernelLaunch{&kernel,
                        loaded->getHandle(),
                        {blocks},
                        parameters.data(),
                        numParameters}
        .issueCooperatively(stream);
  }

  Status endIteration() override {
    if (hasLooped)
      return pending.size() >= batchLaunches ? issueDeferred() : TILEFLOW_OK;
    hasLooped = true;
    if (forbidsGraphs() || !areGraphsEnabled() || mayBeCaptured(stream))
      return TILEFLOW_OK;
    return GraphCache::get(graphs);
  }

  Status issueDeferred() override {
    if (pending.size() == 0)
      return TILEFLOW_OK;
    // Even if it fails, part of the batch may have run, and must not run again.
    Status status = guarded([&] { return graphs->issue(pending, stream); });
    pending.clear();
    return status;
  }

  Status fetch(void *host, const void *element, int64_t bytes) override {
    if (!graphs)
      if (Status status = refuseCapture(
              stream, "the host has to read a value that the GPU computes"))
        return status;
    if (Status status = issueDeferred())
      return status;
    if (bytes > Device::stagingBytes)
      return copyAndWait(host, element, bytes);
    if (!staging)
      if (Status status = device.takeStaging(staging))
        return status;
    if (Status status = copyAndWait(staging, element, bytes))
      return status;
    std::memcpy(host, staging, bytes);
    return TILEFLOW_OK;
  }

  Status copyAndWait(void *host, const void *element, int64_t bytes) {
    if (Status status =
            check(driver.cuMemcpyAsync(host, element, bytes, stream),
                  "read a value from the GPU"))
      return status;
    return device.synchronize(stream);
  }

  Status getFaultFlag(const char *message, void **flag) override {
    return device.getFaultFlag(message, flag);
  }

  Status prepareLibraryCall(void **libraryStream, int32_t *ordinal) override {
    *libraryStream = stream;
    *ordinal = device.getOrdinal();
    return issueDeferred();
  }

  Status mark(Event &event) {
    if (!event)
      if (Status status =
              check(driver.cuEventCreate(&event, 0), "make a timer"))
        return status;
    return check(driver.cuEventRecord(event, stream), "set a timer");
  }

  Status time(const std::function<Status()> &launch, double &seconds) override {
    if (Status status = mark(start))
      return status;
    if (Status status = launch())
      return status;
    if (Status status = mark(stop))
      return status;
    if (Status status = device.synchronize(stream))
      return status;
    float milliseconds = 0;
    Result result = driver.cuEventElapsedTime(&milliseconds, start, stop);
    seconds = milliseconds / 1e3;
    return check(result, "read a timer");
  }

  Status findCapture(bool &isCaptured) override {
    return cuda::findCapture(stream, isCaptured);
  }

  /// May overtake pending launches, which use no block that has been returned.
  Status acquireBlock(size_t bytes, void **address) override {
    return device.allocate(bytes, stream, address);
  }

  void returnBlock(void *address, size_t) override {
    SetupScope setup;
    driver.cuMemFreeAsync(address, stream);
  }

  Device &device;
  Stream stream;
  void *staging = nullptr;
  Event start = nullptr, stop = nullptr;

  bool hasLooped = false;
  /// Null unless launches are being recorded in `pending`.
  GraphCache *graphs = nullptr;
  Batch pending;
};

} // namespace

/// Waits first, or the kernel at fault could raise its flag a second time.
static Status reportEarlierFaults(Device &device, Stream stream) {
  Status status = mayBeCaptured(stream) ? device.reportFaults()
                                        : device.synchronize(stream);
  if (status != TILEFLOW_CHECK_FAILED)
    return status;
  return fail(status, std::string(tileflow_last_error()) +
                          " (in an earlier call; this one has not run)");
}

Status tileflow::runtime::runOnCUDA(TileFlowProgram program, int32_t ordinal,
                                    void *stream, const int64_t *arguments,
                                    const TileFlowWorkspace *slots) {
  ContextScope scope;
  if (Status status = scope.enter(ordinal))
    return status;
  Device &device = scope.getDevice();
  if (device.hasFaults())
    if (Status status = reportEarlierFaults(device, stream))
      return status;
  return CUDACall(device, stream).run(program, arguments, slots);
}
