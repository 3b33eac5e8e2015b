//===- HostCall.cpp - Workspace and faults in host memory -----------------===//

#include "HostCall.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace tileflow::runtime;

namespace {

/// Keeps large blocks between calls. malloc would unmap them, and faulting a
/// block in costs more than the kernel that fills it.
class PageCache {
public:
  /// Below this size malloc keeps memory by itself.
  static constexpr size_t minBytes = size_t(64) << 10;

  static PageCache &get() {
    // Never destroyed: other threads may be in a call as the process exits.
    static auto *cache = new PageCache;
    return *cache;
  }

  /// Null if there is no memory.
  void *take(size_t bytes) {
    std::lock_guard lock(mutex);
    for (size_t i = numIdle; i-- > 0;)
      if (idle[i].bytes == bytes)
        return remove(i).address;
    if (void *address = map(bytes))
      return address;
    while (numIdle > 0)
      unmapOldest();
    return map(bytes);
  }

  void keep(void *address, size_t bytes) {
    std::lock_guard lock(mutex);
    idle[numIdle++] = {address, bytes};
    idleBytes += bytes;
    while (numIdle == maxBlocks || idleBytes > maxBytes)
      unmapOldest();
  }

private:
  struct Mapping {
    void *address;
    size_t bytes;
  };

  PageCache() {
    pthread_atfork([] { get().mutex.lock(); }, [] { get().mutex.unlock(); },
                   [] { get().mutex.unlock(); });
  }

  static void *map(size_t bytes) {
    void *address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == MAP_FAILED)
      return nullptr;
    madvise(address, bytes, MADV_HUGEPAGE);
    return address;
  }

  Mapping remove(size_t index) {
    Mapping mapping = idle[index];
    std::copy(idle + index + 1, idle + numIdle--, idle + index);
    idleBytes -= mapping.bytes;
    return mapping;
  }

  void unmapOldest() {
    Mapping mapping = remove(0);
    munmap(mapping.address, mapping.bytes);
  }

  static constexpr size_t maxBlocks = 64;
  const size_t maxBytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 8;

  std::mutex mutex;
  /// Oldest first.
  Mapping idle[maxBlocks] = {};
  size_t numIdle = 0;
  size_t idleBytes = 0;
};

} // namespace

Status HostCall::acquireBlock(size_t bytes, void **address) {
  *address = bytes < PageCache::minBytes ? std::aligned_alloc(256, bytes)
                                         : PageCache::get().take(bytes);
  if (*address)
    return TILEFLOW_OK;
  return fail(TILEFLOW_DEVICE_FAILED, "out of memory: cannot allocate " +
                                          std::to_string(bytes) +
                                          " bytes for a temporary array");
}

void HostCall::returnBlock(void *address, size_t bytes) {
  if (bytes < PageCache::minBytes)
    std::free(address);
  else
    PageCache::get().keep(address, bytes);
}

Status HostCall::fetch(void *host, const void *element, int64_t bytes) {
  std::memcpy(host, element, bytes);
  return TILEFLOW_OK;
}

Status HostCall::getFaultFlag(const char *message, void **flag) {
  auto fault = std::find_if(faults.begin(), faults.end(), [&](const Fault &f) {
    return f.message == message;
  });
  if (fault == faults.end())
    fault = faults.insert(fault, {message, 0});
  *flag = &fault->flag;
  return TILEFLOW_OK;
}

Status HostCall::prepareLibraryCall(void **stream, int32_t *device) {
  *stream = nullptr;
  *device = -1;
  return TILEFLOW_OK;
}

Status HostCall::checkFaultFlags() const {
  for (const Fault &fault : faults)
    if (fault.flag)
      return fail(TILEFLOW_CHECK_FAILED, fault.message);
  return TILEFLOW_OK;
}
