//===- mock_cuda.cpp - A CUDA driver without a GPU ------------------------===//
//
// Runs the kernels of test_launches.py on the host, as they are launched, and
// leaves those of compiled programs to a function of the test.
// It is built against cuda.h, which holds the runtime's own declarations to the
// real symbols, constants and layouts.
//
//===----------------------------------------------------------------------===//

#include <cuda.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <unistd.h>
#include <utility>
#include <vector>

using Work = std::function<CUresult()>;

struct CUkern_st {
  std::string name;
  std::atomic<int> maxDynamicBytes = 32 << 10, allowsLargeClusters = 0;
  std::atomic<bool> isLoaded = false;
};
struct Shape {
  unsigned blocks, threads, dynamicBytes;
  /// 0 without the attribute.
  unsigned cluster = 0;
};

struct CUgraph_st {
  std::vector<Work> nodes;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  CUgraph capture = nullptr;
  bool isRuined = false;
};

static constexpr CUresult ok = CUDA_SUCCESS, invalid = CUDA_ERROR_INVALID_VALUE;
static constexpr unsigned multiprocessors = 40;
static constexpr int staticBytes = 1024, optInBytes = 227 << 10;

static char onlyContext;
static thread_local std::vector<CUcontext> contexts;
/// Changes the kernel node that this thread added last.
static thread_local std::function<CUresult(CUgraphNode, unsigned)> setCluster;
static thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
static std::atomic<int> openCaptures;
static std::mutex mutex;
/// The size of each allocation, and whether it is in use. None is ever freed.
static std::map<CUdeviceptr, std::pair<size_t, bool>> pool;

/// For the tests: the nodes of all live graphs, the number of attributes set
/// and occupancies asked for, the kernels not yet loaded, and the switches.
std::atomic<int64_t> mockLiveNodes, mockSetups, mockLazyKernels;
int64_t mockRefusesGraphs, mockLacksClusters, mockStreamError;
int64_t mockVersion = CUDA_VERSION, mockMemoryBytes = INT64_MAX;
void (*mockKernel)(const char *name, CUstream, void *slots, size_t count);

/// A child of the process that has started the driver cannot use it.
static pid_t starter;
static CUresult checkProcess() {
  return starter == getpid() ? ok : CUDA_ERROR_NOT_INITIALIZED;
}

