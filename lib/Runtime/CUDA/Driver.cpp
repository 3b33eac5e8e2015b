//===- Driver.cpp - The CUDA driver, opened at run time -------------------===//

#include "CUDA/Driver.h"

#include <dlfcn.h>

namespace tileflow::runtime::cuda {

Driver driver;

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
  if (Result result = driver.cuDeviceGetCount(&driver.numDevices))
    return describe(result);
  return driver.numDevices > 0 ? "" : "the NVIDIA driver finds no device";
}

Status openDriver() {
  static const std::string &problem = *new std::string(load());
  if (problem.empty())
    return TILEFLOW_OK;
  return fail(TILEFLOW_DEVICE_FAILED, "there is no GPU: " + problem);
}

Status failWith(Result result, const char *action, const char *subject) {
  std::string message = std::string("cannot ") + action;
  if (subject)
    message += std::string(" ") + subject;
  return fail(TILEFLOW_DEVICE_FAILED, message + ": " + describe(result));
}

} // namespace tileflow::runtime::cuda
