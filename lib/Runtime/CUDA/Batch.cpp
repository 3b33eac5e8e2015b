//===- Batch.cpp - Launches, made at once or recorded ---------------------===//

#include "CUDA/Batch.h"

#include <algorithm>
#include <string_view>

using namespace tileflow::runtime;
using namespace tileflow::runtime::cuda;

static constexpr size_t headerWords = 6;

static std::vector<void *> getParameterAddresses(const KernelLaunch &launch) {
  std::vector<void *> addresses(launch.numParameters);
  for (size_t i = 0; i < addresses.size(); ++i)
    addresses[i] = const_cast<int64_t *>(launch.parameters + i);
  return addresses;
}

LaunchConfig KernelLaunch::configure(ClusterAttribute &cluster,
                                     Stream stream) const {
  cluster.value.size[0] = grid.clusterSize;
  LaunchConfig config;
  config.grid[0] = grid.blocks;
  config.block[0] = kernel->threads;
  config.dynamicSharedBytes = grid.dynamicSharedBytes;
  config.stream = stream;
  config.attributes = &cluster;
  config.numAttributes = 1;
  return config;
}

Status KernelLaunch::issue(Stream stream) const {
  launchCounts.direct.fetch_add(1, std::memory_order_relaxed);
  // The slots already have the layout of the kernel's parameter space.
  size_t bytes = numParameters * sizeof(int64_t);
  void *buffer[] = {reinterpret_cast<void *>(BufferPointer),
                    const_cast<int64_t *>(parameters),
                    reinterpret_cast<void *>(BufferSize), &bytes,
                    reinterpret_cast<void *>(End)};
  void **extra = bytes ? buffer : nullptr;
  // A GPU without clusters refuses even a cluster of one block.
  if (grid.clusterSize == 1)
    return check(
        driver.cuLaunchKernel(handle, grid.blocks, 1, 1, kernel->threads, 1, 1,
                              grid.dynamicSharedBytes, stream, nullptr, extra),
        "launch kernel", kernel->name);
  ClusterAttribute cluster;
  LaunchConfig config = configure(cluster, stream);
  return check(driver.cuLaunchKernelEx(&config, handle, nullptr, extra),
               "launch the clusters of kernel", kernel->name);
}

Status KernelLaunch::issueCooperatively(Stream stream) const {
  launchCounts.direct.fetch_add(1, std::memory_order_relaxed);
  return check(driver.cuLaunchCooperativeKernel(
                   handle, grid.blocks, 1, 1, kernel->threads, 1, 1, 0, stream,
                   getParameterAddresses(*this).data()),
               "launch resident kernel", kernel->name);
}

void Batch::append(const KernelLaunch &launch) {
  size_t begin = words.size();
  words.resize(begin + headerWords + launch.numParameters);
  int64_t *word = &words[begin];
  *word++ = reinterpret_cast<int64_t>(launch.kernel);
  *word++ = reinterpret_cast<int64_t>(launch.handle);
  *word++ = launch.grid.blocks;
  *word++ = launch.grid.clusterSize;
  *word++ = launch.grid.dynamicSharedBytes;
  *word++ = launch.numParameters;
  std::copy_n(launch.parameters, launch.numParameters, word);
  ++numLaunches;
}

template <typename Visit>
int Batch::forEach(Visit visit) const {
  for (const int64_t *word = words.data(), *end = word + words.size();
       word != end; word += headerWords + word[5])
    if (int result =
            visit(KernelLaunch{reinterpret_cast<TileFlowKernel *>(word[0]),
                               reinterpret_cast<Kernel>(word[1]),
                               {word[2], word[3], word[4]},
                               word + headerWords,
                               word[5]}))
      return result;
  return 0;
}

void Batch::clear() {
  words.clear();
  numLaunches = 0;
}

uint64_t Batch::hash() const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char *>(words.data()),
       words.size() * sizeof(int64_t)});
}

Status Batch::issue(Stream stream) const {
  return forEach(
      [&](const KernelLaunch &launch) { return launch.issue(stream); });
}

/// Adds a node that follows `last`, if there is one, and becomes `last`.
static Result addNode(Graph graph, const KernelLaunch &launch,
                      GraphNode &last) {
  KernelNodeParameters node;
  if (Result result = driver.cuKernelGetFunction(&node.function, launch.handle))
    return result;
  std::vector<void *> addresses = getParameterAddresses(launch);
  node.grid[0] = launch.grid.blocks;
  node.block[0] = launch.kernel->threads;
  node.dynamicSharedBytes = launch.grid.dynamicSharedBytes;
  node.parameters = addresses.data();
  GraphNode previous = last;
  Result result = driver.cuGraphAddKernelNode(
      &last, graph, previous ? &previous : nullptr, previous ? 1 : 0, &node);
  if (result || launch.grid.clusterSize == 1)
    return result;
  ClusterShape cluster;
  cluster.size[0] = launch.grid.clusterSize;
  return driver.cuGraphKernelNodeSetAttribute(last, ClusterDimension, &cluster);
}

GraphExec Batch::instantiate() const {
  SetupScope setup;
  Graph graph = nullptr;
  if (driver.cuGraphCreate(&graph, 0))
    return nullptr;
  GraphNode last = nullptr;
  GraphExec exec = nullptr;
  bool failed = forEach([&](const KernelLaunch &launch) {
                  return addNode(graph, launch, last);
                }) ||
                driver.cuGraphInstantiateWithFlags(&exec, graph, 0);
  driver.cuGraphDestroy(graph);
  if (failed)
    return nullptr;
  launchCounts.instantiated.fetch_add(1, std::memory_order_relaxed);
  return exec;
}

void tileflow_launch_counts(TileFlowLaunchCounts *counts) {
  *counts = {launchCounts.direct, launchCounts.instantiated,
             launchCounts.replayed};
}
