//===- GraphCache.cpp - Replaying batches that repeat ---------------------===//

#include "CUDA/GraphCache.h"

#include <algorithm>
#include <map>

using namespace tileflow::runtime;
using namespace tileflow::runtime::cuda;

struct GraphCache::Replay {
  explicit Replay(const Batch &batch)
      : batch(batch), exec(batch.instantiate()) {}
  Replay(const Replay &) = delete;
  Replay &operator=(const Replay &) = delete;

  /// The driver lets a graph that is still running finish.
  ~Replay() {
    SetupScope setup;
    if (exec)
      driver.cuGraphExecDestroy(exec);
  }

  const Batch batch;
  GraphExec exec;
  /// The driver does not lock its graph objects.
  std::mutex mutex;
};

Status GraphCache::get(GraphCache *&cache) {
  static std::mutex mutex;
  static auto &caches = *new std::map<unsigned long long, GraphCache>;

  // A new context may have the address of an old one, but never its ID.
  Context context = nullptr;
  unsigned long long id = 0;
  Result result = driver.cuCtxGetCurrent(&context);
  if (Status status = check(result ? result : driver.cuCtxGetId(context, &id),
                            "identify the CUDA context"))
    return status;
  std::lock_guard lock(mutex);
  cache = &caches[id];
  return TILEFLOW_OK;
}

Status GraphCache::issue(const Batch &batch, Stream stream) {
  std::shared_ptr<Replay> replay = findOrInstantiate(batch);
  if (!replay)
    return batch.issue(stream);
  launchCounts.replayed.fetch_add(1, std::memory_order_relaxed);
  std::lock_guard lock(replay->mutex);
  return check(driver.cuGraphLaunch(replay->exec, stream),
               "launch the kernels of a loop");
}

std::shared_ptr<GraphCache::Replay>
GraphCache::findOrInstantiate(const Batch &batch) {
  if (batch.size() < minLaunches)
    return nullptr;
  uint64_t hash = batch.hash();
  std::lock_guard lock(mutex);
  ++now;

  if (auto found = entriesByHash.find(hash); found != entriesByHash.end()) {
    Entry &entry = *found->second;
    if (!(entry.replay->batch == batch))
      return nullptr;
    entry.lastUse = now;
    entries.splice(entries.end(), entries, found->second);
    return entry.replay;
  }

  if (candidates.size() >= maxCandidates)
    candidates.clear();
  Candidate &candidate = candidates[hash];
  if (candidate.count++ == 0)
    candidate.since = now;
  if (candidate.count < candidate.needed)
    return nullptr;

  size_t nodes = std::max(batch.size(), minNodes);
  if (!makeRoom(nodes, candidate.since)) {
    candidate.since = now;
    candidate.count = 1;
    return nullptr;
  }
  // This holds once the graph is evicted, or if the driver cannot make it.
  candidate.count = 0;
  candidate.needed *= 4;
  auto replay = std::make_shared<Replay>(batch);
  if (!replay->exec)
    return nullptr;
  entries.push_back({hash, now, nodes, replay});
  numNodes += nodes;
  entriesByHash[hash] = std::prev(entries.end());
  return replay;
}

bool GraphCache::makeRoom(size_t nodes, uint64_t time) {
  size_t kept = numNodes;
  auto firstKept = entries.begin();
  for (; kept + nodes > maxNodes; ++firstKept) {
    if (firstKept == entries.end() || firstKept->lastUse > time)
      return false;
    kept -= firstKept->nodes;
  }
  for (; entries.begin() != firstKept; entries.pop_front())
    entriesByHash.erase(entries.front().hash);
  numNodes = kept;
  return true;
}
