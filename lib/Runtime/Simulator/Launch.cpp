//===- Launch.cpp - Running the threads of a kernel -----------------------===//

#include "Simulator/Launch.h"

#include <algorithm>
#include <deque>
#include <numeric>

using namespace tileflow::runtime;
using namespace tileflow::runtime::sim;

Launch::Launch(const TileFlowKernel &kernel, int64_t blocks, bool isResident,
               const int64_t *parameters, std::minstd_rand &random,
               TileFlowTraffic &traffic)
    : kernel(kernel), blocks(blocks), isResident(isResident),
      parameters(parameters), random(random),
      memory(kernel, isResident ? blocks : 1, traffic),
      numAtShuffle(kernel.threads / warpSize + 1) {
  // Fibers then never allocate, except to check an access.
  ready.reserve(kernel.threads);
  idleFibers.reserve(kernel.threads * (isResident ? blocks : 1));
}

Status Launch::runInSequence() {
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
      beginBlock(0);
      if (Status status = runBlock())
        return status;
      if (threads[0].state == State::AtGridBarrier)
        return report(
            {threads[0].where, 0,
             "waits at a grid barrier, but the launch is not resident"});
    }
  }
  return TILEFLOW_OK;
}

Status Launch::runTogether() {
  std::vector<std::vector<Thread>> parked(blocks);
  std::vector<int64_t> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  while (true) {
    std::shuffle(order.begin(), order.end(), random);
    for (int64_t index : order) {
      block = index;
      threads.swap(parked[block]);
      if (threads.empty()) {
        beginBlock(block);
      } else {
        memory.resumeBlock(block);
        wake(0, kernel.threads);
      }
      if (Status status = runBlock())
        return status;
      threads.swap(parked[block]);
    }

    // The threads of a block agree, so the first speaks for them.
    auto waiting = std::find_if(parked.begin(), parked.end(), [](auto &all) {
      return all[0].state == State::AtGridBarrier;
    });
    if (waiting == parked.end())
      return TILEFLOW_OK;
    block = waiting - parked.begin();
    const char *where = waiting->front().where;
    for (int64_t other = 0; other < blocks; ++other) {
      const Thread &thread = parked[other][0];
      if (thread.state != State::AtGridBarrier || thread.where != where)
        return report({where, 0,
                       "waits at a divergent grid barrier: block " +
                           std::to_string(other) + describeAbsence(thread)});
    }
    memory.passGridBarrier();
  }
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
  memory.leaveBlock();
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

std::string Launch::describeAbsence(const Thread &thread) {
  if (thread.state == State::Finished)
    return " has exited";
  return std::string(" waits elsewhere (") + thread.where + ")";
}

std::optional<Fault> Launch::findDivergence() const {
  // A stuck shuffle also keeps its lanes from a barrier, so it is the cause.
  for (State state :
       {State::AtShuffle, State::AtBarrier, State::AtGridBarrier}) {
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
    bool isGrid = state == State::AtGridBarrier;
    if (isGrid && other == kernel.threads)
      continue;
    std::string what = "waits at a divergent ";
    what += isGrid ? "grid " : "";
    what += isShuffle ? "shuffle" : "barrier";
    what += ": thread " + std::to_string(other);
    what += other == kernel.threads ? " does not exist"
                                    : describeAbsence(threads[other]);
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
