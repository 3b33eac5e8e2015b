//===- Launch.cpp - Running the threads of a kernel -----------------------===//

#include "Simulator/Launch.h"

#include <algorithm>
#include <deque>
#include <numeric>

using namespace tileflow::runtime;
using namespace tileflow::runtime::sim;

Launch::Launch(const TileFlowKernel &kernel, const int64_t *parameters,
               std::minstd_rand &random, TileFlowTraffic &traffic)
    : kernel(kernel), parameters(parameters), random(random),
      memory(kernel, traffic), numAtShuffle(kernel.threads / warpSize + 1) {
  // Fibers then never allocate, except to check an access.
  ready.reserve(kernel.threads);
  idleFibers.reserve(kernel.threads);
}

Status Launch::run(int64_t blocks) {
  // Shuffling within windows lets LaunchHistory finish pages and drop them.
  constexpr int64_t windowSize = 64;
  bool backwards = random() % 2 == 1;
  std::vector<int64_t> window;
  for (int64_t first = 0; first < blocks; first += windowSize) {
    window.resize(std::min(windowSize, blocks - first));
    std::iota(window.begin(), window.end(), first);
    std::shuffle(window.begin(), window.end(), random);
    for (int64_t index : window) {
      block = backwards ? blocks - 1 - index : index;
      if (Status status = runBlock())
        return status;
    }
  }
  return TILEFLOW_OK;
}

Status Launch::runBlock() {
  threads.assign(kernel.threads, Thread());
  unstarted.resize(kernel.threads);
  std::iota(unstarted.begin(), unstarted.end(), 0);
  std::shuffle(unstarted.begin(), unstarted.end(), random);
  memory.beginBlock();

  while (!abandoned && !(ready.empty() && unstarted.empty())) {
    if (ready.empty()) {
      running = &takeFiber();
      running->start(
          [](void *self) { static_cast<Launch *>(self)->runNewThreads(); },
          this);
    } else {
      current = ready.back();
      ready.pop_back();
      running = threads[current].fiber;
      running->resume();
    }
  }

  if (failure)
    return failure;
  if (const std::optional<Fault> &fault = memory.getFault())
    return report(*fault);
  if (std::optional<Fault> fault = findDivergence())
    return report(*fault);
  memory.endBlock();
  return TILEFLOW_OK;
}

Fiber &Launch::takeFiber() {
  // Stacks outlive the launch, because mapping them would dominate a small one.
  static thread_local std::deque<Fiber> fibers;
  if (idleFibers.empty()) {
    if (numFibers == fibers.size())
      fibers.emplace_back();
    return fibers[numFibers++];
  }
  Fiber *fiber = idleFibers.back();
  idleFibers.pop_back();
  return *fiber;
}

void Launch::runNewThreads() {
  auto *code = reinterpret_cast<void (*)(const int64_t *)>(
      const_cast<void *>(kernel.code));
  while (!unstarted.empty()) {
    current = unstarted.back();
    unstarted.pop_back();
    threads[current].fiber = running;
    code(parameters);
    threads[current].state = State::Finished;
  }
  idleFibers.push_back(running);
  running->pause();
}

void Launch::access(const TileFlowAccess &access, const void *address,
                    bool active, bool inBounds) {
  failure = guarded([&] {
    abandoned =
        !memory.access(access, reinterpret_cast<uintptr_t>(address), current,
                       active, inBounds, running->isOnStack(address));
    return TILEFLOW_OK;
  });
  if (failure)
    abandoned = true;
  if (abandoned)
    running->pause();
}

//===----------------------------------------------------------------------===//
// Barriers and shuffles
//===----------------------------------------------------------------------===//

bool Launch::arrive(State state, const char *where, int32_t begin, int32_t end,
                    int32_t &count) {
  threads[current].state = state;
  threads[current].where = where;
  if (++count < end - begin)
    return false;
  count = 0;
  return std::all_of(
      threads.begin() + begin, threads.begin() + end,
      [&](const Thread &thread) { return thread.where == where; });
}

void Launch::wake(int32_t begin, int32_t end) {
  for (int32_t i = begin; i < end; ++i) {
    threads[i].state = State::Runnable;
    ready.push_back(i);
  }
  std::shuffle(ready.end() - (end - begin), ready.end(), random);
}

void Launch::barrier(const char *where) {
  if (arrive(State::AtBarrier, where, 0, kernel.threads, numAtBarrier)) {
    abandoned = memory.getFault().has_value();
    memory.passBarrier();
    wake(0, kernel.threads);
  }
  running->pause();
}

int32_t Launch::shuffle(const char *where, int32_t value, int32_t mask) {
  Thread &self = threads[current];
  self.offered = value;
  self.mask = mask % warpSize;
  int32_t warp = current / warpSize;
  int32_t begin = warp * warpSize, end = begin + warpSize;
  if (arrive(State::AtShuffle, where, begin, end, numAtShuffle[warp])) {
    for (int32_t i = begin; i < end; ++i)
      threads[i].received = threads[i ^ threads[i].mask].offered;
    wake(begin, end);
  }
  running->pause();
  return self.received;
}

//===----------------------------------------------------------------------===//
// Reports
//===----------------------------------------------------------------------===//

std::optional<Fault> Launch::findDivergence() const {
  // A stuck shuffle also keeps its lanes from a barrier, so it is the cause.
  for (State state : {State::AtShuffle, State::AtBarrier}) {
    auto stuck =
        std::find_if(threads.begin(), threads.end(),
                     [&](const Thread &t) { return t.state == state; });
    if (stuck == threads.end())
      continue;
    auto index = static_cast<int32_t>(stuck - threads.begin());
    bool isShuffle = state == State::AtShuffle;

    int32_t other = isShuffle ? index / warpSize * warpSize : 0;
    while (other < kernel.threads && threads[other].state == state &&
           threads[other].where == stuck->where)
      ++other;
    std::string what = isShuffle ? "waits at a divergent shuffle"
                                 : "waits at a divergent barrier";
    what += ": thread " + std::to_string(other);
    if (other == kernel.threads)
      what += " does not exist";
    else if (threads[other].state == State::Finished)
      what += " has exited";
    else
      what += std::string(" waits elsewhere (") + threads[other].where + ")";
    return Fault{stuck->where, index, what};
  }
  return std::nullopt;
}

Status Launch::report(const Fault &fault) const {
  return fail(TILEFLOW_SIMULATION_FAILED,
              std::string(fault.where) + ": in kernel " + kernel.name +
                  ", thread " + std::to_string(fault.thread) + " of block " +
                  std::to_string(block) + " " + fault.what);
}
