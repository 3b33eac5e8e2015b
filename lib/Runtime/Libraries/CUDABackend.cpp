//===- CUDABackend.cpp - cuBLAS and cuSOLVER ------------------------------===//
//
// Nothing here waits for the GPU. The types and constants are those of
// cublas_api.h, cusolverDn.h and library_types.h, which building does not need.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Driver.h"
#include "Libraries/Backend.h"
#include "Libraries/Loader.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

using namespace tileflow::runtime;

using Handle = void *;

static constexpr int kNoTranspose = 0, kLower = 0, kUpper = 1;
static constexpr int kDefaultAlgorithm = -1;
/// Neither lets cuBLAS round operands to TF32.
static constexpr int kCompute32F = 68, kCompute64F = 70;
/// CU_STREAM_PER_THREAD, which is another stream in each thread.
static constexpr uintptr_t kStreamPerThread = 2;

/// The cudaDataType of an element.
static int getDataType(TileFlowElement element) {
  return std::array{0, 1, 4, 5, 2, 14}[element];
}

namespace {
/// A handle of one library, on the call's stream, and workspace for it. A
/// handle serves one thread at a time, and is kept for the next lease.
class Lease {
public:
  /// Without a call, it can only begin.
  Lease(TileFlowCall *call, LibraryName name) : call(call), name(name) {}
  Lease(const Lease &) = delete;
  Lease &operator=(const Lease &) = delete;
  ~Lease();

  Status begin();
  Status allocate(int64_t bytes, void *&address);
  /// Orders the library's work after all that the call has asked for.
  Status joinStream();

  /// Calls a function that takes the handle, and then exactly these types.
  template <typename... Arguments>
  Status invoke(const std::string &function, Arguments... arguments) {
    return invokeWith(function, kept.handle, arguments...);
  }

private:
  using Key = std::pair<LibraryName, unsigned long long>;

  struct Kept {
    Handle handle = nullptr;
    /// The stream that a handle of cuSOLVER has served. Its queued work uses
    /// the handle's own memory on the GPU, so it must not move to another.
    std::optional<const void *> owner;
  };

  /// Gives the call's stream, if that matters, and whether it is captured.
  Status findOwner(std::optional<const void *> &owner, bool &isCaptured);

  template <typename... Arguments>
  Status invokeWith(const std::string &function, Arguments... arguments) {
    int (*address)(Arguments...) = nullptr;
    if (Status status = library->find(function, address))
      return status;
    if (int code = address(arguments...))
      return fail(TILEFLOW_DEVICE_FAILED,
                  function + " failed with status " + std::to_string(code) +
                      (code == (isBlas() ? 3 : 2) ? " (out of memory)" : ""));
    return TILEFLOW_OK;
  }
  bool isBlas() const { return name == LibraryName::Cublas; }

  static inline std::mutex mutex;
  static inline auto &idle = *new std::map<Key, std::vector<Kept>>;

  TileFlowCall *call;
  LibraryName name;
  const SharedLibrary *library = nullptr;
  /// Unlike its address, the number of a context is never used again.
  unsigned long long context = 0;
  Kept kept;
  std::vector<void *> blocks;
  /// A library allocates and loads kernels when it first needs them.
  cuda::SetupScope setup;
};
} // namespace

Status Lease::findOwner(std::optional<const void *> &owner, bool &isCaptured) {
  if (!call || isBlas())
    return TILEFLOW_OK;
  void *stream = nullptr;
  int32_t device = 0;
  if (Status status = call->prepareLibraryCall(&stream, &device))
    return status;
  static thread_local char ownStream;
  bool isPerThread = reinterpret_cast<uintptr_t>(stream) == kStreamPerThread;
  owner = isPerThread ? &ownStream : stream;
  return call->findCapture(isCaptured);
}

Status Lease::begin() {
  if (Status status = SharedLibrary::open(name, library))
    return status;
  if (Status status = cuda::check(cuda::driver.cuCtxGetId(nullptr, &context),
                                  "find the CUDA context"))
    return status;
  std::optional<const void *> owner;
  bool isCaptured = false;
  if (Status status = findOwner(owner, isCaptured))
    return status;
  {
    std::lock_guard lock(mutex);
    std::vector<Kept> &handles = idle[{name, context}];
    auto found = std::find_if(handles.begin(), handles.end(),
                              [&](const Kept &k) { return k.owner == owner; });
    // A capture queues nothing, and making a handle could ruin it.
    if (found == handles.end())
      found = std::find_if(handles.begin(), handles.end(), [&](const Kept &k) {
        return !k.owner || isCaptured;
      });
    if (found != handles.end()) {
      kept = {found->handle, found->owner || isCaptured ? found->owner : owner};
      handles.erase(found);
      return TILEFLOW_OK;
    }
  }
  Handle fresh = nullptr;
  Status status =
      invokeWith(isBlas() ? "cublasCreate_v2" : "cusolverDnCreate", &fresh);
  kept = {status ? nullptr : fresh, owner};
  return status;
}

Lease::~Lease() {
  for (void *block : blocks)
    call->release(block);
  if (kept.handle)
    guarded([&] {
      std::lock_guard lock(mutex);
      idle[{name, context}].push_back(kept);
      return TILEFLOW_OK;
    });
}

Status Lease::allocate(int64_t bytes, void *&address) {
  if (Status status = call->allocate(bytes, &address))
    return status;
  blocks.push_back(address);
  return TILEFLOW_OK;
}