/// While any thread captures, only a relaxed one may allocate, free or wait
/// outside the capture.
static CUresult checkMode(CUstream stream) {
  bool isSafe = !openCaptures || mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                (stream && stream->capture);
  return isSafe ? ok : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

static bool isLive(CUdeviceptr address) {
  std::lock_guard lock(mutex);
  auto next = pool.upper_bound(address);
  if (next-- == pool.begin())
    return false;
  return next->second.second && address < next->first + next->second.first;
}

static CUresult submit(CUstream stream, Work work) {
  if (!stream || !stream->capture)
    return work();
  stream->capture->nodes.push_back(work);
  return ok;
}

static bool isValid(CUfunction function, Shape shape) {
  auto *kernel = (CUkernel)function;
  if (shape.cluster && (mockLacksClusters || shape.blocks % shape.cluster ||
                        shape.cluster > (kernel->allowsLargeClusters ? 16 : 8)))
    return false;
  return shape.threads <= 1024 &&
         shape.dynamicBytes <= (unsigned)kernel->maxDynamicBytes;
}

/// 0 unless `value` is a one-dimensional cluster.
static unsigned getCluster(CUlaunchAttributeID id,
                           const CUlaunchAttributeValue &value) {
  bool isCluster = id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
                   value.clusterDim.y == 1 && value.clusterDim.z == 1;
  return isCluster ? value.clusterDim.x : 0;
}

static Shape getShape(const CUlaunchConfig &config) {
  return {config.gridDimX * config.gridDimY * config.gridDimZ,
          config.blockDimX * config.blockDimY * config.blockDimZ,
          config.sharedMemBytes,
          config.numAttrs == 1
              ? getCluster(config.attrs->id, config.attrs->value)
              : 0};
}

/// Empty if the launch is invalid.
static Work bind(CUfunction kernel, Shape shape, void **parameters,
                 bool isCooperative) {
  if (!isValid(kernel, shape))
    return {};
  auto get = [&](int i) { return *static_cast<uint64_t *>(parameters[i]); };
  const std::string &name = ((CUkernel)kernel)->name;
  unsigned blocks = shape.blocks;
  if (name == "measure")
    return [to = get(0), shape] {
      uint64_t cluster = shape.cluster ? shape.cluster : 1;
      *(uint64_t *)to =
          *(uint64_t *)to * 3 + (cluster << 32) + shape.dynamicBytes;
      return ok;
    };
  if (name == "step")
    return [to = get(0), from = get(1), value = get(2)] {
      if (!isLive(to) || !isLive(from))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
      *(uint64_t *)to = *(uint64_t *)from * 3 + value;
      return ok;
    };
  if (blocks > (isCooperative ? multiprocessors : 1))
    return {};
  return [blocks, to = get(0), counter = get(1)] {
    if (blocks > 1 && (!isLive(counter) || counter % 128))
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    unsigned arrived = blocks > 1 ? *(uint32_t *)counter += blocks : 1;
    *(uint64_t *)to = *(uint64_t *)to * 3 + arrived;
    return ok;
  };
}

template <typename T, typename Value>
static CUresult give(T *result, Value value) {
  *result = (T)value;
  return ok;
}

CUresult cuInit(unsigned) {
  starter = starter ? starter : getpid();
  return checkProcess();
}
CUresult cuDriverGetVersion(int *version) { return give(version, mockVersion); }
CUresult cuGetErrorString(CUresult result, const char **text) {
  return give(text, result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
                                                       : "mock error");
}
CUresult cuDeviceGetCount(int *count) { return give(count, 1); }
CUresult cuDeviceGetName(char *name, int, CUdevice) {
  *name = 0;
  return checkProcess();
}
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) {
  return give(bytes, 1 << 30);
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice) {
  switch (which) {
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return give(value, multiprocessors);
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    return give(value, optInBytes);
  case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
    return give(value, !mockLacksClusters);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return give(value, 9);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return give(value, 0);
  default:
    return invalid;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  return give(context, &onlyContext);
}
CUresult cuCtxGetCurrent(CUcontext *context) {
  return give(context, contexts.empty() ? nullptr : contexts.back());
}
CUresult cuCtxGetDevice(CUdevice *device) { return give(device, 0); }
CUresult cuCtxGetId(CUcontext, unsigned long long *id) { return give(id, 1); }
CUresult cuCtxSynchronize() { return ok; }
CUresult cuCtxPushCurrent(CUcontext context) {
  if (CUresult result = checkProcess())
    return result;
  contexts.push_back(context);
  return ok;
}
CUresult cuCtxPopCurrent(CUcontext *context) {
  *context = contexts.back();
  contexts.pop_back();
  return ok;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *,
                           void **, unsigned, CUlibraryOption *, void **,
                           unsigned) {
  if (mockVersion / 1000 < CUDA_VERSION / 1000)
    return CUDA_ERROR_INVALID_IMAGE;
  return give(library, code);
}
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary, const char *name) {
  ++mockLazyKernels;
  return give(kernel, new CUkern_st{name});
}
CUresult cuKernelGetAttribute(int *value, CUfunction_attribute which, CUkernel,
                              CUdevice) {
  return which == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES ? give(value, staticBytes)
                                                      : invalid;
}
CUresult cuKernelSetAttribute(CUfunction_attribute which, int value,
                              CUkernel kernel, CUdevice) {
  ++mockSetups;
  if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
      value + staticBytes <= optInBytes)
    kernel->maxDynamicBytes = value;
  else if (which == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED &&
           !mockLacksClusters)
    kernel->allowsLargeClusters = value;
  else if (which != CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE ||
           value != CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING ||
           mockLacksClusters)
    return invalid;
  return ok;
}
/// The multiprocessors form two groups. Two small blocks fit on one.
CUresult cuOccupancyMaxActiveClusters(int *count, CUfunction kernel,
                                      const CUlaunchConfig *config) {
  ++mockSetups;
  Shape shape = getShape(*config);
  if (!shape.cluster || !isValid(kernel, shape))
    return invalid;
  unsigned each = shape.dynamicBytes > optInBytes / 2 ? 1 : 2;
  return give(count, multiprocessors / 2 * each / shape.cluster * 2);
}
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  mockLazyKernels -= !kernel->isLoaded.exchange(true);
  return give(function, kernel);
}

