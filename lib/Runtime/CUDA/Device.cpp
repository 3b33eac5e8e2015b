//===- Device.cpp - What the runtime keeps for each GPU -------------------===//

#include "CUDA/Device.h"

#include <algorithm>
#include <utility>

namespace tileflow::runtime::cuda {

/// Null until a device is asked for, so that synchronising starts no driver.
static std::atomic<Device *> devices;

/// The device of the thread's context, or -1. A CUdevice is its own ordinal.
static int getContextOrdinal() {
  int ordinal = 0;
  // Asking for the device of no context is an error, which sanitizers report.
  Context context = nullptr;
  if (driver.cuCtxGetCurrent(&context) || !context)
    return -1;
  return driver.cuCtxGetDevice(&ordinal) ? -1 : ordinal;
}

Status Device::get(int32_t ordinal, Device *&device) {
  if (Status status = openDriver())
    return status;
  static Device *all = [] {
    auto *created = new Device[driver.numDevices];
    for (int i = 0; i < driver.numDevices; ++i)
      created[i].ordinal = i;
    return devices = created;
  }();

  if (ordinal == TILEFLOW_CURRENT_DEVICE)
    ordinal = std::max(0, getContextOrdinal());
  if (ordinal < 0 || ordinal >= driver.numDevices)
    return fail(TILEFLOW_DEVICE_FAILED,
                "there is no GPU " + std::to_string(ordinal) +
                    ": the driver finds " + std::to_string(driver.numDevices));
  device = &all[ordinal];
  return TILEFLOW_OK;
}

Status Device::describe(TileFlowDeviceInfo &info) const {
  info = {};
  info.ordinal = ordinal;
  size_t bytes = 0;
  for (Result result :
       {driver.cuDeviceGetName(info.name, sizeof(info.name), ordinal),
        driver.cuDeviceGetAttribute(&info.major, CapabilityMajor, ordinal),
        driver.cuDeviceGetAttribute(&info.minor, CapabilityMinor, ordinal),
        driver.cuDriverGetVersion(&info.driverVersion),
        driver.cuDeviceTotalMem(&bytes, ordinal)})
    if (Status status = check(result, "query the GPU"))
      return status;
  info.memoryBytes = static_cast<int64_t>(bytes);
  if (!pool)
    return TILEFLOW_OK;
  SetupScope setup;
  for (Result result :
       {driver.cuMemPoolGetAttribute(pool, ReservedBytes, &info.reservedBytes),
        driver.cuMemPoolGetAttribute(pool, UsedBytes, &info.usedBytes)})
    if (Status status = check(result, "query the workspace pool"))
      return status;
  return TILEFLOW_OK;
}

Status Device::countMultiprocessors(int &count) const {
  return check(
      driver.cuDeviceGetAttribute(&count, MultiprocessorCount, ordinal),
      "query the GPU");
}

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

Status Device::pushPrimaryContext() {
  if (!primaryContext) {
    // Threads that race here retain the same context, which is never released.
    Context context = nullptr;
    if (Status status =
            check(driver.cuDevicePrimaryCtxRetain(&context, ordinal),
                  "create a CUDA context"))
      return status;
    primaryContext = context;
  }
  return check(driver.cuCtxPushCurrent(primaryContext), "enter a CUDA context");
}

Status ContextScope::enter(int32_t ordinal) {
  if (Status status = Device::get(ordinal, device))
    return status;
  device->entered.store(true, std::memory_order_relaxed);
  if (getContextOrdinal() == device->ordinal)
    return TILEFLOW_OK;
  return enterPrimary(*device);
}

Status ContextScope::enterPrimary(Device &target) {
  device = &target;
  Status status = target.pushPrimaryContext();
  pushed = !status;
  return status;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed)
    driver.cuCtxPopCurrent(&popped);
}

//===----------------------------------------------------------------------===//
// Workspace
//===----------------------------------------------------------------------===//

Status Device::createPool() {
  std::lock_guard lock(mutex);
  if (pool)
    return TILEFLOW_OK;
  SetupScope setup;
  TileFlowDeviceInfo info;
  if (Status status = describe(info))
    return status;
  PoolProperties properties;
  properties.device = ordinal;
  MemoryPool created = nullptr;
  if (Status status = check(driver.cuMemPoolCreate(&created, &properties),
                            "create the workspace pool"))
    return status;
  pool = created;

  // By default each synchronisation empties a pool, and refilling it takes
  // milliseconds. Keeping everything would starve the caller's own allocator.
  uint64_t kept = info.memoryBytes / 8;
  return check(driver.cuMemPoolSetAttribute(created, ReleaseThreshold, &kept),
               "configure the workspace pool");
}

