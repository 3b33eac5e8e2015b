//===- Runtime.h - The C ABI of the runtime ---------------------*- C++ -*-===//
//
// The runtime links no LLVM, opens the CUDA driver when first needed, and never
// aborts. A function that returns int32_t gives a TileFlowStatus, and leaves
// the message of a failure for tileflow_last_error.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_RUNTIME_RUNTIME_H
#define TILEFLOW_RUNTIME_RUNTIME_H

#include <stdint.h>

/// Grows when the interface is added to. A runtime serves code that was built
/// for its version or an earlier one.
#define TILEFLOW_RUNTIME_VERSION 1

#define TILEFLOW_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TileFlowStatus {
  TILEFLOW_OK = 0,
  /// One of the program's checks failed, such as an index out of range.
  TILEFLOW_CHECK_FAILED = 1,
  /// No GPU, no memory, or an error from the driver.
  TILEFLOW_DEVICE_FAILED = 2,
  /// The simulator found a fault in a kernel.
  TILEFLOW_SIMULATION_FAILED = 3,
  /// A halo handler failed, or could not be called.
  TILEFLOW_EXCHANGE_FAILED = 4,
  /// From here to 9 nothing has run. An array has the wrong shape,
  /// or overlaps another.
  TILEFLOW_WRONG_ARGUMENT = 5,
  TILEFLOW_WRONG_LAYOUT = 6,
  TILEFLOW_WRONG_CHIP = 7,
  /// The caller was built for another version of an exported library.
  TILEFLOW_WRONG_ABI = 8,
  TILEFLOW_WORKSPACE_TOO_SMALL = 9,
  /// The caller's `poll` has ended the call, which may have written anything.
  TILEFLOW_INTERRUPTED = 10,
} TileFlowStatus;

/// The state of one call of a program: target, device, stream and workspace.
typedef struct TileFlowCall TileFlowCall;

/// A compiled program. `arguments` is a run of 8-byte slots. An array takes the
/// address of its element [0, ..., 0], its sizes, then its strides in elements.
/// A scalar lies in the low bytes of one slot, and a complex one takes a slot
/// for each part. The program returns as soon as a runtime function fails, with
/// that status and without releasing workspace.
typedef int32_t (*TileFlowProgram)(TileFlowCall *call,
                                   const int64_t *arguments);

/// A kernel, as a writable global of the compiled program.
typedef struct TileFlowKernel {
  /// The kernel's symbol in its cubin, and its name in messages.
  const char *name;
  /// cuda: a cubin whose kernel takes one 8-byte value for each parameter.
  /// cpu: `void (const int64_t *parameters, int64_t begin, int64_t end)`,
  ///      which runs the blocks in [begin, end).
  /// sim: `void (const int64_t *parameters)`, which runs one thread.
  const void *code;
  int32_t threads;
  /// Static shared memory of a block; on cuda the cubin declares it.
  int32_t sharedBytes;
  /// Null at first; the runtime keeps what it likes here.
  void *state;
} TileFlowKernel;

//===----------------------------------------------------------------------===//
// Called by the host
//===----------------------------------------------------------------------===//

typedef enum TileFlowTarget {
  TILEFLOW_CUDA = 0,
  TILEFLOW_CPU = 1,
  TILEFLOW_SIM = 2,
} TileFlowTarget;

/// As a `device`: that of the thread's CUDA context, or without one the first.
enum { TILEFLOW_CURRENT_DEVICE = -1 };

/// Calls a program that was compiled for `target`. On cuda the work is queued
/// on `stream` of `device`, and a fault of earlier work that nobody has been
/// told of fails the call before it starts. Other targets ignore both, and
/// finish the work.
TILEFLOW_API int32_t tileflow_run(TileFlowProgram program, int32_t target,
                                  int32_t device, void *stream,
                                  const int64_t *arguments);

/// tileflow_run for languages that pay for each foreign argument: `slots` holds
/// the program, target, device and stream, then the program's arguments.
TILEFLOW_API int32_t tileflow_run_packed(const int64_t *slots);

/// Has tileflow_run_packed on the process's main thread call `poll` between the
/// iterations of a loop, about ten times a second. Any result but 0 ends the
/// call.
TILEFLOW_API void tileflow_set_poll(int32_t (*poll)(void));

/// tileflow_run_packed, but it waits for each launch and gives `report` its
/// time. No loop is replayed as a graph.
TILEFLOW_API int32_t tileflow_time_packed(const int64_t *slots,
                                          void (*report)(const char *kernel,
                                                         double seconds));

/// The TILEFLOW_RUNTIME_VERSION of the library that is loaded.
TILEFLOW_API int32_t tileflow_runtime_version(void);

/// The message of this thread's last failure, valid until its next.
TILEFLOW_API const char *tileflow_last_error(void);

