//===- HostBackend.cpp - BLAS and LAPACK ----------------------------------===//
//
// Fortran takes integers by address. On a little-endian machine a 64-bit
// integer below 2^31 therefore serves builds with 32-bit and 64-bit integers
// alike. The length of each string follows the other arguments.
//
//===----------------------------------------------------------------------===//

#include "Libraries/Backend.h"
#include "Libraries/Loader.h"

using namespace tileflow::runtime;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
using Integer = const int64_t &;

template <typename Function>
static Status find(LibraryName name, TileFlowElement element, const char *stem,
                   Function *&function) {
  const SharedLibrary *library = nullptr;
  if (Status status = SharedLibrary::open(name, library))
    return status;
  return library->find("sdcz"[element] + std::string(stem), function);
}

bool HostBackend::suits(const Gemm &gemm, double) const {
  return getSumType(gemm.element) == gemm.element &&
         double(gemm.m) * double(gemm.n) * double(gemm.k) >= 512;
}

static Status multiplyTriangle(const Gemm &gemm) {
  void (*syrk)(const char *, const char *, Integer, Integer, const void *,
               const void *, Integer, const void *, void *, Integer, size_t,
               size_t) = nullptr;
  if (Status status = find(LibraryName::Blas, gemm.element, "syrk", syrk))
    return status;
  Scale alpha(gemm.alpha, gemm.element), beta(gemm.beta, gemm.element);
  syrk(gemm.part == Gemm::Lower ? "L" : "U", gemm.a.transposed ? "T" : "N",
       gemm.n, gemm.k, alpha.get(), gemm.a.data, gemm.a.leading, beta.get(),
       gemm.c.data, gemm.c.leading, 1, 1);
  return TILEFLOW_OK;
}

Status HostBackend::multiply(const Gemm &gemm) {
  if (gemm.part != Gemm::Whole)
    return multiplyTriangle(gemm);
  void (*function)(const char *, const char *, Integer, Integer, Integer,
                   const void *, const void *, Integer, const void *, Integer,
                   const void *, void *, Integer, size_t, size_t) = nullptr;
  if (Status status = find(LibraryName::Blas, gemm.element, "gemm", function))
    return status;
  Scale alpha(gemm.alpha, gemm.element), beta(gemm.beta, gemm.element);
  for (int64_t i = 0; i < gemm.count; ++i) {
    auto at = [&](const Gemm::Matrix &matrix) {
      return matrix.data + i * matrix.stride * getBytes(gemm.element);
    };
    function(gemm.a.transposed ? "T" : "N", gemm.b.transposed ? "T" : "N",
             gemm.m, gemm.n, gemm.k, alpha.get(), at(gemm.a), gemm.a.leading,
             at(gemm.b), gemm.b.leading, beta.get(), at(gemm.c), gemm.c.leading,
             1, 1);
  }
  return TILEFLOW_OK;
}

Status HostBackend::cholesky(TileFlowElement element, int32_t n, void *matrix,
                             int32_t *status) {
  void (*potrf)(const char *, Integer, void *, Integer, int64_t *, size_t) =
      nullptr;
  if (Status failure = find(LibraryName::Lapack, element, "potrf", potrf))
    return failure;
  int64_t info = 0;
  if (n > 0)
    potrf("L", n, matrix, n, &info, 1);
  *status = static_cast<int32_t>(info);
  return TILEFLOW_OK;
}

Status HostBackend::solve(TileFlowElement element, int32_t n, int32_t numSides,
                          void *matrix, void *sides, int32_t *status) {
  void (*gesv)(Integer, Integer, void *, Integer, int64_t *, void *, Integer,
               int64_t *) = nullptr;
  if (Status failure = find(LibraryName::Lapack, element, "gesv", gesv))
    return failure;
  int64_t info = 0;
  void *pivots = nullptr;
  if (Status failure = call.allocate(8 * int64_t(n), &pivots))
    return failure;
  if (n > 0)
    gesv(n, numSides, matrix, n, static_cast<int64_t *>(pivots), sides, n,
         &info);
  call.release(pivots);
  *status = static_cast<int32_t>(info);
  return TILEFLOW_OK;
}