Status Device::allocate(size_t bytes, Stream stream, void **address) {
  if (!pool)
    if (Status status = createPool())
      return status;
  // An atomic on a narrow element touches the whole word around it.
  size_t wholeWords = (bytes + 3) / 4 * 4;
  SetupScope setup;
  if (Result result =
          driver.cuMemAllocFromPoolAsync(address, wholeWords, pool, stream))
    return failWith(result, "allocate",
                    (std::to_string(bytes) + " bytes on the GPU").c_str());
  return TILEFLOW_OK;
}

//===----------------------------------------------------------------------===//
// Pinned memory
//===----------------------------------------------------------------------===//

Status Device::allocatePinned(size_t bytes, void *&memory) {
  SetupScope setup;
  // Pinned memory dies with its context, and the caller's may not last.
  ContextScope scope;
  if (Status status = scope.enterPrimary(*this))
    return status;
  return check(driver.cuMemHostAlloc(&memory, bytes, Portable | DeviceMap),
               "allocate pinned memory");
}

Status Device::takeStaging(void *&staging) {
  std::lock_guard lock(mutex);
  if (!idleStaging)
    return allocatePinned(stagingBytes, staging);
  staging = std::exchange(idleStaging, *static_cast<void **>(idleStaging));
  return TILEFLOW_OK;
}

void Device::returnStaging(void *staging) {
  std::lock_guard lock(mutex);
  *static_cast<void **>(staging) = std::exchange(idleStaging, staging);
}

//===----------------------------------------------------------------------===//
// Faults
//===----------------------------------------------------------------------===//

Status Device::addFlagPage() {
  void *memory = nullptr;
  if (Status status =
          allocatePinned(FlagPage::capacity * sizeof(int32_t), memory))
    return status;
  auto *flags = static_cast<int32_t *>(memory);
  std::fill_n(flags, FlagPage::capacity, 0);
  newestFlags = new FlagPage{newestFlags, flags, 0};
  return TILEFLOW_OK;
}

Status Device::getFaultFlag(const char *message, void **flag) {
  std::lock_guard lock(mutex);
  auto entry = flagsByMessage.find(std::string_view(message));
  if (entry == flagsByMessage.end()) {
    if (!newestFlags || newestFlags.load()->size == FlagPage::capacity)
      if (Status status = addFlagPage())
        return status;
    FlagPage &page = *newestFlags;
    entry = flagsByMessage.emplace(message, page.flags + page.size++).first;
  }
  // Under unified addressing the device uses the host's address.
  *flag = const_cast<int32_t *>(entry->second);
  return TILEFLOW_OK;
}

bool Device::hasFaults() const {
  int32_t raised = 0;
  for (const FlagPage *page = newestFlags; page; page = page->previous)
    for (unsigned i = 0, size = page->size; i < size; ++i)
      raised |= page->flags[i];
  return raised != 0;
}

Status Device::reportFaults() {
  if (!hasFaults())
    return TILEFLOW_OK;
  std::lock_guard lock(mutex);
  std::string report;
  for (auto &[message, flag] : flagsByMessage) {
    if (*flag) {
      *flag = 0;
      report += (report.empty() ? "" : "\n") + message;
    }
  }
  // Another thread may have taken the report.
  return report.empty() ? TILEFLOW_OK : fail(TILEFLOW_CHECK_FAILED, report);
}

Status Device::synchronize(Stream stream) {
  SetupScope setup;
  if (Status status =
          check(driver.cuStreamSynchronize(stream), "wait for the GPU"))
    return status;
  return reportFaults();
}

Status Device::synchronizeAll() {
  Device *all = devices;
  for (int i = 0; all && i < driver.numDevices; ++i) {
    if (!all[i].entered)
      continue;
    ContextScope scope;
    if (Status status = scope.enter(i))
      return status;
    if (Status status = check(driver.cuCtxSynchronize(), "wait for the GPU"))
      return status;
    if (Status status = all[i].reportFaults())
      return status;
  }
  return TILEFLOW_OK;
}

} // namespace tileflow::runtime::cuda
