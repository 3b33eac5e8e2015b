//===- Launch.cpp - Running the threads of a kernel -----------------------===//

#include "Simulator/Launch.h"

#include <algorithm>
#include <deque>
#include <numeric>

using namespace tileflow::runtime;
using namespace tileflow::runtime::sim;

Launch::Launch(const TileFlowKernel &kernel, const Grid &grid, bool isResident,
               const int64_t *parameters, std::minstd_rand &random,
               TileFlowTraffic &traffic)
    : kernel(kernel), grid(grid), isResident(isResident),
      parameters(parameters), random(random),
      group(isResident ? grid.blocks : grid.clusterSize), turns(group.size()),
      memory(kernel, grid.dynamicSharedBytes, group.size(), traffic),
      numAtShuffle(kernel.threads / warpSize + 1) {
  std::iota(turns.begin(), turns.end(), 0);
  // Fibers then never allocate, except to check an access.
  ready.reserve(kernel.threads);
  idleFibers.reserve(kernel.threads);
}

Status Launch::run() {
  // Shuffling within windows lets LaunchHistory finish pages and drop them.
  constexpr int64_t windowSize = 64;
  auto groupSize = static_cast<int64_t>(group.size());
  int64_t groups = grid.blocks / groupSize;
  bool backwards = random() % 2 == 1;
  std::vector<int64_t> window;
  for (int64_t first = 0; first < groups; first += windowSize) {
    window.resize(std::min(windowSize, groups - first));
    std::iota(window.begin(), window.end(), first);
    std::shuffle(window.begin(), window.end(), random);
    for (int64_t index : window)
      if (Status status =
              runGroup((backwards ? groups - 1 - index : index) * groupSize))
        return status;
  }
  return TILEFLOW_OK;
}

Status Launch::runGroup(int64_t first) {
  for (ParkedBlock &parked : group)
    parked.threads.clear();
  while (true) {
    std::shuffle(turns.begin(), turns.end(), random);
    for (int64_t slot : turns) {
      block = first + slot;
      if (Status status = takeTurn(slot))
        return status;
    }

    // The threads of a block agree, so the first speaks for them.
    auto waiting = std::find_if(group.begin(), group.end(), [](auto &parked) {
      return parked.threads[0].state != State::Finished;
    });
    if (waiting == group.end())
      return TILEFLOW_OK;
    block = first + (waiting - group.begin());
    const Thread &leader = waiting->threads[0];
    for (size_t slot = 0; slot < group.size(); ++slot) {
      const Thread &thread = group[slot].threads[0];
      if (thread.state != leader.state || thread.where != leader.where)
        return report({leader.where, 0,
                       describeDivergence(leader.state) + "block " +
                           std::to_string(first + slot) +
                           describeAbsence(thread)});
    }
    if (leader.state == State::AtGather)
      passGather();
    else
      memory.passGridBarrier();
  }
}

Status Launch::takeTurn(int64_t slot) {
  ParkedBlock &parked = group[slot];
  threads.swap(parked.threads);
  if (threads.empty())
    beginBlock(slot);
  else
    resumeBlock(slot);
  if (Status status = runBlock())
    return status;

  State state = threads[0].state;
  if (state == State::AtGridBarrier && !isResident)
    return report({threads[0].where, 0,
                   "waits at a grid barrier, but the launch is not resident"});
  if (state == State::AtGather)
    memory.interruptBlock();
  else
    memory.leaveBlock();
  if (const std::optional<Fault> &fault = memory.getFault())
    return report(*fault);

  // Each thread that waits has a fiber, so these are all that have been taken.
  if (state != State::Finished) {
    for (const Thread &thread : threads)
      thread.fiber->save(parked.stacks);
    numFibers = 0;
  }
  threads.swap(parked.threads);
  return TILEFLOW_OK;
}

void Launch::resumeBlock(int64_t slot) {
  for (auto thread = threads.rbegin(); thread != threads.rend(); ++thread)
    thread->fiber->restore(group[slot].stacks);
  idleFibers.clear();
  numFibers = threads.size();
  memory.resumeBlock(slot);
  wake(0, kernel.threads);
}

void Launch::beginBlock(int64_t slot) {
  threads.assign(kernel.threads, Thread());
  unstarted.resize(kernel.threads);
  std::iota(unstarted.begin(), unstarted.end(), 0);
  std::shuffle(unstarted.begin(), unstarted.end(), random);
  memory.beginBlock(slot);
}

Status Launch::runBlock() {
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
// Barriers, gathers and shuffles
//===----------------------------------------------------------------------===//

bool Launch::arrive(State state, const char *where, int32_t begin, int32_t end,
                    int32_t &count) {
  threads[current].state = state;
  threads[current].where = where;
  if (++count < end - begin)
    return false;
  count = 0;
  return std::all_of(threads.begin() + begin, threads.begin() + end,
                     [&](const Thread &thread) {
                       return thread.state == state && thread.where == where;
                     });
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

void Launch::gridBarrier(const char *where) {
  threads[current].state = State::AtGridBarrier;
  threads[current].where = where;
  running->pause();
}

const int64_t *Launch::gather(const char *where, int64_t value) {
  Thread &self = threads[current];
  self.contributed = value;
  bool isAlone = grid.clusterSize == 1;
  if (arrive(State::AtGather, where, 0, kernel.threads, numAtGather) && isAlone)
    wake(0, kernel.threads);
  running->pause();
  return isAlone ? &self.contributed : &gathered[current * group.size()];
}

void Launch::passGather() {
  gathered.resize(kernel.threads * group.size());
  for (size_t slot = 0; slot < group.size(); ++slot)
    for (int32_t i = 0; i < kernel.threads; ++i)
      gathered[i * group.size() + slot] = group[slot].threads[i].contributed;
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

std::string Launch::describeDivergence(State state) {
  switch (state) {
  case State::AtShuffle:
    return "waits at a divergent shuffle: ";
  case State::AtGather:
    return "waits at a divergent cluster gather: ";
  case State::AtGridBarrier:
    return "waits at a divergent grid barrier: ";
  default:
    return "waits at a divergent barrier: ";
  }
}

std::string Launch::describeAbsence(const Thread &thread) {
  if (thread.state == State::Finished)
    return " has exited";
  return std::string(" waits elsewhere (") + thread.where + ")";
}

std::optional<Fault> Launch::findDivergence() const {
  // A stuck shuffle also keeps its lanes from a barrier, so it is the cause.
  for (State state : {State::AtShuffle, State::AtBarrier, State::AtGather,
                      State::AtGridBarrier}) {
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
    bool awaitsBlocks =
        state == State::AtGather || state == State::AtGridBarrier;
    if (awaitsBlocks && other == kernel.threads)
      continue;
    std::string what =
        describeDivergence(state) + "thread " + std::to_string(other);
    what += other == kernel.threads ? " does not exist"
                                    : describeAbsence(threads[other]);
    return Fault{stuck->where, index, what};
  }
  return std::nullopt;
}

Status Launch::report(const Fault &fault) const {
  std::string thread = fault.thread == Fault::unknownThread
                           ? "a thread"
                           : "thread " + std::to_string(fault.thread);
  return fail(TILEFLOW_SIMULATION_FAILED,
              std::string(fault.where) + ": in kernel " + kernel.name + ", " +
                  thread + " of block " + std::to_string(block) + " " +
                  fault.what);
}