/// Waits for a stream, and reports the faults of kernels on its device. Refuses
/// a stream that is being captured.
TILEFLOW_API int32_t tileflow_synchronize_stream(int32_t device, void *stream);

/// Waits for every device that has been used, and reports their faults.
TILEFLOW_API int32_t tileflow_synchronize(void);

/// The number of threads that share a launch on cpu.
TILEFLOW_API int32_t tileflow_cpu_threads(void);

typedef struct TileFlowDeviceInfo {
  char name[128];
  int32_t ordinal;
  /// The compute capability.
  int32_t major, minor;
  /// 1000 * major + 10 * minor of the newest CUDA that the driver supports.
  int32_t driverVersion;
  int64_t memoryBytes;
  /// The workspace pool: what it holds, and how much of that is in use.
  int64_t reservedBytes, usedBytes;
} TileFlowDeviceInfo;

/// Fails, with the reason, if there is no GPU to use.
TILEFLOW_API int32_t tileflow_device_count(int32_t *count);
TILEFLOW_API int32_t tileflow_device_info(int32_t device,
                                          TileFlowDeviceInfo *info);
TILEFLOW_API int32_t tileflow_device_of(const void *address, int32_t *device);

/// Takes and returns memory of the workspace pool, in the order of `stream`.
TILEFLOW_API int32_t tileflow_device_allocate(int32_t device, void *stream,
                                              int64_t bytes, void **address);
TILEFLOW_API int32_t tileflow_device_free(int32_t device, void *stream,
                                          void *address);

/// Copies to or from the host in the order of `stream`, and waits for the copy.
/// Refuses a stream that is being captured.
TILEFLOW_API int32_t tileflow_device_copy(int32_t device, void *stream,
                                          void *to, const void *from,
                                          int64_t bytes);

/// How the kernels of this process have reached a GPU.
typedef struct TileFlowLaunchCounts {
  /// Kernels that were launched one by one.
  int64_t direct;
  /// Graphs that were instantiated, and launches of graphs, the first included.
  int64_t instantiated, replayed;
} TileFlowLaunchCounts;

TILEFLOW_API void tileflow_launch_counts(TileFlowLaunchCounts *counts);

/// Global memory traffic in one direction. A request is one instruction of one
/// warp with an active lane, and moves each 32-byte sector that it touches.
typedef struct TileFlowTransfers {
  int64_t requests;
  int64_t sectors;
  /// What the lanes asked for.
  int64_t bytes;
} TileFlowTransfers;

/// The sum over the launches of one kernel. Atomics count as stores.
typedef struct TileFlowTraffic {
  const char *kernel;
  int64_t launches;
  TileFlowTransfers loads, stores;
} TileFlowTraffic;

/// Gives the number of kernels that this thread's last call on sim launched,
/// and their traffic, which is valid until its next.
TILEFLOW_API int64_t tileflow_sim_traffic(const TileFlowTraffic **traffic);

//===----------------------------------------------------------------------===//
// Called by compiled programs
//===----------------------------------------------------------------------===//

/// Runs a one-dimensional grid after all earlier work of the call. No blocks is
/// no launch.
TILEFLOW_API int32_t tileflow_launch(TileFlowCall *call, TileFlowKernel *kernel,
                                     int64_t blocks, const int64_t *parameters,
                                     int64_t numParameters);

/// Like tileflow_launch, but all blocks run at once and may wait for each
/// other. `blocks` is lowered to one for each multiprocessor on cuda, and to 3
/// on sim; cpu fails. The kernel takes one more parameter than is given: the
/// address of a zeroed, 128-byte-aligned int32_t that the launch has to itself.
/// It is null on sim, and if there is only one block.
TILEFLOW_API int32_t tileflow_launch_resident(TileFlowCall *call,
                                              TileFlowKernel *kernel,
                                              int64_t blocks,
                                              const int64_t *parameters,
                                              int64_t numParameters);

enum { TILEFLOW_MAX_CLUSTER_SIZE = 16, TILEFLOW_MAX_MULTIPROCESSORS = 256 };

/// Like tileflow_launch, but each run of `clusterSize` consecutive blocks is a
/// thread block cluster, and each block has dynamic shared memory; cpu fails.
/// `clusterSize` is from 1 to TILEFLOW_MAX_CLUSTER_SIZE and divides `blocks`.
/// Only size 1 works before sm_90. Static and dynamic shared memory together
/// may reach the device's opt-in limit, which is 227 KiB on sim.
TILEFLOW_API int32_t tileflow_launch_clusters(
    TileFlowCall *call, TileFlowKernel *kernel, int64_t blocks,
    int64_t clusterSize, int64_t dynamicSharedBytes, const int64_t *parameters,
    int64_t numParameters);

/// Gives how many clusters of `clusterSize` blocks run at once if each block
/// has a multiprocessor to itself. It is 0 for a size that the device cannot
/// launch so. At most TILEFLOW_MAX_MULTIPROCESSORS are counted. On sim it is 3
/// for size 1, and otherwise 2; cpu fails.
TILEFLOW_API int32_t tileflow_count_clusters(TileFlowCall *call,
                                             int64_t clusterSize,
                                             int64_t *count);

