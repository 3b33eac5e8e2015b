//===- Device.h - What the runtime keeps for each GPU -----------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_CUDA_DEVICE_H
#define TILEFLOW_LIB_RUNTIME_CUDA_DEVICE_H

#include "CUDA/Driver.h"

#include <atomic>
#include <map>
#include <mutex>

namespace tileflow::runtime::cuda {

/// A device's primary context, workspace pool and fault flags. Each is made
/// when first needed, and lasts as long as the process.
class Device {
public:
  /// `ordinal` may be TILEFLOW_CURRENT_DEVICE.
  static Status get(int32_t ordinal, Device *&device);

  /// Waits for each device that has been entered, and reports their faults.
  static Status synchronizeAll();

  int getOrdinal() const { return ordinal; }
  Status describe(TileFlowDeviceInfo &info) const;
  Status countMultiprocessors(int &count) const;
  /// See tileflow_count_clusters. The device must be current.
  Status countClusters(int64_t size, int64_t &count);

  Status allocate(size_t bytes, Stream stream, void **address);

  /// Lends pinned memory, into which the GPU copies without the driver's help.
  static constexpr int64_t stagingBytes = 64;
  Status takeStaging(void *&staging);
  void returnStaging(void *staging);

  /// A message has one flag for good, because a captured graph may raise it at
  /// any later time. Flags lie in host memory, so that looking costs nothing.
  Status getFaultFlag(const char *message, void **flag);

  /// Fails if a kernel has raised a flag, and lowers the flags.
  Status reportFaults();
  bool hasFaults() const;

  /// Waits for `stream`, then reports faults.
  Status synchronize(Stream stream);

private:
  friend class ContextScope;

  /// One allocation of flags. Pages form a list that only grows, so that it can
  /// be read without the lock.
  struct FlagPage {
    static constexpr unsigned capacity = 1024;
    const FlagPage *previous;
    volatile int32_t *flags;
    std::atomic<unsigned> size;
  };

  Status pushPrimaryContext();
  Status createPool();
  Status allocatePinned(size_t bytes, void *&memory);
  Status addFlagPage();

  int ordinal = 0;
  std::atomic<bool> entered = false;
  std::atomic<Context> primaryContext = nullptr;
  std::atomic<MemoryPool> pool = nullptr;
  std::atomic<FlagPage *> newestFlags = nullptr;
  /// For each size from 1; 0 until it is asked for.
  std::atomic<int> clusterCounts[TILEFLOW_MAX_CLUSTER_SIZE] = {};

  std::mutex mutex;
  std::map<std::string, volatile int32_t *, std::less<>> flagsByMessage;
  /// Each idle piece of staging memory holds the address of the next.
  void *idleStaging = nullptr;
};

/// Makes a device current for its own lifetime. The thread's context is kept if
/// it is on that device.
class ContextScope {
public:
  ContextScope() = default;
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope();

  Status enter(int32_t ordinal);
  Status enterPrimary(Device &target);
  Device &getDevice() const { return *device; }

private:
  Device *device = nullptr;
  bool pushed = false;
};

} // namespace tileflow::runtime::cuda

#endif // TILEFLOW_LIB_RUNTIME_CUDA_DEVICE_H
