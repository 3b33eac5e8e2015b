//===- Exchanges.cpp - The entry points of halo exchanges -----------------===//

#include "TileFlow/Runtime/Exchanges.h"

#include "Call.h"

using namespace tileflow::runtime;

/// Issues the deferred launches, then lets `invoke` call the handler.
template <typename Invoke>
static Status withHandler(TileFlowCall *call, const TileFlowHandler *handler,
                          Invoke invoke) {
  return guarded([&]() -> Status {
    if (!handler || !handler->start || !handler->wait || !handler->compare)
      return fail(TILEFLOW_EXCHANGE_FAILED,
                  "a halo handler, or one of its functions, is null");
    bool isCaptured = false;
    if (Status status = call->findCapture(isCaptured))
      return status;
    if (isCaptured)
      return fail(TILEFLOW_EXCHANGE_FAILED,
                  "the program cannot be captured in a CUDA graph, because the "
                  "host has to exchange halos");
    void *stream = nullptr;
    int32_t device = 0;
    if (Status status = call->prepareLibraryCall(&stream, &device))
      return status;
    if (const char *message = invoke(device, stream))
      return fail(TILEFLOW_EXCHANGE_FAILED,
                  std::string("a halo handler failed: ") + message);
    return TILEFLOW_OK;
  });
}

int32_t tileflow_exchange_start(TileFlowCall *call,
                                const TileFlowHandler *handler,
                                const TileFlowArray *arrays, int64_t count,
                                int64_t *handle) {
  return withHandler(call, handler, [&](int32_t device, void *stream) {
    return handler->start(handler->context, arrays, count, device, stream,
                          handle);
  });
}

int32_t tileflow_exchange_wait(TileFlowCall *call,
                               const TileFlowHandler *handler, int64_t handle) {
  return withHandler(call, handler, [&](int32_t device, void *stream) {
    return handler->wait(handler->context, handle, device, stream);
  });
}

int32_t tileflow_exchange_compare(TileFlowCall *call,
                                  const TileFlowHandler *handler,
                                  const char *plan) {
  return withHandler(call, handler, [&](int32_t, void *) {
    return handler->compare(handler->context, plan);
  });
}
