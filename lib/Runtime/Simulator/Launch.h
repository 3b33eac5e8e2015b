//===- Launch.h - Running the threads of a kernel ---------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_SIMULATOR_LAUNCH_H
#define TILEFLOW_LIB_RUNTIME_SIMULATOR_LAUNCH_H

#include "Grid.h"
#include "Simulator/Fiber.h"
#include "Simulator/Memory.h"
#include "Status.h"

#include <random>

namespace tileflow::runtime::sim {

/// Runs the blocks of a launch one at a time, and the threads of a block each
/// until it waits. A fiber runs thread after thread, and only a thread that
/// waits keeps one to itself. The blocks of a group, which is a cluster or a
/// whole resident grid, take turns from one gather or grid barrier to the next.
/// They share the fibers of one block, whose stacks are copied between turns.
class Launch {
public:
  Launch(const TileFlowKernel &kernel, const Grid &grid, bool isResident,
         const int64_t *parameters, std::minstd_rand &random,
         TileFlowTraffic &traffic);

  Status run();

  /// The rest is for simulated threads; see Runtime.h.
  int64_t getBlock() const { return block; }
  int64_t getBlocks() const { return grid.blocks; }
  int64_t getClusterSize() const { return grid.clusterSize; }
  int32_t getThread() const { return current; }
  void *getShared() { return memory.getShared(); }
  void access(const TileFlowAccess &access, const void *address, bool active,
              bool inBounds);
  void barrier(const char *where);
  void gridBarrier(const char *where);
  const int64_t *gather(const char *where, int64_t value);
  int32_t shuffle(const char *where, int32_t value, int32_t mask);

private:
  enum class State : uint8_t {
    Runnable,
    AtBarrier,
    AtGridBarrier,
    AtGather,
    AtShuffle,
    Finished
  };

  struct Thread {
    State state = State::Runnable;
    Fiber *fiber = nullptr;
    /// The barrier, gather or shuffle that it waits at.
    const char *where = nullptr;
    /// What it has passed to a gather.
    int64_t contributed = 0;
    int32_t offered = 0, mask = 0, received = 0;
  };

  /// A block of the group, between its turns.
  struct ParkedBlock {
    /// Empty before the first turn.
    std::vector<Thread> threads;
    std::vector<char> stacks;
  };

  /// Runs the group that begins with block `first` to its end.
  Status runGroup(int64_t first);
  Status takeTurn(int64_t slot);
  /// Ends the gather at which the whole group waits.
  void passGather();
  void beginBlock(int64_t slot);
  void resumeBlock(int64_t slot);
  /// Runs the block until it has finished or waits for other blocks.
  Status runBlock();
  /// The body of a fiber.
  void runNewThreads();
  Fiber &takeFiber();

  /// Marks the current thread as waiting. Gives whether it is the last of
  /// [begin, end), whose arrivals `count` counts, and all wait at one place.
  bool arrive(State state, const char *where, int32_t begin, int32_t end,
              int32_t &count);
  void wake(int32_t begin, int32_t end);

  Status report(const Fault &fault) const;
  /// Continues "thread 3 of block 7 ...", up to who is absent.
  static std::string describeDivergence(State state);
  /// Explains why no thread can run, if some have not finished, unless all wait
  /// at one gather or grid barrier.
  std::optional<Fault> findDivergence() const;
  /// Continues "thread 3 ..." or "block 3 ...", of one that is not with the
  /// rest.
  static std::string describeAbsence(const Thread &thread);

  const TileFlowKernel &kernel;
  Grid grid;
  bool isResident;
  const int64_t *parameters;
  std::minstd_rand &random;
  std::vector<ParkedBlock> group;
  /// The slots of `group`, in the order of their turns.
  std::vector<int64_t> turns;
  /// The last gather's values: for each thread index, one for each block.
  std::vector<int64_t> gathered;
  Memory memory;

  int64_t block = 0;
  int32_t current = 0;
  std::vector<Thread> threads;
  /// Threads yet to start, and threads that may go on; both run from the back.
  std::vector<int32_t> unstarted, ready;
  int32_t numAtBarrier = 0, numAtGather = 0;
  std::vector<int32_t> numAtShuffle;

  Fiber *running = nullptr;
  std::vector<Fiber *> idleFibers;
  size_t numFibers = 0;

  bool abandoned = false;
  /// Not OK if the simulator itself ran out of memory.
  Status failure = TILEFLOW_OK;
};

} // namespace tileflow::runtime::sim

#endif // TILEFLOW_LIB_RUNTIME_SIMULATOR_LAUNCH_H
