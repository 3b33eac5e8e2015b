//===- Libraries.cpp - The entry points of linear algebra -----------------===//

#include "Libraries/Gemm.h"

using namespace tileflow::runtime;

template <typename Body>
static Status withBackend(TileFlowCall *call, Body body) {
  return guarded([&] {
    void *stream = nullptr;
    int32_t device = 0;
    if (Status status = call->prepareLibraryCall(&stream, &device))
      return status;
    HostBackend host(*call);
    CUDABackend gpu(*call);
    return body(device < 0 ? static_cast<Backend &>(host) : gpu);
  });
}

namespace {
/// An array of rank 2, as it lies in a run of slots.
struct Rows {
  explicit Rows(const int64_t *slots)
      : data(reinterpret_cast<void *>(slots[0])), count(slots[1]),
        length(slots[2]) {}

  void *data;
  int64_t count, length;
};
} // namespace

static Status checkShapes(const Rows &matrix, const Rows &sides) {
  if (matrix.count != matrix.length || sides.length != matrix.length)
    return fail(TILEFLOW_CHECK_FAILED,
                "the shapes in a factorisation do not fit together");
  if (matrix.count > INT32_MAX || sides.count > INT32_MAX)
    return fail(TILEFLOW_DEVICE_FAILED,
                "a factorisation takes at most 2147483647 rows or columns");
  return TILEFLOW_OK;
}

static Status offer(TileFlowCall *call, const TileFlowGemm &gemm,
                    bool isSymmetric, int64_t &done) {
  return withBackend(call, [&](Backend &backend) {
    bool isDone = false;
    Status status = multiply(backend, gemm, isSymmetric, isDone);
    done = isDone;
    return status;
  });
}

int32_t tileflow_gemm(TileFlowCall *call, const TileFlowGemm *gemm,
                      int64_t *done) {
  return offer(call, *gemm, /*isSymmetric=*/false, *done);
}

int32_t tileflow_symmetric_gemm(TileFlowCall *call, const TileFlowGemm *gemm,
                                int64_t *done) {
  return offer(call, *gemm, /*isSymmetric=*/true, *done);
}

int32_t tileflow_cholesky(TileFlowCall *call, int64_t element,
                          const int64_t *matrix, int32_t *status) {
  return withBackend(call, [&](Backend &backend) {
    Rows a(matrix);
    if (Status failure = checkShapes(a, a))
      return failure;
    return backend.cholesky(static_cast<TileFlowElement>(element),
                            int32_t(a.count), a.data, status);
  });
}

int32_t tileflow_solve(TileFlowCall *call, int64_t element,
                       const int64_t *matrix, const int64_t *sides,
                       int32_t *status) {
  return withBackend(call, [&](Backend &backend) {
    Rows a(matrix), b(sides);
    if (Status failure = checkShapes(a, b))
      return failure;
    return backend.solve(static_cast<TileFlowElement>(element),
                         int32_t(a.count), int32_t(b.count), a.data, b.data,
                         status);
  });
}