Status Lease::joinStream() {
  void *stream = nullptr;
  int32_t device = 0;
  if (Status status = call->prepareLibraryCall(&stream, &device))
    return status;
  return invoke(isBlas() ? "cublasSetStream_v2" : "cusolverDnSetStream",
                stream);
}

Status CUDABackend::createHandle(bool isBlas) {
  return Lease(nullptr, isBlas ? LibraryName::Cublas : LibraryName::Cusolver)
      .begin();
}

bool CUDABackend::suits(const Gemm &gemm, double numCalls) const {
  double work = double(gemm.m) * double(gemm.n) * double(gemm.k);
  return work >= 512 && (numCalls == 1 || work * double(gemm.count) >= 1 << 22);
}

Status CUDABackend::multiply(const Gemm &gemm) {
  Lease lease(&call, LibraryName::Cublas);
  void *workspace = nullptr;
  Status status = lease.begin();
  // Setting the stream resets the workspace, so that comes first.
  if (status || (status = lease.allocate(TILEFLOW_LIBRARY_BYTES, workspace)) ||
      (status = lease.joinStream()) ||
      (status = lease.invoke("cublasSetWorkspace_v2", workspace,
                             size_t(TILEFLOW_LIBRARY_BYTES))))
    return status;

  Scale alpha(gemm.alpha, gemm.element), beta(gemm.beta, gemm.element);
  int input = getDataType(gemm.element);
  int output = getDataType(getSumType(gemm.element));
  int compute =
      gemm.element == TILEFLOW_FLOAT64 || gemm.element == TILEFLOW_COMPLEX128
          ? kCompute64F
          : kCompute32F;
  const Gemm::Matrix &a = gemm.a, &b = gemm.b, &c = gemm.c;
  if (gemm.part != Gemm::Whole)
    return lease.invoke(
        std::string("cublas") + "SDCZ"[gemm.element] + "syrk_v2",
        gemm.part == Gemm::Lower ? kLower : kUpper, int(a.transposed),
        int(gemm.n), int(gemm.k), alpha.get(), a.data, int(a.leading),
        beta.get(), c.data, int(c.leading));
  if (gemm.count == 1)
    return lease.invoke("cublasGemmEx", int(a.transposed), int(b.transposed),
                        int(gemm.m), int(gemm.n), int(gemm.k), alpha.get(),
                        a.data, input, int(a.leading), b.data, input,
                        int(b.leading), beta.get(), c.data, output,
                        int(c.leading), compute, kDefaultAlgorithm);
  return lease.invoke("cublasGemmStridedBatchedEx", int(a.transposed),
                      int(b.transposed), int(gemm.m), int(gemm.n), int(gemm.k),
                      alpha.get(), a.data, input, int(a.leading), a.stride,
                      b.data, input, int(b.leading), b.stride, beta.get(),
                      c.data, output, int(c.leading), c.stride, int(gemm.count),
                      compute, kDefaultAlgorithm);
}

static std::string getSolverName(TileFlowElement element, const char *stem) {
  return std::string("cusolverDn") + "SDCZ"[element] + stem;
}

/// Reports success for an empty matrix, for which cuSOLVER may write nothing.
Status CUDABackend::clear(int32_t *status) {
  void *stream = nullptr;
  int32_t device = 0;
  if (Status failure = call.prepareLibraryCall(&stream, &device))
    return failure;
  return cuda::check(cuda::driver.cuMemsetD32Async(status, 0, 1, stream),
                     "write a value to the GPU");
}

Status CUDABackend::cholesky(TileFlowElement element, int32_t n, void *matrix,
                             int32_t *status) {
  if (n == 0)
    return clear(status);
  Lease lease(&call, LibraryName::Cusolver);
  int size = 0;
  void *workspace = nullptr;
  Status failure = lease.begin();
  if (failure ||
      (failure = lease.invoke(getSolverName(element, "potrf_bufferSize"),
                              kLower, n, matrix, n, &size)) ||
      (failure = lease.allocate(size * getBytes(element), workspace)) ||
      (failure = lease.joinStream()))
    return failure;
  return lease.invoke(getSolverName(element, "potrf"), kLower, n, matrix, n,
                      workspace, size, status);
}

Status CUDABackend::solve(TileFlowElement element, int32_t n, int32_t numSides,
                          void *matrix, void *sides, int32_t *status) {
  if (n == 0)
    return clear(status);
  Lease lease(&call, LibraryName::Cusolver);
  int size = 0;
  void *workspace = nullptr, *integers = nullptr;
  Status failure = lease.begin();
  if (failure ||
      (failure = lease.invoke(getSolverName(element, "getrf_bufferSize"), n, n,
                              matrix, n, &size)) ||
      (failure = lease.allocate(size * getBytes(element), workspace)) ||
      (failure = lease.allocate((int64_t(n) + 1) * 4, integers)) ||
      (failure = lease.joinStream()))
    return failure;
  // getrs has a status of its own, which says nothing of the matrix.
  int *pivots = static_cast<int *>(integers), *unused = pivots + n;
  failure = lease.invoke(getSolverName(element, "getrf"), n, n, matrix, n,
                         workspace, pivots, status);
  if (failure || numSides == 0)
    return failure;
  return lease.invoke(getSolverName(element, "getrs"), kNoTranspose, n,
                      numSides, matrix, n, pivots, sides, n, unused);
}
