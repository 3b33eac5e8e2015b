//===- DeviceAPI.cpp - Queries, staging and synchronisation ---------------===//

#include "CUDA/Device.h"

#include <algorithm>

using namespace tileflow::runtime;
using namespace tileflow::runtime::cuda;

template <typename Body>
static Status onDevice(int32_t ordinal, Body body) {
  return guarded([&] {
    ContextScope scope;
    Status status = scope.enter(ordinal);
    return status ? status : body(scope.getDevice());
  });
}

int32_t tileflow_device_count(int32_t *count) {
  return guarded([&] {
    Status status = openDriver();
    *count = status ? 0 : driver.numDevices;
    return status;
  });
}

int32_t tileflow_device_info(int32_t device, TileFlowDeviceInfo *info) {
  return guarded([&] {
    Device *found = nullptr;
    Status status = Device::get(device, found);
    return status ? status : found->describe(*info);
  });
}

int32_t tileflow_device_of(const void *address, int32_t *device) {
  return guarded([&] {
    if (Status status = openDriver())
      return status;
    return check(driver.cuPointerGetAttribute(device, DeviceOrdinal, address),
                 "find the GPU that holds an array");
  });
}

int32_t tileflow_device_allocate(int32_t device, void *stream, int64_t bytes,
                                 void **address) {
  return onDevice(device, [&](Device &current) {
    return current.allocate(std::max<int64_t>(bytes, 1), stream, address);
  });
}

int32_t tileflow_device_free(int32_t device, void *stream, void *address) {
  return onDevice(device, [&](Device &) {
    SetupScope setup;
    return check(driver.cuMemFreeAsync(address, stream), "free GPU memory");
  });
}

int32_t tileflow_device_copy(int32_t device, void *stream, void *to,
                             const void *from, int64_t bytes) {
  return onDevice(device, [&](Device &) {
    if (Status status = refuseCapture(
            stream, "an array is on the host; move it to the GPU"))
      return status;
    SetupScope setup;
    Result result = driver.cuMemcpyAsync(to, from, bytes, stream);
    return check(result ? result : driver.cuStreamSynchronize(stream),
                 "copy between the host and the GPU");
  });
}

int32_t tileflow_synchronize_stream(int32_t device, void *stream) {
  return onDevice(device, [&](Device &current) {
    Status status = refuseCapture(
        stream, "the host has to wait for the GPU; pass only arrays of PyTorch "
                "or CuPy that are on the GPU, and use one stream");
    return status ? status : current.synchronize(stream);
  });
}

int32_t tileflow_synchronize() { return guarded(Device::synchronizeAll); }
