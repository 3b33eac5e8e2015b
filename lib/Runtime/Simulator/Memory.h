//===- Memory.h - Checks on the accesses of a launch ------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_SIMULATOR_MEMORY_H
#define TILEFLOW_LIB_RUNTIME_SIMULATOR_MEMORY_H

#include "Simulator/Races.h"
#include "Simulator/Traffic.h"

#include <memory>
#include <optional>
#include <string>

namespace tileflow::runtime::sim {

/// Fills memory that nobody has written. It reads as NaN in every float type.
constexpr unsigned char poison = 0xff;

inline int64_t getDynamicSharedOffset(const TileFlowKernel &kernel) {
  return (int64_t(kernel.sharedBytes) + granuleBytes - 1) / granuleBytes *
         granuleBytes;
}

struct Fault {
  static constexpr int32_t unknownThread = -1;

  const char *where;
  int32_t thread;
  /// Continues "thread 3 of block 7 ...".
  std::string what;
};

/// Owns the shared memory of a launch, and watches all its accesses. Blocks run
/// one after another, each to its end or to the next gather or grid barrier.
class Memory {
public:
  /// Each of `numSlots` blocks keeps its shared memory while the others run.
  Memory(const TileFlowKernel &kernel, int64_t dynamicSharedBytes,
         size_t numSlots, TileFlowTraffic &traffic);

  void *getShared() { return block->shared; }

  /// `slot` is below `numSlots`.
  void beginBlock(int64_t slot);
  void resumeBlock(int64_t slot) { block = &slots[slot]; }
  /// Gives false, and sets the fault, if the access must not happen. An access
  /// to the thread's own stack has `isPrivate` set.
  bool access(const TileFlowAccess &access, uintptr_t address, int32_t thread,
              bool active, bool inBounds, bool isPrivate);
  void passBarrier();
  /// The block lets others run, which orders no memory.
  void interruptBlock();
  /// The block has finished, or waits at a grid barrier. May set the fault.
  void leaveBlock();
  void passGridBarrier() { launchHistory = {}; }

  /// The first fault. A read of unwritten shared memory sets it and goes on: if
  /// a write follows before the next barrier, the race is the better report.
  const std::optional<Fault> &getFault() const { return fault; }

private:
  /// One instruction of the kernel.
  struct Site {
    const TileFlowAccess *origin;
    AddressTrace trace;
  };
  struct alignas(granuleBytes) Granule {
    unsigned char bytes[granuleBytes];
  };
  struct Block {
    Granule *shared = nullptr;
    std::vector<ByteMask> written;
    /// The granules of `shared` that the next block must find poisoned again.
    std::vector<uint32_t> dirty;
    BlockHistory sharedHistory, globalHistory;
    /// Whether other blocks have run since `globalHistory` began.
    bool wasInterrupted = false;
  };

  void drainTraces();
  Site &getSite(const TileFlowAccess &access);
  bool touchShared(const Touch &touch, int32_t thread);
  bool touchGlobal(const Touch &touch, int32_t thread);
  bool refuseRace(const Touch &touch, int32_t thread,
                  const TileFlowAccess &other);
  bool refuse(const TileFlowAccess &access, int32_t thread,
              const std::string &reason);

  int32_t threads;
  TileFlowTraffic &traffic;
  std::unordered_map<const TileFlowAccess *, Site> sites;
  /// Those with a trace, so that a barrier costs nothing for the others.
  std::vector<std::pair<const TileFlowAccess *, AddressTrace *>> traced;

  uintptr_t sharedBytes;
  /// The shared memory of all slots, with unused margins around each, in which
  /// an access is out of bounds and not taken for one to global memory.
  std::unique_ptr<Granule[]> arena;
  uintptr_t arenaBytes;
  std::vector<Block> slots;
  Block *block = nullptr;
  LaunchHistory launchHistory;
  std::optional<Fault> fault;
};

} // namespace tileflow::runtime::sim

#endif // TILEFLOW_LIB_RUNTIME_SIMULATOR_MEMORY_H