/// Ends an iteration of a loop that launches kernels, which is when a call
/// polls. On cuda, from the first on, the call records its launches and issues
/// them in batches: here once there are enough, and before any other work on
/// the stream. A batch that repeats an earlier one in every bit of its
/// parameters is replayed as a CUDA graph. A launch that the driver refuses
/// fails whichever function issues it. Nothing is recorded if the stream is
/// being captured, or if the environment has TILEFLOW_GRAPHS=0. A program
/// marked `df.replay` also calls this on entry.
TILEFLOW_API int32_t tileflow_end_iteration(TileFlowCall *call);

/// Takes 256-byte-aligned workspace. `bytes` may be 0, and is negative if the
/// size overflowed.
TILEFLOW_API int32_t tileflow_allocate(TileFlowCall *call, int64_t bytes,
                                       void **address);

/// The same, in a slot of the caller's workspace if there is one.
TILEFLOW_API int32_t tileflow_allocate_slot(TileFlowCall *call, int64_t slot,
                                            int64_t bytes, void **address);

/// Returns workspace; work that was already launched may still use it.
TILEFLOW_API int32_t tileflow_release(TileFlowCall *call, void *address);

/// Waits for earlier work, then copies an array element to the host.
TILEFLOW_API int32_t tileflow_fetch(TileFlowCall *call, void *host,
                                    const void *element, int64_t bytes);

/// Gives a zeroed int32_t in which a kernel stores 1 to make the call fail with
/// `message`: on cuda at the next synchronisation, elsewhere as the kernel
/// ends.
TILEFLOW_API int32_t tileflow_fault_flag(TileFlowCall *call,
                                         const char *message, void **flag);

/// Records `message`, and returns TILEFLOW_CHECK_FAILED.
TILEFLOW_API int32_t tileflow_fail(TileFlowCall *call, const char *message);

//===----------------------------------------------------------------------===//
// Called by simulated threads
//===----------------------------------------------------------------------===//

typedef enum TileFlowAccessKind {
  /// A load from an array that the kernel never writes, which cannot race.
  TILEFLOW_LOAD_CONSTANT = 0,
  TILEFLOW_LOAD = 1,
  TILEFLOW_STORE = 2,
  /// A store that may meet other scatters on one element.
  TILEFLOW_SCATTER = 3,
  TILEFLOW_ATOMIC = 4,
} TileFlowAccessKind;

/// One memory instruction of a kernel, as a constant of the compiled program.
typedef struct TileFlowAccess {
  /// The source line and the array, for messages.
  const char *where;
  int32_t kind;
  int32_t bytes;
  /// The alignment in bytes that the instruction claims.
  int32_t alignment;
} TileFlowAccess;

TILEFLOW_API int64_t tileflow_sim_block(void);
TILEFLOW_API int64_t tileflow_sim_thread(void);

/// The number of blocks in the grid.
TILEFLOW_API int64_t tileflow_sim_blocks(void);

/// The number of blocks in a cluster: 1 unless the launch gives another.
TILEFLOW_API int64_t tileflow_sim_cluster_size(void);

/// The block's shared memory, 16-byte aligned. The dynamic part begins at the
/// kernel's `sharedBytes`, rounded up to a multiple of 16.
TILEFLOW_API void *tileflow_sim_shared(void);

/// Precedes each memory instruction, masked off (`active` 0) or not. `inBounds`
/// is 0 if a subscript lies outside its dimension. After a fault the thread is
/// abandoned, so the access does not happen.
TILEFLOW_API void tileflow_sim_access(const TileFlowAccess *access,
                                      const void *address, int32_t active,
                                      int32_t inBounds);

/// Waits for all threads of the block. Each barrier has its own `where`.
TILEFLOW_API void tileflow_sim_barrier(const char *where);

/// Waits for all threads of all blocks of a resident launch, and orders global
/// and shared memory. Each barrier has its own `where`.
TILEFLOW_API void tileflow_sim_grid_barrier(const char *where);

/// Waits for all threads of all blocks of the cluster, and gives the `value` of
/// the thread with this one's index in each block, in order. They are valid
/// until this thread's next gather. It orders no memory. Each gather has its
/// own `where`.
TILEFLOW_API const int64_t *tileflow_sim_cluster_gather(const char *where,
                                                        int64_t value);

/// Waits for all 32 lanes of the warp, and gives the `value` of the lane whose
/// index is this one's xor `mask`. It orders no memory.
TILEFLOW_API int32_t tileflow_sim_shuffle(const char *where, int32_t value,
                                          int32_t mask);

#ifdef __cplusplus
}
#endif

#endif // TILEFLOW_RUNTIME_RUNTIME_H
