//===- kernels.c - Programs written by hand against the runtime -----------===//
//
// The compiler never emits most of the mistakes that the simulator must find.
// Each program takes the address of an int32_t array, and a number of blocks;
// one with clusters also their size, and the bytes of dynamic shared memory.
//
//===----------------------------------------------------------------------===//

#include "TileFlow/Runtime/Runtime.h"

#include <pthread.h>

#define THREAD tileflow_sim_thread()
#define BLOCK tileflow_sim_block()
#define SHARED ((int32_t *)tileflow_sim_shared())
#define DYNAMIC (SHARED + 64)
#define GLOBAL ((int32_t *)parameters[0])
#define OWN GLOBAL[BLOCK * 64 + THREAD]

/// Announces an access, which messages call by its text, and is the element.
#define ACCESS(kind, element, alignment, active, inBounds)                     \
  (*({                                                                         \
    static const TileFlowAccess access = {#element, kind, 4, alignment};       \
    int32_t *address = &(element);                                             \
    tileflow_sim_access(&access, address, active, inBounds);                   \
    address;                                                                   \
  }))
#define LOAD(element) ACCESS(TILEFLOW_LOAD, element, 4, 1, 1)
#define STORE(element) ACCESS(TILEFLOW_STORE, element, 4, 1, 1)
#define SCATTER(element) ACCESS(TILEFLOW_SCATTER, element, 4, 1, 1)
#define ATOMIC(element) ACCESS(TILEFLOW_ATOMIC, element, 4, 1, 1)

#define PROGRAM(name, launch, ...)                                             \
  static void name##Kernel(__VA_ARGS__);                                       \
  int32_t name(TileFlowCall *call, const int64_t *arguments) {                 \
    static TileFlowKernel kernel = {#name, name##Kernel, 64, 256, 0};          \
    return launch(call, &kernel, arguments[1], arguments, 1);                  \
  }                                                                            \
  static void name##Kernel(__VA_ARGS__)
#define SIM(name) PROGRAM(name, tileflow_launch, const int64_t *parameters)
#define RESIDENT(name)                                                         \
  PROGRAM(name, tileflow_launch_resident, const int64_t *parameters)
#define CLUSTERS(name, threads)                                                \
  static void name##Kernel(const int64_t *parameters);                         \
  int32_t name(TileFlowCall *call, const int64_t *arguments) {                 \
    static TileFlowKernel kernel = {#name, name##Kernel, threads, 250, 0};     \
    return tileflow_launch_clusters(call, &kernel, arguments[1], arguments[2], \
                                    arguments[3], arguments, 4);               \
  }                                                                            \
  static void name##Kernel(const int64_t *parameters)
#define CPU(name)                                                              \
  PROGRAM(name, tileflow_launch, const int64_t *parameters, int64_t begin,     \
          int64_t end)

SIM(reverse) {
  STORE(SHARED[THREAD]) = LOAD(OWN);
  tileflow_sim_barrier("filled");
  STORE(OWN) = LOAD(SHARED[63 - THREAD]);
}

SIM(rotate) {
  int32_t value = LOAD(GLOBAL[BLOCK * 64 + (THREAD + 1) % 64]);
  tileflow_sim_barrier("loaded");
  STORE(OWN) = value;
}

SIM(warpSums) {
  int32_t sum = LOAD(OWN);
  for (int32_t mask = 1; mask < 32; mask *= 2)
    sum += tileflow_sim_shuffle("sum", sum, mask);
  STORE(OWN) = sum;
}

SIM(takeTickets) {
  int32_t ticket = ATOMIC(GLOBAL[0])++;
  SCATTER(GLOBAL[1]) = 1;
  STORE(GLOBAL[2 + BLOCK * 64 + THREAD]) = ticket;
}

SIM(strided) {
  int32_t value = LOAD(GLOBAL[64 + THREAD * 8]);
  ACCESS(TILEFLOW_STORE, OWN, 4, THREAD < 16, THREAD < 16) = value;
}

SIM(outOfBounds) { ACCESS(TILEFLOW_STORE, OWN, 4, 1, &OWN != &GLOBAL[70]) = 0; }

SIM(misaligned) { ACCESS(TILEFLOW_STORE, OWN, 8, 1, 1) = 0; }

SIM(unwritten) { STORE(OWN) = LOAD(SHARED[THREAD]); }

SIM(missingBarrier) {
  STORE(SHARED[THREAD]) = 1;
  STORE(OWN) = LOAD(SHARED[63 - THREAD]);
}

SIM(overwrittenBroadcast) {
  int32_t value = LOAD(GLOBAL[BLOCK]);
  if (THREAD == 9)
    STORE(GLOBAL[BLOCK]) = value;
}

SIM(blocksMeet) {
  if (THREAD == 0)
    STORE(GLOBAL[0]) = 1;
}

SIM(blocksMeetAcrossBarrier) {
  for (int step = 0; step < 2; ++step) {
    if (THREAD == 0)
      STORE(GLOBAL[step ? BLOCK + 1 : 0]) = 1;
    tileflow_sim_barrier("step");
  }
}

SIM(loadMeetsAtomic) { ATOMIC(GLOBAL[0]) += LOAD(GLOBAL[0]); }

SIM(earlyExit) {
  if (THREAD != 5)
    tileflow_sim_barrier("skipped");
}

SIM(twoBarriers) { tileflow_sim_barrier(THREAD < 32 ? "first" : "second"); }

SIM(partialShuffle) {
  if (THREAD != 40)
    tileflow_sim_shuffle("partial", 0, 1);
}

/// Rotates the grid's elements by 1000 places, through shared memory.
RESIDENT(rotateGrid) {
  int64_t size = tileflow_sim_blocks() * 64;
  for (int step = 0; step < 1000 && !parameters[1]; ++step) {
    STORE(SHARED[63 - THREAD]) = LOAD(GLOBAL[(BLOCK * 64 + THREAD + 1) % size]);
    tileflow_sim_grid_barrier("loaded");
    int32_t value = LOAD(SHARED[THREAD]);
    tileflow_sim_barrier("read");
    STORE(SHARED[THREAD]) = tileflow_sim_shuffle("swap", value, 1);
    tileflow_sim_barrier("swapped");
    STORE(OWN) = LOAD(SHARED[(63 - THREAD) ^ 1]);
    tileflow_sim_grid_barrier("stored");
  }
}

RESIDENT(missingGridBarrier) {
  tileflow_sim_grid_barrier("start");
  STORE(OWN) = 1;
  tileflow_sim_barrier("too narrow");
  (void)LOAD(GLOBAL[THREAD]);
}

RESIDENT(sharedOfAnotherBlock) {
  if (BLOCK == 0)
    STORE(SHARED[THREAD]) = 1;
  tileflow_sim_grid_barrier("filled");
  STORE(OWN) = LOAD(SHARED[THREAD]);
}

RESIDENT(blockExits) {
  for (int step = 0; step <= BLOCK; ++step)
    tileflow_sim_grid_barrier("step");
}

RESIDENT(twoGridBarriers) {
  tileflow_sim_grid_barrier(BLOCK ? "second" : "first");
}

RESIDENT(threadExits) {
  if (THREAD != 5)
    tileflow_sim_grid_barrier("skipped");
}

RESIDENT(mixedBarriers) {
  (THREAD < 32 ? tileflow_sim_barrier : tileflow_sim_grid_barrier)("either");
}

SIM(notResident) { tileflow_sim_grid_barrier("grid"); }

/// Replaces each element by a hash of its column of the cluster, three times.
/// Meanwhile the other threads' values wait at the end of shared memory.
CLUSTERS(hashColumns, 1024) {
  int32_t *own = &GLOBAL[BLOCK * 1024 + THREAD];
  int32_t *last = DYNAMIC + parameters[3] / 4 - 1;
  for (int step = 0; step < 3; ++step) {
    STORE(last[-THREAD]) = LOAD(*own);
    tileflow_sim_barrier("filled");
    const int64_t *values =
        tileflow_sim_cluster_gather("column", (int64_t)LOAD(*own) << 32);
    int64_t hash = LOAD(last[THREAD - 1023]);
    tileflow_sim_barrier("read");
    for (int64_t rank = 0; rank < tileflow_sim_cluster_size(); ++rank)
      hash = (hash * 3 + (values[rank] >> 32)) % 65521;
    STORE(*own) = (int32_t)hash;
  }
}

/// Reads each word without saying so, and leaves it written for the next block.
CLUSTERS(peek, 64) {
  STORE(OWN) = DYNAMIC[THREAD];
  STORE(DYNAMIC[THREAD]) = 0;
}

RESIDENT(gatherAlone) {
  const int64_t *values = tileflow_sim_cluster_gather("alone", LOAD(OWN) + 1);
  tileflow_sim_grid_barrier("others");
  STORE(OWN) = (int32_t)values[tileflow_sim_cluster_size() - 1];
}

CLUSTERS(justPastDynamic, 64) { STORE(DYNAMIC[THREAD + 2]) = 0; }

CLUSTERS(farPastDynamic, 64) { STORE(DYNAMIC[THREAD + 50000]) = 0; }

CLUSTERS(dynamicOfAnotherBlock, 64) {
  if (BLOCK == 0)
    STORE(DYNAMIC[THREAD]) = 1;
  tileflow_sim_cluster_gather("filled", 0);
  STORE(OWN) = LOAD(DYNAMIC[THREAD]);
}

CLUSTERS(sharedAcrossGather, 64) {
  STORE(DYNAMIC[THREAD]) = 1;
  tileflow_sim_cluster_gather("no barrier", 0);
  STORE(OWN) = LOAD(DYNAMIC[63 - THREAD]);
}

CLUSTERS(globalAcrossGather, 64) {
  STORE(OWN) = 1;
  tileflow_sim_cluster_gather("no barrier", 0);
  (void)LOAD(GLOBAL[BLOCK * 64 + 63 - THREAD]);
}

CLUSTERS(blocksMeetBeforeGather, 64) {
  STORE(GLOBAL[THREAD]) = 1;
  tileflow_sim_cluster_gather("late", 0);
}

CLUSTERS(blocksMeetAcrossGather, 64) {
  if (BLOCK == 0)
    STORE(OWN) = 1;
  tileflow_sim_cluster_gather("no barrier", 0);
  if (BLOCK == 1)
    (void)LOAD(GLOBAL[THREAD]);
}

CLUSTERS(blockSkipsGather, 64) {
  if (BLOCK == 1)
    tileflow_sim_cluster_gather("skipped", 0);
}

CLUSTERS(threadSkipsGather, 64) {
  if (THREAD != 5)
    tileflow_sim_cluster_gather("skipped", 0);
}

CLUSTERS(twoGathers, 64) {
  tileflow_sim_cluster_gather(BLOCK ? "second" : "first", 0);
}

int32_t countClusters(TileFlowCall *call, const int64_t *arguments) {
  return tileflow_count_clusters(call, arguments[1], (int64_t *)arguments[0]);
}

CPU(count) {
  for (int64_t block = begin; block < end; ++block)
    ++GLOBAL[block];
}

/// Long blocks that record who ran them.
CPU(identify) {
  for (int64_t block = begin; block < end; ++block) {
    for (volatile int i = 0; i < 1000000; ++i)
      continue;
    GLOBAL[block] = (int32_t)(pthread_self() >> 12);
  }
}

/// Records the low half of the address, and the first word, of each transient.
int32_t transientInLoop(TileFlowCall *call, const int64_t *arguments) {
  int32_t *record = (int32_t *)arguments[0];
  for (int step = 0; step < 4; ++step) {
    int32_t *memory;
    int32_t status = tileflow_allocate(call, arguments[1], (void **)&memory);
    if (status)
      return status;
    *record++ = (int32_t)(intptr_t)memory;
    *record++ = *memory;
    *memory = 0;
    tileflow_release(call, memory);
  }
  return TILEFLOW_OK;
}
