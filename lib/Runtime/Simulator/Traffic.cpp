//===- Traffic.cpp - Counting sectors and requests ------------------------===//

#include "Simulator/Traffic.h"

#include <algorithm>

using namespace tileflow::runtime::sim;

static constexpr uintptr_t sectorBytes = 32;

/// The number of sectors under accesses of `bytes` at each of [begin, end).
static int64_t countSectors(uintptr_t *begin, uintptr_t *end, int32_t bytes) {
  if (!std::is_sorted(begin, end))
    std::sort(begin, end);
  uintptr_t count = 0, firstUnseen = 0;
  for (const uintptr_t *address = begin; address != end; ++address) {
    uintptr_t limit = (*address + bytes - 1) / sectorBytes + 1;
    count += limit - std::max(firstUnseen, *address / sectorBytes);
    firstUnseen = limit;
  }
  return static_cast<int64_t>(count);
}

void AddressTrace::drainInto(TileFlowTransfers &total, int32_t bytes) {
  for (size_t first = 0; first < addresses.size(); first += warpSize) {
    size_t last = std::min(first + warpSize, addresses.size()), steps = 0;
    for (size_t lane = first; lane < last; ++lane)
      steps = std::max(steps, addresses[lane].size());

    for (size_t step = 0; step < steps; ++step) {
      uintptr_t request[warpSize], *end = request;
      for (size_t lane = first; lane < last; ++lane)
        if (step < addresses[lane].size() && addresses[lane][step])
          *end++ = addresses[lane][step];
      total.requests += end != request ? 1 : 0;
      total.sectors += countSectors(request, end, bytes);
      total.bytes += (end - request) * bytes;
    }
  }
  for (std::vector<uintptr_t> &lane : addresses)
    lane.clear();
  empty = true;
}
