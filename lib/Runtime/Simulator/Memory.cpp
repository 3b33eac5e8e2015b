//===- Memory.cpp - Checks on the accesses of a launch --------------------===//

#include "Simulator/Memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

using namespace tileflow::runtime::sim;

/// More than the shared memory of any block. Pages that nothing touches are
/// free.
static constexpr size_t marginGranules = (size_t(256) << 10) / granuleBytes;

static bool isLoad(const TileFlowAccess &access) {
  return access.kind == TILEFLOW_LOAD || access.kind == TILEFLOW_LOAD_CONSTANT;
}

static std::string getKindName(const TileFlowAccess &access) {
  switch (access.kind) {
  case TILEFLOW_STORE:
    return "a store";
  case TILEFLOW_SCATTER:
    return "a scatter";
  case TILEFLOW_ATOMIC:
    return "an atomic update";
  default:
    return "a load";
  }
}

static std::string describeRace(const char *space,
                                const BlockHistory::Entry &other) {
  return std::string("that races in ") + space + " memory with " +
         getKindName(*other.origin) + " by thread " +
         std::to_string(other.thread) + " (" + other.origin->where +
         "): no barrier lies between them";
}

Memory::Memory(const TileFlowKernel &kernel, int64_t dynamicSharedBytes,
               size_t numSlots, TileFlowTraffic &traffic)
    : threads(kernel.threads), traffic(traffic),
      sharedBytes(getDynamicSharedOffset(kernel) + dynamicSharedBytes),
      slots(numSlots) {
  size_t granules = (sharedBytes + granuleBytes - 1) / granuleBytes;
  size_t stride = granules + marginGranules;
  size_t arenaGranules = marginGranules + numSlots * stride;
  arena.reset(new Granule[arenaGranules]);
  arenaBytes = arenaGranules * granuleBytes;
  for (size_t i = 0; i < numSlots; ++i) {
    slots[i].shared = &arena[marginGranules + i * stride];
    std::memset(slots[i].shared, poison, granules * granuleBytes);
    slots[i].written.resize(granules);
  }
}

void Memory::beginBlock(int64_t slot) {
  resumeBlock(slot);
  for (uint32_t granule : block->dirty) {
    std::memset(&block->shared[granule], poison, granuleBytes);
    block->written[granule] = 0;
  }
  block->dirty.clear();
}

void Memory::passBarrier() {
  block->sharedHistory.clear();
  block->globalHistory.passBarrier();
  drainTraces();
}

void Memory::interruptBlock() {
  block->wasInterrupted = true;
  drainTraces();
}

void Memory::leaveBlock() {
  // Blocks that have left since an access was made were not there to be met.
  if (std::exchange(block->wasInterrupted, false)) {
    for (const BlockHistory::Entry &entry : block->globalHistory.getEntries()) {
      Touch touch = {entry.granule, entry.origin, entry.everBytes};
      // The bytes of earlier epochs may have been another thread's.
      if (const TileFlowAccess *other = launchHistory.findRace(touch)) {
        refuseRace(touch,
                   entry.bytes == entry.everBytes ? entry.thread
                                                  : Fault::unknownThread,
                   *other);
        return;
      }
    }
  }
  launchHistory.add(block->globalHistory);
  block->sharedHistory.clear();
  block->globalHistory.clear();
  drainTraces();
}

void Memory::drainTraces() {
  for (auto [access, trace] : traced)
    trace->drainInto(isLoad(*access) ? traffic.loads : traffic.stores,
                     access->bytes);
  traced.clear();
}

Memory::Site &Memory::getSite(const TileFlowAccess &access) {
  if (auto found = sites.find(&access); found != sites.end())
    return found->second;
  // The unrolled copies of an instruction cover a page only together.
  const TileFlowAccess *origin = &access;
  for (auto &[other, site] : sites)
    if (other->kind == access.kind &&
        std::strcmp(other->where, access.where) == 0)
      origin = site.origin;
  return sites.emplace(&access, Site{origin, AddressTrace(threads)})
      .first->second;
}

bool Memory::refuse(const TileFlowAccess &access, int32_t thread,
                    const std::string &reason) {
  if (!fault)
    fault = {access.where, thread,
             "makes " + getKindName(access) + " " + reason};
  return false;
}

bool Memory::refuseRace(const Touch &touch, int32_t thread,
                        const TileFlowAccess &other) {
  return refuse(*touch.origin, thread,
                "that races in global memory with " + getKindName(other) +
                    " by another block (" + other.where + ")");
}

bool Memory::access(const TileFlowAccess &access, uintptr_t address,
                    int32_t thread, bool active, bool inBounds,
                    bool isPrivate) {
  uintptr_t sharedOffset = address - reinterpret_cast<uintptr_t>(getShared());
  bool isShared =
      address - reinterpret_cast<uintptr_t>(arena.get()) < arenaBytes;
  Site &site = getSite(access);
  if (site.trace.isEmpty())
    traced.emplace_back(&access, &site.trace);
  site.trace.record(thread, active && !isShared && !isPrivate ? address : 0);
  if (!active)
    return true;

  if (!inBounds || (isShared && (sharedOffset >= sharedBytes ||
                                 sharedOffset + access.bytes > sharedBytes)))
    return refuse(access, thread, "that is out of bounds");
  if (uintptr_t excess = address & (std::max(access.alignment, 1) - 1))
    return refuse(access, thread,
                  "that is misaligned: it claims an alignment of " +
                      std::to_string(access.alignment) + " bytes, but lies " +
                      std::to_string(excess) + " past a multiple");
  if (isPrivate || access.kind == TILEFLOW_LOAD_CONSTANT)
    return true;

  uintptr_t begin = isShared ? sharedOffset : address;
  for (uintptr_t end = begin + access.bytes; begin < end;) {
    uintptr_t offset = begin % granuleBytes;
    uintptr_t size = std::min(end - begin, granuleBytes - offset);
    Touch touch = {begin / granuleBytes, site.origin,
                   static_cast<ByteMask>(((1U << size) - 1) << offset)};
    if (!(isShared ? touchShared(touch, thread) : touchGlobal(touch, thread)))
      return false;
    begin += size;
  }
  return true;
}

bool Memory::touchShared(const Touch &touch, int32_t thread) {
  const TileFlowAccess &access = *touch.origin;
  if (const BlockHistory::Entry *other =
          block->sharedHistory.record(touch, thread)) {
    fault.reset();
    return refuse(access, thread, describeRace("shared", *other));
  }
  ByteMask &written = block->written[touch.granule];
  if (!written)
    block->dirty.push_back(touch.granule);
  if (access.kind == TILEFLOW_STORE || access.kind == TILEFLOW_SCATTER)
    written |= touch.bytes;
  else if (touch.bytes & ~written)
    refuse(access, thread, "of shared memory that no thread has written");
  return true;
}

bool Memory::touchGlobal(const Touch &touch, int32_t thread) {
  if (const BlockHistory::Entry *other =
          block->globalHistory.record(touch, thread))
    return refuse(*touch.origin, thread, describeRace("global", *other));
  if (const TileFlowAccess *other = launchHistory.findRace(touch))
    return refuseRace(touch, thread, *other);
  return true;
}
