//===- Races.h - Finding accesses that nothing orders -----------*- C++ -*-===//
//
// Two accesses race if they share a byte, are of conflicting kinds, and come
// from two blocks with no grid barrier between them, or from two threads with
// no barrier between them. That does not depend on the order in which the
// simulator happens to run them.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_LIB_RUNTIME_SIMULATOR_RACES_H
#define TILEFLOW_LIB_RUNTIME_SIMULATOR_RACES_H

#include "TileFlow/Runtime/Runtime.h"

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

namespace tileflow::runtime::sim {

/// Memory is tracked in granules of the widest access, with a bit a byte.
constexpr unsigned granuleBytes = 16;
using ByteMask = uint16_t;

/// An access to part of one granule.
struct Touch {
  uintptr_t granule;
  /// Stands for all instructions of one kind and source line.
  const TileFlowAccess *origin;
  ByteMask bytes;
};

/// What the threads of one block have touched.
class BlockHistory {
public:
  struct Entry {
    uintptr_t granule;
    const TileFlowAccess *origin;
    /// The index of the granule's next entry, or `none`.
    uint32_t next;
    /// `thread` touched `bytes` after this many barriers.
    uint32_t epoch;
    int32_t thread;
    ByteMask bytes;
    /// Also the bytes of earlier epochs, whose entry this one took over.
    ByteMask everBytes;
  };

  /// Records a touch, or gives the entry that it races with.
  const Entry *record(const Touch &touch, int32_t thread);
  void passBarrier() { ++epoch; }
  const std::vector<Entry> &getEntries() const { return entries; }
  void clear();

private:
  static constexpr uint32_t none = UINT32_MAX;

  uint32_t &getChain(uintptr_t granule);
  void grow();

  std::vector<Entry> entries;
  /// A hash table of chains through `entries`; its size is a power of two.
  std::vector<uint32_t> chains = std::vector<uint32_t>(256, none);
  uint32_t epoch = 0;
};

/// What the blocks that have had their turn since the last grid barrier have
/// touched. A page that one source line has touched entirely needs no bitmap,
/// so a dense sweep takes about 3% of its size.
class LaunchHistory {
public:
  /// Gives the origin of an access that `touch` races with, or null.
  const TileFlowAccess *findRace(const Touch &touch);
  void add(const BlockHistory &block);

private:
  static constexpr unsigned pageGranules = 256;

  struct Coverage {
    const TileFlowAccess *origin;
    unsigned numFullGranules;
    /// Null once all granules are full.
    std::unique_ptr<std::array<ByteMask, pageGranules>> bytes;
  };
  using Page = std::vector<Coverage>;

  Page &getPage(uintptr_t granule);

  std::unordered_map<uintptr_t, Page> pages;
  /// A direct-mapped cache of `pages`, which is too large for the processor's.
  std::array<std::pair<const uintptr_t, Page> *, 61> recent = {};
};

} // namespace tileflow::runtime::sim

#endif // TILEFLOW_LIB_RUNTIME_SIMULATOR_RACES_H
