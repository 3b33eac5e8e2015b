//===- Races.cpp - Finding accesses that nothing orders -------------------===//

#include "Simulator/Races.h"

#include <algorithm>
#include <utility>

using namespace tileflow::runtime::sim;

static constexpr ByteMask allBytes = 0xffff;

/// Loads, scatters and atomics each tolerate their own kind.
static bool conflict(const TileFlowAccess &a, const TileFlowAccess &b) {
  return a.kind != b.kind || a.kind == TILEFLOW_STORE;
}

uint32_t &BlockHistory::getChain(uintptr_t granule) {
  return chains[(granule * 0x9e3779b97f4a7c15 >> 32) & (chains.size() - 1)];
}

void BlockHistory::grow() {
  chains.assign(chains.size() * 4, none);
  for (uint32_t i = 0; i < entries.size(); ++i)
    entries[i].next = std::exchange(getChain(entries[i].granule), i);
}

void BlockHistory::clear() {
  for (const Entry &entry : entries)
    getChain(entry.granule) = none;
  entries.clear();
  epoch = 0;
}

const BlockHistory::Entry *BlockHistory::record(const Touch &touch,
                                                int32_t thread) {
  Entry *own = nullptr, *stale = nullptr;
  ByteMask once = 0, twice = 0;
  uint32_t &chain = getChain(touch.granule);
  for (uint32_t i = chain; i != none; i = entries[i].next) {
    Entry &entry = entries[i];
    if (entry.granule != touch.granule)
      continue;
    if (entry.epoch == epoch && entry.thread != thread &&
        (entry.bytes & touch.bytes) && conflict(*entry.origin, *touch.origin))
      return &entry;
    if (entry.origin != touch.origin)
      continue;
    if (entry.epoch != epoch) {
      stale = &entry;
    } else if (entry.thread == thread) {
      own = &entry;
    } else {
      twice |= once & entry.bytes;
      once |= entry.bytes;
    }
  }

  // Any later thread differs from one of two witnesses, so a third adds
  // nothing. This keeps the chain short when all threads read one element.
  if (!(touch.bytes & ~twice))
    return nullptr;

  if (!own && stale) {
    own = stale;
    own->epoch = epoch;
    own->thread = thread;
    own->bytes = 0;
  }
  if (own) {
    own->bytes |= touch.bytes;
    own->everBytes |= touch.bytes;
    return nullptr;
  }
  entries.push_back({touch.granule, touch.origin, chain, epoch, thread,
                     touch.bytes, touch.bytes});
  chain = entries.size() - 1;
  if (entries.size() * 2 > chains.size())
    grow();
  return nullptr;
}

LaunchHistory::Page &LaunchHistory::getPage(uintptr_t granule) {
  uintptr_t number = granule / pageGranules;
  auto *&cached = recent[number % recent.size()];
  if (!cached || cached->first != number)
    cached = &*pages.try_emplace(number).first;
  return cached->second;
}

const TileFlowAccess *LaunchHistory::findRace(const Touch &touch) {
  for (const Coverage &coverage : getPage(touch.granule))
    if (conflict(*coverage.origin, *touch.origin) &&
        (!coverage.bytes ||
         ((*coverage.bytes)[touch.granule % pageGranules] & touch.bytes)))
      return coverage.origin;
  return nullptr;
}

void LaunchHistory::add(const BlockHistory &block) {
  for (const BlockHistory::Entry &entry : block.getEntries()) {
    Page &page = getPage(entry.granule);
    auto coverage = std::find_if(page.begin(), page.end(), [&](Coverage &c) {
      return c.origin == entry.origin;
    });
    if (coverage == page.end())
      coverage = page.insert(
          coverage, {entry.origin, 0,
                     std::make_unique<std::array<ByteMask, pageGranules>>()});
    if (!coverage->bytes)
      continue;
    ByteMask &bytes = (*coverage->bytes)[entry.granule % pageGranules];
    if (bytes == allBytes)
      continue;
    bytes |= entry.everBytes;
    if (bytes == allBytes && ++coverage->numFullGranules == pageGranules)
      coverage->bytes.reset();
  }
}
