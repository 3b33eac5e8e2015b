//===- Exchanges.h - Halo exchanges in the runtime's C ABI ------*- C++ -*-===//
//
// The runtime knows nothing of MPI. The caller of a program supplies handlers
// that do the communication. Statuses are as in Runtime.h.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_RUNTIME_EXCHANGES_H
#define TILEFLOW_RUNTIME_EXCHANGES_H

#include "TileFlow/Runtime/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Supplied by the host
//===----------------------------------------------------------------------===//

/// The codes are DLPack's.
typedef enum TileFlowKind {
  TILEFLOW_KIND_INT = 0,
  TILEFLOW_KIND_UINT = 1,
  TILEFLOW_KIND_FLOAT = 2,
  TILEFLOW_KIND_BFLOAT = 4,
  TILEFLOW_KIND_COMPLEX = 5,
  TILEFLOW_KIND_BOOL = 6,
} TileFlowKind;

/// An array whose halo lies along its first dimension. Every member takes 8
/// bytes.
typedef struct TileFlowArray {
  /// Of the element [0, ..., 0], in the target's memory.
  void *address;
  /// The TileFlowKind of an element, and the bits that it occupies.
  int64_t kind, bits;
  int64_t rank;
  /// Strides are in elements.
  const int64_t *sizes, *strides;
} TileFlowArray;

/// The slot of an argument marked `df.handler` holds the address of one. Each
/// function runs on the thread that called the program, and returns null or the
/// message of a failure. All earlier work has been queued on `stream` of
/// `device`, or on cpu and sim, where the device is -1, has finished.
///
/// If the program fails between a start and its wait, there is no wait, and the
/// handler must not touch the arrays again.
typedef struct TileFlowHandler {
  void *context;
  /// Begins an exchange, and sets `handle` to any value. The descriptions last
  /// until it returns, and the arrays until `wait` does.
  const char *(*start)(void *context, const TileFlowArray *arrays,
                       int64_t count, int32_t device, void *stream,
                       int64_t *handle);
  /// Returns once later work on the stream is sure to see the halos.
  const char *(*wait)(void *context, int64_t handle, int32_t device,
                      void *stream);
  /// Fails unless all ranks are given the same text. A program that declares
  /// halos calls it before its first exchange.
  const char *(*compare)(void *context, const char *plan);
} TileFlowHandler;

//===----------------------------------------------------------------------===//
// Called by a program
//===----------------------------------------------------------------------===//

/// df.exchange_start, df.exchange_wait and df.exchange_compare. They fail if
/// the stream is being captured, since a graph would not call the handler.
TILEFLOW_API int32_t tileflow_exchange_start(TileFlowCall *call,
                                             const TileFlowHandler *handler,
                                             const TileFlowArray *arrays,
                                             int64_t count, int64_t *handle);
TILEFLOW_API int32_t tileflow_exchange_wait(TileFlowCall *call,
                                            const TileFlowHandler *handler,
                                            int64_t handle);
TILEFLOW_API int32_t tileflow_exchange_compare(TileFlowCall *call,
                                               const TileFlowHandler *handler,
                                               const char *plan);

#ifdef __cplusplus
}
#endif

#endif // TILEFLOW_RUNTIME_EXCHANGES_H
