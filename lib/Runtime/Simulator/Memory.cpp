//===- Memory.cpp - Checks on the accesses of a launch --------------------===//

#include "Simulator/Memory.h"

#include <algorithm>
#include <cstring>

using namespace tileflow::runtime::sim;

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

Memory::Memory(const TileFlowKernel &kernel, int64_t residentBlocks,
               TileFlowTraffic &traffic)
    : threads(kernel.threads), traffic(traffic), slots(residentBlocks) {
  for (SharedMemory &slot : slots) {
    slot.granules.resize((kernel.sharedBytes + granuleBytes - 1) /
                         granuleBytes);
    slot.written.resize(slot.granules.size());
  }
}

void Memory::beginBlock(int64_t slot) {
  resumeBlock(slot);
  for (Granule &granule : shared->granules)
    std::memset(granule.bytes, poison, granuleBytes);
  std::fill(shared->written.begin(), shared->written.end(), 0);
}

void Memory::resumeBlock(int64_t slot) {
  shared = &slots[slot];
  sharedHistory.clear();
  globalHistory.clear();
}

void Memory::passBarrier() {
  sharedHistory.clear();
  globalHistory.passBarrier();
  drainTraces();
}

void Memory::leaveBlock() {
  launchHistory.add(globalHistory);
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

bool Memory::access(const TileFlowAccess &access, uintptr_t address,
                    int32_t thread, bool active, bool inBounds,
                    bool isPrivate) {
  uintptr_t sharedBytes = shared->granules.size() * granuleBytes;
  uintptr_t sharedOffset = address - reinterpret_cast<uintptr_t>(getShared());
  bool isShared = sharedOffset < sharedBytes;
  Site &site = getSite(access);
  if (site.trace.isEmpty())
    traced.emplace_back(&access, &site.trace);
  site.trace.record(thread, active && !isShared && !isPrivate ? address : 0);
  if (!active)
    return true;

  if (!inBounds || (isShared && sharedOffset + access.bytes > sharedBytes))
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
  if (const BlockHistory::Entry *other = sharedHistory.record(touch, thread)) {
    fault.reset();
    return refuse(access, thread, describeRace("shared", *other));
  }
  ByteMask &written = shared->written[touch.granule];
  if (access.kind == TILEFLOW_STORE || access.kind == TILEFLOW_SCATTER)
    written |= touch.bytes;
  else if (touch.bytes & ~written)
    refuse(access, thread, "of shared memory that no thread has written");
  return true;
}

bool Memory::touchGlobal(const Touch &touch, int32_t thread) {
  if (const BlockHistory::Entry *other = globalHistory.record(touch, thread))
    return refuse(*touch.origin, thread, describeRace("global", *other));
  if (const TileFlowAccess *other = launchHistory.findRace(touch))
    return refuse(*touch.origin, thread,
                  "that races in global memory with " + getKindName(*other) +
                      " by another block (" + other->where + ")");
  return true;
}
