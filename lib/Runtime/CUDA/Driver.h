//===- Driver.h - The CUDA driver, opened at run time -----------*- C++ -*-===//
//
// The part of cuda.h that the runtime uses, so that building needs no toolkit.
// Everything here exists from CUDA 12.0 on.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_LIB_RUNTIME_CUDA_DRIVER_H
#define TILEFLOW_LIB_RUNTIME_CUDA_DRIVER_H

#include "Status.h"

#include <cstddef>

namespace tileflow::runtime::cuda {

using Result = int;
using Context = struct OpaqueContext *;
using Library = struct OpaqueLibrary *;
using Kernel = struct OpaqueKernel *;
using Function = struct OpaqueFunction *;
using Graph = struct OpaqueGraph *;
using GraphNode = struct OpaqueGraphNode *;
using GraphExec = struct OpaqueGraphExec *;
using Event = struct OpaqueEvent *;
using MemoryPool = struct OpaqueMemoryPool *;
using Stream = void *;

constexpr Result invalidClusterSize = 912;

enum DeviceAttribute : int {
  MultiprocessorCount = 16,
  CapabilityMajor = 75,
  CapabilityMinor = 76,
  MaxSharedBytesOptIn = 97,
  HasClusters = 120
};
enum KernelAttribute : int {
  StaticSharedBytes = 1,
  MaxDynamicSharedBytes = 8,
  AllowsNonPortableClusters = 14,
  ClusterScheduling = 15
};
inline constexpr int kLoadBalancing = 2;
enum LaunchAttribute : int { ClusterDimension = 4 };
enum PointerAttribute : int { DeviceOrdinal = 9 };
enum PoolAttribute : int {
  ReleaseThreshold = 4,
  ReservedBytes = 5,
  UsedBytes = 7
};
enum HostAllocFlags : unsigned { Portable = 1, DeviceMap = 2 };
enum CaptureMode : int { Relaxed = 2 };
enum CaptureStatus : int { NotCapturing = 0 };
enum LaunchKey : uintptr_t { End = 0, BufferPointer = 1, BufferSize = 2 };

/// CUmemPoolProps, set to describe memory of one device.
struct PoolProperties {
  int allocationType = 1;
  int handleTypes = 0;
  int locationType = 1;
  int device = 0;
  char unused[72] = {};
};

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNodeParameters {
  Function function = nullptr;
  unsigned grid[3] = {1, 1, 1};
  unsigned block[3] = {1, 1, 1};
  unsigned dynamicSharedBytes = 0;
  void **parameters = nullptr;
  void *unused[3] = {};
};

/// CUlaunchAttributeValue, set to describe a cluster.
struct alignas(8) ClusterShape {
  unsigned size[3] = {1, 1, 1};
  char unused[52] = {};
};

/// CUlaunchAttribute, likewise.
struct ClusterAttribute {
  LaunchAttribute id = ClusterDimension;
  ClusterShape value;
};

/// CUlaunchConfig.
struct LaunchConfig {
  unsigned grid[3] = {1, 1, 1};
  unsigned block[3] = {1, 1, 1};
  unsigned dynamicSharedBytes = 0;
  Stream stream = nullptr;
  const ClusterAttribute *attributes = nullptr;
  unsigned numAttributes = 0;
};

// Name, version suffix and parameters. A CUdeviceptr is passed as a pointer.
#define TILEFLOW_CUDA_FUNCTIONS(X)                                             \
  X(cuInit, "", unsigned)                                                      \
  X(cuDriverGetVersion, "", int *)                                             \
  X(cuGetErrorString, "", Result, const char **)                               \
  X(cuDeviceGetCount, "", int *)                                               \
  X(cuDeviceGetName, "", char *, int, int)                                     \
  X(cuDeviceGetAttribute, "", int *, DeviceAttribute, int)                     \
  X(cuDeviceTotalMem, "_v2", size_t *, int)                                    \
  X(cuDevicePrimaryCtxRetain, "", Context *, int)                              \
  X(cuCtxGetCurrent, "", Context *)                                            \
  X(cuCtxGetDevice, "", int *)                                                 \
  X(cuCtxGetId, "", Context, unsigned long long *)                             \
  X(cuCtxPushCurrent, "_v2", Context)                                          \
  X(cuCtxPopCurrent, "_v2", Context *)                                         \
  X(cuCtxSynchronize, "", void)                                                \
  X(cuLibraryLoadData, "", Library *, const void *, int *, void **, unsigned,  \
    int *, void **, unsigned)                                                  \
  X(cuLibraryGetKernel, "", Kernel *, Library, const char *)                   \
  X(cuLaunchKernel, "", Kernel, unsigned, unsigned, unsigned, unsigned,        \
    unsigned, unsigned, unsigned, Stream, void **, void **)                    \
  X(cuLaunchCooperativeKernel, "", Kernel, unsigned, unsigned, unsigned,       \
    unsigned, unsigned, unsigned, unsigned, Stream, void **)                   \
  X(cuLaunchKernelEx, "", const LaunchConfig *, Kernel, void **, void **)      \
  X(cuOccupancyMaxActiveClusters, "", int *, Function, const LaunchConfig *)   \
  X(cuKernelGetAttribute, "", int *, KernelAttribute, Kernel, int)             \
  X(cuKernelSetAttribute, "", KernelAttribute, int, Kernel, int)               \
  X(cuKernelGetFunction, "", Function *, Kernel)                               \
  X(cuGraphCreate, "", Graph *, unsigned)                                      \
  X(cuGraphAddKernelNode, "_v2", GraphNode *, Graph, const GraphNode *,        \
    size_t, const KernelNodeParameters *)                                      \
  X(cuGraphKernelNodeSetAttribute, "", GraphNode, LaunchAttribute,             \
    const ClusterShape *)                                                      \
  X(cuGraphInstantiateWithFlags, "", GraphExec *, Graph, unsigned long long)   \
  X(cuGraphLaunch, "", GraphExec, Stream)                                      \
  X(cuGraphExecDestroy, "", GraphExec)                                         \
  X(cuGraphDestroy, "", Graph)                                                 \
  X(cuMemPoolCreate, "", MemoryPool *, const PoolProperties *)                 \
  X(cuMemPoolSetAttribute, "", MemoryPool, PoolAttribute, void *)              \
  X(cuMemPoolGetAttribute, "", MemoryPool, PoolAttribute, void *)              \
  X(cuMemAllocFromPoolAsync, "", void **, size_t, MemoryPool, Stream)          \
  X(cuMemFreeAsync, "", void *, Stream)                                        \
  X(cuMemHostAlloc, "", void **, size_t, unsigned)                             \
  X(cuMemcpyAsync, "", void *, const void *, size_t, Stream)                   \
  X(cuMemsetD32Async, "", void *, unsigned, size_t, Stream)                    \
  X(cuPointerGetAttribute, "", void *, PointerAttribute, const void *)         \
  X(cuEventCreate, "", Event *, unsigned)                                      \
  X(cuEventRecord, "", Event, Stream)                                          \
  X(cuEventElapsedTime, "", float *, Event, Event)                             \
  X(cuEventDestroy, "_v2", Event)                                              \
  X(cuStreamSynchronize, "", Stream)                                           \
  X(cuStreamIsCapturing, "", Stream, CaptureStatus *)                          \
  X(cuThreadExchangeStreamCaptureMode, "", CaptureMode *)

struct Driver {
#define TILEFLOW_DECLARE(name, version, ...) Result (*name)(__VA_ARGS__);
  TILEFLOW_CUDA_FUNCTIONS(TILEFLOW_DECLARE)
#undef TILEFLOW_DECLARE
  int numDevices;
};

/// Valid once openDriver has succeeded.
extern Driver driver;

/// Fails, with the reason, unless there is a driver and a device.
Status openDriver();

/// Fails with "cannot <action> <subject>: <the driver's reason>".
Status failWith(Result result, const char *action, const char *subject);

inline Status check(Result result, const char *action,
                    const char *subject = nullptr) {
  return result ? failWith(result, action, subject) : TILEFLOW_OK;
}

/// Tells whether the work of `stream` is being recorded as a graph.
Status findCapture(Stream stream, bool &isCaptured);

/// Fails with "... cannot be captured ..., because <reason>" if `stream` is
/// being captured. Waiting for such a stream would ruin the capture.
Status refuseCapture(Stream stream, const char *reason);

/// Permits set-up, allocations and waits while any thread captures a graph. The
/// driver would otherwise take them for work that the graph misses. What is
/// queued on a captured stream is still recorded.
class SetupScope {
public:
  SetupScope() { driver.cuThreadExchangeStreamCaptureMode(&mode); }
  ~SetupScope() { driver.cuThreadExchangeStreamCaptureMode(&mode); }
  SetupScope(const SetupScope &) = delete;
  SetupScope &operator=(const SetupScope &) = delete;

private:
  CaptureMode mode = Relaxed;
};

} // namespace tileflow::runtime::cuda

#endif // TILEFLOW_LIB_RUNTIME_CUDA_DRIVER_H
