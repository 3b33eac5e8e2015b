//===- GraphCache.h - Replaying batches that repeat -------------*- C++ -*-===//
//
// A batch becomes a graph when it is seen for the second time. In a full cache
// it displaces only graphs that have lain unused since the first time, so a
// cycle that is too long keeps the part that fits and launches the rest. A
// batch that has been displaced must be seen more often before it returns.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_LIB_RUNTIME_CUDA_GRAPHCACHE_H
#define TILEFLOW_LIB_RUNTIME_CUDA_GRAPHCACHE_H

#include "CUDA/Batch.h"

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace tileflow::runtime::cuda {

/// The graphs of one context. Only threads in that context use it, so the
/// graphs of a context that has been destroyed are never touched again.
class GraphCache {
public:
  /// Gives the cache of the thread's context.
  static Status get(GraphCache *&cache);

  /// Queues the launches of `batch` on `stream`, as a graph or one by one.
  Status issue(const Batch &batch, Stream stream);

private:
  /// Fewer launches than this cost no more than the launch of a graph.
  static constexpr size_t minLaunches = 3;
  static constexpr size_t maxNodes = 32768;
  /// What a small graph counts as, since a graph takes memory of its own.
  static constexpr size_t minNodes = 16;
  static constexpr size_t maxCandidates = 65536;

  /// Shared, so that eviction spares a graph that another thread is launching.
  struct Replay;

  struct Entry {
    uint64_t hash;
    uint64_t lastUse;
    size_t nodes;
    std::shared_ptr<Replay> replay;
  };

  /// A batch without a graph, which has been seen `count` times from `since`.
  struct Candidate {
    uint64_t since = 0;
    uint64_t count = 0;
    uint64_t needed = 2;
  };

  /// Null if the batch is to be launched directly.
  std::shared_ptr<Replay> findOrInstantiate(const Batch &batch);
  /// Frees room for `nodes`, if graphs last used before `time` hold enough.
  bool makeRoom(size_t nodes, uint64_t time);

  std::mutex mutex;
  /// Counts batches.
  uint64_t now = 0;
  size_t numNodes = 0;
  /// Least recently used first.
  std::list<Entry> entries;
  std::unordered_map<uint64_t, std::list<Entry>::iterator> entriesByHash;
  /// The hash alone will do here: a collision only instantiates too early.
  std::unordered_map<uint64_t, Candidate> candidates;
};

} // namespace tileflow::runtime::cuda

#endif // TILEFLOW_LIB_RUNTIME_CUDA_GRAPHCACHE_H
