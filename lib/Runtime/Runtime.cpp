//===- Runtime.cpp - The entry points that all targets share --------------===//

#include "Call.h"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <unistd.h>
#include <utility>

using namespace tileflow::runtime;

static thread_local std::string lastError;
static std::atomic<int32_t (*)()> callersPoll;
static constexpr int64_t pollMilliseconds = 100;

Status tileflow::runtime::fail(Status status, std::string message) {
  lastError = std::move(message);
  return status;
}

int32_t tileflow_runtime_version() { return TILEFLOW_RUNTIME_VERSION; }

const char *tileflow_last_error() { return lastError.c_str(); }

int32_t tileflow_run(TileFlowProgram program, int32_t target, int32_t device,
                     void *stream, const int64_t *arguments) {
  return tileflow_run_in(program, target, device, stream, arguments, nullptr);
}

int32_t tileflow_run_in(TileFlowProgram program, int32_t target, int32_t device,
                        void *stream, const int64_t *arguments,
                        const TileFlowWorkspace *workspace) {
  return guarded([&] {
    switch (target) {
    case TILEFLOW_CUDA:
      return runOnCUDA(program, device, stream, arguments, workspace);
    case TILEFLOW_CPU:
      return runOnCPU(program, arguments, workspace);
    case TILEFLOW_SIM:
      return runOnSimulator(program, arguments, workspace);
    default:
      return fail(TILEFLOW_DEVICE_FAILED,
                  "there is no target " + std::to_string(target));
    }
  });
}

int32_t tileflow_run_packed(const int64_t *slots) {
  auto program = [](TileFlowCall *call, const int64_t *all) {
    call->poll = callersPoll.load(std::memory_order_relaxed);
    return reinterpret_cast<TileFlowProgram>(all[0])(call, all + 4);
  };
  return tileflow_run(program, static_cast<int32_t>(slots[1]),
                      static_cast<int32_t>(slots[2]),
                      reinterpret_cast<void *>(slots[3]), slots);
}

void tileflow_set_poll(int32_t (*poll)()) { callersPoll = poll; }

int32_t tileflow_time_packed(const int64_t *slots,
                             void (*report)(const char *, double)) {
  struct Timed {
    const int64_t *slots;
    decltype(TileFlowCall::reportTime) report;
  } timed = {slots, report};
  auto program = [](TileFlowCall *call, const int64_t *arguments) {
    auto [slots, report] = *reinterpret_cast<const Timed *>(arguments);
    call->reportTime = report;
    return reinterpret_cast<TileFlowProgram>(slots[0])(call, slots + 4);
  };
  return tileflow_run(program, static_cast<int32_t>(slots[1]),
                      static_cast<int32_t>(slots[2]),
                      reinterpret_cast<void *>(slots[3]),
                      reinterpret_cast<const int64_t *>(&timed));
}

/// Makes a launch, which is timed if the caller has asked for that.
template <typename Launch>
static Status issue(TileFlowCall *call, TileFlowKernel *kernel, Launch launch) {
  return guarded([&] {
    if (!call->reportTime)
      return launch();
    double seconds = 0;
    Status status = call->time(launch, seconds);
    call->reportTime(kernel->name, seconds);
    return status;
  });
}

int32_t tileflow_launch(TileFlowCall *call, TileFlowKernel *kernel,
                        int64_t blocks, const int64_t *parameters,
                        int64_t numParameters) {
  if (blocks <= 0)
    return TILEFLOW_OK;
  return issue(call, kernel, [&] {
    return call->launch(*kernel, blocks, parameters, numParameters);
  });
}

int32_t tileflow_launch_resident(TileFlowCall *call, TileFlowKernel *kernel,
                                 int64_t blocks, const int64_t *parameters,
                                 int64_t numParameters) {
  if (blocks <= 0)
    return TILEFLOW_OK;
  return issue(call, kernel, [&] {
    std::vector<int64_t> slots(numParameters + 1);
    std::copy_n(parameters, numParameters, slots.begin());
    return call->launchResident(*kernel, blocks, slots);
  });
}

static Status checkClusterSize(int64_t size) {
  if (size >= 1 && size <= TILEFLOW_MAX_CLUSTER_SIZE)
    return TILEFLOW_OK;
  return fail(TILEFLOW_DEVICE_FAILED,
              "a cluster has from 1 to " +
                  std::to_string(TILEFLOW_MAX_CLUSTER_SIZE) + " blocks, not " +
                  std::to_string(size));
}

int32_t tileflow_launch_clusters(TileFlowCall *call, TileFlowKernel *kernel,
                                 int64_t blocks, int64_t clusterSize,
                                 int64_t dynamicSharedBytes,
                                 const int64_t *parameters,
                                 int64_t numParameters) {
  if (blocks <= 0)
    return TILEFLOW_OK;
  return issue(call, kernel, [&] {
    if (Status status = checkClusterSize(clusterSize))
      return status;
    if (blocks % clusterSize != 0)
      return fail(TILEFLOW_DEVICE_FAILED,
                  std::string("kernel ") + kernel->name + " has " +
                      std::to_string(blocks) +
                      " blocks, which do not divide into clusters of " +
                      std::to_string(clusterSize));
    return call->launchClusters(*kernel,
                                {blocks, clusterSize, dynamicSharedBytes},
                                parameters, numParameters);
  });
}

int32_t tileflow_count_clusters(TileFlowCall *call, int64_t clusterSize,
                                int64_t *count) {
  return guarded([&] {
    if (Status status = checkClusterSize(clusterSize))
      return status;
    Status status = call->countClusters(clusterSize, *count);
    *count = std::min(*count, TILEFLOW_MAX_MULTIPROCESSORS / clusterSize);
    return status;
  });
}

static bool isInterrupted(TileFlowCall &call) {
  timespec time = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1000000;
  // A call that is soon over never polls.
  return now >= call.nextPoll &&
         std::exchange(call.nextPoll, now + pollMilliseconds) != 0 &&
         gettid() == getpid() && call.poll() != 0;
}

int32_t tileflow_end_iteration(TileFlowCall *call) {
  return guarded([&] {
    return call->poll && isInterrupted(*call)
               ? fail(TILEFLOW_INTERRUPTED, "the call was interrupted")
               : call->endIteration();
  });
}

int32_t tileflow_allocate(TileFlowCall *call, int64_t bytes, void **address) {
  return guarded([&] { return call->allocate(bytes, address); });
}

int32_t tileflow_allocate_slot(TileFlowCall *call, int64_t slot, int64_t bytes,
                               void **address) {
  return guarded([&] { return call->allocateSlot(slot, bytes, address); });
}

int32_t tileflow_release(TileFlowCall *call, void *address) {
  call->release(address);
  return TILEFLOW_OK;
}

int32_t tileflow_fetch(TileFlowCall *call, void *host, const void *element,
                       int64_t bytes) {
  return guarded([&] { return call->fetch(host, element, bytes); });
}

int32_t tileflow_fault_flag(TileFlowCall *call, const char *message,
                            void **flag) {
  return guarded([&] { return call->getFaultFlag(message, flag); });
}

int32_t tileflow_fail(TileFlowCall *, const char *message) {
  return guarded([&] { return fail(TILEFLOW_CHECK_FAILED, message); });
}
