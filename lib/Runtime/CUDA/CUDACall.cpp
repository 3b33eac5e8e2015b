//===- CUDACall.cpp - The cuda target -------------------------------------===//
//
// A call that needs no workspace makes one driver call to look at the thread's
// context, and then one for each launch.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Device.h"
#include "Call.h"

using namespace tileflow::runtime;
using namespace tileflow::runtime::cuda;

/// Finds `kernel` in its cubin. The handle is good in every context.
static Status loadKernel(TileFlowKernel &kernel, Kernel &handle) {
  static std::mutex mutex;
  static auto &libraries = *new std::map<const void *, Library>;

  std::lock_guard lock(mutex);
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
  if (Status status =
          check(driver.cuLibraryGetKernel(&handle, entry->second, kernel.name),
                "load kernel", kernel.name))
    return status;
  __atomic_store_n(&kernel.state, handle, __ATOMIC_RELEASE);
  return TILEFLOW_OK;
}

static bool isCapturing(Stream stream) {
  CaptureStatus status = NotCapturing;
  return driver.cuStreamIsCapturing(stream, &status) || status != NotCapturing;
}

namespace {

class CUDACall final : public TileFlowCall {
public:
  CUDACall(Device &device, Stream stream) : device(device), stream(stream) {}

private:
  Status launch(TileFlowKernel &kernel, int64_t blocks,
                const int64_t *parameters, int64_t numParameters) override {
    if (blocks > INT32_MAX)
      return fail(TILEFLOW_DEVICE_FAILED,
                  std::string("kernel ") + kernel.name + " needs " +
                      std::to_string(blocks) +
                      " blocks, but a grid holds at most 2147483647; wider "
                      "tiles need fewer");
    auto *handle =
        static_cast<Kernel>(__atomic_load_n(&kernel.state, __ATOMIC_ACQUIRE));
    if (!handle)
      if (Status status = loadKernel(kernel, handle))
        return status;

    // The slots already have the layout of the kernel's parameter space.
    size_t bytes = numParameters * sizeof(int64_t);
    void *buffer[] = {reinterpret_cast<void *>(BufferPointer),
                      const_cast<int64_t *>(parameters),
                      reinterpret_cast<void *>(BufferSize), &bytes,
                      reinterpret_cast<void *>(End)};
    return check(driver.cuLaunchKernel(handle, blocks, 1, 1, kernel.threads, 1,
                                       1, 0, stream, nullptr,
                                       bytes ? buffer : nullptr),
                 "launch kernel", kernel.name);
  }

  Status fetch(void *host, const void *element, int64_t bytes) override {
    if (isCapturing(stream))
      return fail(TILEFLOW_DEVICE_FAILED,
                  "the program cannot be captured in a CUDA graph, because the "
                  "host has to read a value that the GPU computes");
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
    return TILEFLOW_OK;
  }

  Status acquireBlock(size_t bytes, void **address) override {
    return device.allocate(bytes, stream, address);
  }

  void returnBlock(void *address, size_t) override {
    driver.cuMemFreeAsync(address, stream);
  }

  Device &device;
  Stream stream;
};

} // namespace

/// Waits first, or the kernel at fault could raise its flag a second time.
static Status reportEarlierFaults(Device &device, Stream stream) {
  Status status =
      isCapturing(stream) ? device.reportFaults() : device.synchronize(stream);
  if (status != TILEFLOW_CHECK_FAILED)
    return status;
  return fail(status, std::string(tileflow_last_error()) +
                          " (in an earlier call; this one has not run)");
}

Status tileflow::runtime::runOnCUDA(TileFlowProgram program, int32_t ordinal,
                                    void *stream, const int64_t *arguments) {
  ContextScope scope;
  if (Status status = scope.enter(ordinal))
    return status;
  Device &device = scope.getDevice();
  if (device.hasFaults())
    if (Status status = reportEarlierFaults(device, stream))
      return status;
  return CUDACall(device, stream).run(program, arguments);
}
