//===- Driver.cpp - The CUDA driver, opened at run time -------------------===//

#include "CUDA/Driver.h"

#include <atomic>
#include <dlfcn.h>
#include <pthread.h>

namespace tileflow::runtime::cuda {

Driver driver;

/// A driver that has started does not work in a child process.
static std::atomic<bool> isForked;

static std::string describe(Result result) {
  const char *text = nullptr;
  driver.cuGetErrorString(result, &text);
  return std::string(text ? text : "unknown error") + " (CUDA error " +
         std::to_string(result) + ")";
}

/// Gives the reason why no GPU can be used, or nothing.
static std::string load() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return std::string("the NVIDIA driver cannot be opened (") + dlerror() +
           ")";

#define TILEFLOW_RESOLVE(name, version, ...)                                   \
  driver.name =                                                                \
      reinterpret_cast<decltype(driver.name)>(dlsym(library, #name version));  \
  if (!driver.name)                                                            \
    return "the NVIDIA driver is too old: it lacks " #name;
  TILEFLOW_CUDA_FUNCTIONS(TILEFLOW_RESOLVE)
#undef TILEFLOW_RESOLVE

  if (Result result = driver.cuInit(0))
    return describe(result);
  pthread_atfork(nullptr, nullptr, [] { isForked = true; });
  if (Result result = driver.cuDeviceGetCount(&driver.numDevices))
    return describe(result);
  return driver.numDevices > 0 ? "" : "the NVIDIA driver finds no device";
}

Status openDriver() {
  static const std::string &problem = *new std::string(load());
  if (!problem.empty())
    return fail(TILEFLOW_DEVICE_FAILED, "there is no GPU: " + problem);
  if (isForked.load(std::memory_order_relaxed))
    return fail(TILEFLOW_DEVICE_FAILED,
                "there is no GPU: this process was forked after CUDA had "
                "started; start processes with 'spawn' or 'forkserver'");
  return TILEFLOW_OK;
}

/// The likely causes if the driver has refused a cubin, and else nothing.
static std::string explainRefusal(Result result) {
  enum : Result { InvalidImage = 200, NoBinary = 209, UnsupportedPtx = 222 };
  int version = 0;
  if ((result != InvalidImage && result != NoBinary &&
       result != UnsupportedPtx) ||
      driver.cuDriverGetVersion(&version))
    return {};
  return "; either the kernel is for another chip, or the driver, which is for "
         "CUDA " +
         std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10) +
         ", is older than the ptxas that compiled it";
}

Status failWith(Result result, const char *action, const char *subject) {
  std::string message = std::string("cannot ") + action;
  if (subject)
    message += std::string(" ") + subject;
  return fail(TILEFLOW_DEVICE_FAILED,
              message + ": " + describe(result) + explainRefusal(result));
}

Status findCapture(Stream stream, bool &isCaptured) {
  CaptureStatus capture = NotCapturing;
  Result result = driver.cuStreamIsCapturing(stream, &capture);
  isCaptured = capture != NotCapturing;
  return check(result, "use the stream");
}

Status refuseCapture(Stream stream, const char *reason) {
  bool isCaptured = false;
  if (Status status = findCapture(stream, isCaptured); status || !isCaptured)
    return status;
  return fail(
      TILEFLOW_DEVICE_FAILED,
      std::string("the program cannot be captured in a CUDA graph, because ") +
          reason);
}

} // namespace tileflow::runtime::cuda
