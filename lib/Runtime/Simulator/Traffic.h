//===- Traffic.h - Counting sectors and requests ----------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_SIMULATOR_TRAFFIC_H
#define TILEFLOW_LIB_RUNTIME_SIMULATOR_TRAFFIC_H

#include "TileFlow/Runtime/Runtime.h"

#include <vector>

namespace tileflow::runtime::sim {

constexpr int32_t warpSize = 32;

/// The addresses that one instruction has used in a block since its last
/// barrier. Lanes do not run in step here, so a request is put together
/// afterwards, from the nth execution in each lane of a warp.
class AddressTrace {
public:
  explicit AddressTrace(int32_t threads) : addresses(threads) {}

  /// `address` is 0 if the lane moves no global memory.
  void record(int32_t thread, uintptr_t address) {
    addresses[thread].push_back(address);
    empty = false;
  }
  bool isEmpty() const { return empty; }

  /// Adds the recorded accesses of `bytes` each to `total`, and forgets them.
  void drainInto(TileFlowTransfers &total, int32_t bytes);

private:
  std::vector<std::vector<uintptr_t>> addresses;
  bool empty = true;
};

} // namespace tileflow::runtime::sim

#endif // TILEFLOW_LIB_RUNTIME_SIMULATOR_TRAFFIC_H
