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
/// one after another.
class Memory {
public:
  Memory(const TileFlowKernel &kernel, TileFlowTraffic &traffic);

  void *getShared() { return shared.data(); }

  void beginBlock();
  /// Gives false, and sets the fault, if the access must not happen. An access
  /// to the thread's own stack has `isPrivate` set.
  bool access(const TileFlowAccess &access, uintptr_t address, int32_t thread,
              bool active, bool inBounds, bool isPrivate);
  void passBarrier();
  void endBlock();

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

  Site &getSite(const TileFlowAccess &access);
  bool touchShared(const Touch &touch, int32_t thread);
  bool touchGlobal(const Touch &touch, int32_t thread);
  bool refuse(const TileFlowAccess &access, int32_t thread,
              const std::string &reason);

  int32_t threads;
  TileFlowTraffic &traffic;
  std::unordered_map<const TileFlowAccess *, Site> sites;

  std::vector<Granule> shared;
  std::vector<ByteMask> sharedWritten;
  BlockHistory sharedHistory, globalHistory;
  LaunchHistory launchHistory;
  std::optional<Fault> fault;
};

} // namespace tileflow::runtime::sim

#endif // TILEFLOW_LIB_RUNTIME_SIMULATOR_MEMORY_H
