//===- Memory.h - Checks on the accesses of a launch ------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_SIMULATOR_MEMORY_H
#define TILEFLOW_LIB_RUNTIME_SIMULATOR_MEMORY_H

#include "Simulator/Races.h"
#include "Simulator/Traffic.h"

#include <optional>
#include <string>

namespace tileflow::runtime::sim {

/// Fills memory that nobody has written. It reads as NaN in every float type.
constexpr unsigned char poison = 0xff;

struct Fault {
  const char *where;
  int32_t thread;
  /// Continues "thread 3 of block 7 ...".
  std::string what;
};

/// Owns the shared memory of a launch, and watches all its accesses. Blocks run
/// one after another, each to its end or to the next grid barrier.
class Memory {
public:
  /// Each of `residentBlocks` keeps its shared memory while the others run.
  Memory(const TileFlowKernel &kernel, int64_t residentBlocks,
         TileFlowTraffic &traffic);

  void *getShared() { return shared->granules.data(); }

  /// `slot` is below `residentBlocks`.
  void beginBlock(int64_t slot);
  void resumeBlock(int64_t slot);
  /// Gives false, and sets the fault, if the access must not happen. An access
  /// to the thread's own stack has `isPrivate` set.
  bool access(const TileFlowAccess &access, uintptr_t address, int32_t thread,
              bool active, bool inBounds, bool isPrivate);
  void passBarrier();
  /// The block has finished, or waits at a grid barrier.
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
  struct SharedMemory {
    std::vector<Granule> granules;
    std::vector<ByteMask> written;
  };

  void drainTraces();
  Site &getSite(const TileFlowAccess &access);
  bool touchShared(const Touch &touch, int32_t thread);
  bool touchGlobal(const Touch &touch, int32_t thread);
  bool refuse(const TileFlowAccess &access, int32_t thread,
              const std::string &reason);

  int32_t threads;
  TileFlowTraffic &traffic;
  std::unordered_map<const TileFlowAccess *, Site> sites;
  /// Those with a trace, so that a barrier costs nothing for the others.
  std::vector<std::pair<const TileFlowAccess *, AddressTrace *>> traced;

  std::vector<SharedMemory> slots;
  SharedMemory *shared = nullptr;
  BlockHistory sharedHistory, globalHistory;
  LaunchHistory launchHistory;
  std::optional<Fault> fault;
};

} // namespace tileflow::runtime::sim

#endif // TILEFLOW_LIB_RUNTIME_SIMULATOR_MEMORY_H