static CUresult launch(CUfunction kernel, Shape shape, CUstream stream,
                       void **extra) {
  auto *slots = static_cast<uint64_t *>(extra[1]);
  if (mockKernel) {
    mockKernel(((CUkernel)kernel)->name.c_str(), stream, slots,
               *static_cast<size_t *>(extra[3]) / sizeof(*slots));
    return ok;
  }
  void *parameters[] = {slots, slots + 1, slots + 2};
  Work work = bind(kernel, shape, parameters, false);
  return work ? submit(stream, work) : invalid;
}
CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned, unsigned,
                        unsigned threads, unsigned, unsigned,
                        unsigned dynamicBytes, CUstream stream, void **,
                        void **extra) {
  return launch(kernel, {blocks, threads, dynamicBytes}, stream, extra);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel,
                          void **, void **extra) {
  return launch(kernel, getShape(*config), config->hStream, extra);
}
CUresult cuLaunchCooperativeKernel(CUfunction kernel, unsigned blocks, unsigned,
                                   unsigned, unsigned threads, unsigned,
                                   unsigned, unsigned dynamicBytes,
                                   CUstream stream, void **parameters) {
  Work work = bind(kernel, {blocks, threads, dynamicBytes}, parameters, true);
  return work ? submit(stream, work) : invalid;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned) {
  return give(graph, new CUgraph_st);
}
CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return ok;
}
/// Takes only chains. A node is its position, from 1.
CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph,
                              const CUgraphNode *after, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *p) {
  Shape shape = {p->gridDimX, p->blockDimX, p->sharedMemBytes};
  Work work = bind(p->func, shape, p->kernelParams, false);
  if (!work || p->extra || (count ? (size_t)*after : 0) != graph->nodes.size())
    return invalid;
  graph->nodes.push_back(work);
  // Only `measure`, which has one parameter, runs in clusters.
  setCluster = [=, kernel = p->func, to = *(uint64_t *)p->kernelParams[0]](
                   CUgraphNode which, unsigned cluster) mutable {
    void *parameters[] = {&to};
    shape.cluster = cluster;
    Work &changed = graph->nodes.back() =
        bind(kernel, shape, parameters, false);
    return changed && cluster && (size_t)which == graph->nodes.size() ? ok
                                                                      : invalid;
  };
  return give(node, graph->nodes.size());
}
CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       const CUkernelNodeAttrValue *value) {
  return setCluster(node, getCluster(id, *value));
}
CUresult cuGraphInstantiate(CUgraphExec *exec, CUgraph graph,
                            unsigned long long) {
  if (mockRefusesGraphs)
    return CUDA_ERROR_OUT_OF_MEMORY;
  mockLiveNodes += graph->nodes.size();
  return give(exec, new CUgraphExec_st{*graph});
}
CUresult cuGraphExecDestroy(CUgraphExec exec) {
  mockLiveNodes -= exec->nodes.size();
  delete exec;
  return ok;
}
CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  if (stream && stream->capture)
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  for (Work &work : exec->nodes)
    if (CUresult result = work())
      return result;
  return ok;
}

CUresult cuMemPoolCreate(CUmemoryPool *created, const CUmemPoolProps *) {
  return give(created, &pool);
}
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void *) {
  return ok;
}
CUresult cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute which,
                               void *value) {
  std::lock_guard lock(mutex);
  size_t bytes = 0;
  for (auto &[address, block] : pool)
    if (block.second || which == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
      bytes += block.first;
  return give(static_cast<uint64_t *>(value), bytes);
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *result, size_t bytes,
                                 CUmemoryPool, CUstream stream) {
  if (CUresult refusal = checkMode(stream))
    return refusal;
  std::lock_guard lock(mutex);
  size_t used = 0;
  for (auto &[address, block] : pool)
    used += block.second ? block.first : 0;
  if (used + bytes > (size_t)mockMemoryBytes)
    return CUDA_ERROR_OUT_OF_MEMORY;
  auto block = pool.begin();
  while (block != pool.end() && block->second != std::pair(bytes, false))
    ++block;
  *result = block != pool.end()
                ? block->first
                : (CUdeviceptr)aligned_alloc(256, (bytes + 255) / 256 * 256);
  pool[*result] = {bytes, true};
  std::memset((void *)*result, 0xff, bytes);
  return ok;
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  if (CUresult result = checkMode(stream))
    return result;
  // What a captured graph allocates is its own for good.
  std::lock_guard lock(mutex);
  return give(&pool.at(address).second, (stream && stream->capture));
}
CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned) {
  return give(memory, std::malloc(bytes));
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                       CUstream) {
  std::memcpy((void *)to, (void *)from, bytes);
  return ok;
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count,
                          CUstream stream) {
  return count != 1
             ? invalid
             : submit(stream, [=] { return give((unsigned *)to, value); });
}
CUresult cuPointerGetAttribute(void *device, CUpointer_attribute, CUdeviceptr) {
  return give((int *)device, 0);
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
  return give(stream, new CUstream_st);
}
CUresult cuStreamSynchronize(CUstream stream) {
  if (!stream || !stream->capture)
    return checkMode(stream);
  stream->isRuined = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  return give(event, (CUevent) new char);
}
CUresult cuEventDestroy(CUevent event) {
  delete (char *)event;
  return ok;
}
CUresult cuEventRecord(CUevent, CUstream) { return ok; }
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent, CUevent) {
  return give(milliseconds, 0.25F);
}
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  ++openCaptures;
  return cuGraphCreate(&stream->capture, 0);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  --openCaptures;
  *graph = std::exchange(stream->capture, nullptr);
  return std::exchange(stream->isRuined, false)
             ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
             : ok;
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  if (mockStreamError)
    return (CUresult)mockStreamError;
  return give(status, (stream && stream->capture));
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *other) {
  std::swap(mode, *other);
  return ok;
}
