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
} TileFlowStatus;

/// The state of one call of a program: target, device, stream and workspace.
typedef struct TileFlowCall TileFlowCall;

/// A compiled program. `arguments` is a run of 8-byte slots. An array takes the
/// address of its element [0, ..., 0], its sizes, then its strides in elements.
/// A scalar lies in the low bytes of one slot. The program returns as soon as a
/// runtime function fails, with that status and without releasing workspace.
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
// Called by compiled programs
//===----------------------------------------------------------------------===//

/// Runs a one-dimensional grid after all earlier work of the call. No blocks is
/// no launch.
TILEFLOW_API int32_t tileflow_launch(TileFlowCall *call, TileFlowKernel *kernel,
                                     int64_t blocks, const int64_t *parameters,
                                     int64_t numParameters);

/// Takes 256-byte-aligned workspace. `bytes` may be 0, and is negative if the
/// size overflowed.
TILEFLOW_API int32_t tileflow_allocate(TileFlowCall *call, int64_t bytes,
                                       void **address);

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

/// The block's shared memory, 16-byte aligned.
TILEFLOW_API void *tileflow_sim_shared(void);

/// Precedes each memory instruction, masked off (`active` 0) or not. `inBounds`
/// is 0 if a subscript lies outside its dimension. After a fault the thread is
/// abandoned, so the access does not happen.
TILEFLOW_API void tileflow_sim_access(const TileFlowAccess *access,
                                      const void *address, int32_t active,
                                      int32_t inBounds);

/// Waits for all threads of the block. Each barrier has its own `where`.
TILEFLOW_API void tileflow_sim_barrier(const char *where);

/// Waits for all 32 lanes of the warp, and gives the `value` of the lane whose
/// index is this one's xor `mask`. It orders no memory.
TILEFLOW_API int32_t tileflow_sim_shuffle(const char *where, int32_t value,
                                          int32_t mask);

#ifdef __cplusplus
}
#endif

#endif // TILEFLOW_RUNTIME_RUNTIME_H
