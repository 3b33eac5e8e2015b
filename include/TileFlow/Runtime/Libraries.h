//===- Libraries.h - Linear algebra in the runtime's C ABI ------*- C++ -*-===//
//
// cuda calls cuBLAS and cuSOLVER; cpu and sim call BLAS and LAPACK. Each is
// opened when first needed. Statuses are as in Runtime.h.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_RUNTIME_LIBRARIES_H
#define TILEFLOW_RUNTIME_LIBRARIES_H

#include "TileFlow/Runtime/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Called by the host
//===----------------------------------------------------------------------===//

/// `library` is "blas", "lapack", "cublas" or "cusolver". Adds a place to look
/// before the system's: for the first two a file that holds or links the
/// library, and for the others a directory. An environment variable such as
/// TILEFLOW_BLAS names the one file to use instead.
TILEFLOW_API int32_t tileflow_library_suggest(const char *library,
                                              const char *place);

/// Opens a library, and gives the path of its file.
TILEFLOW_API int32_t tileflow_library_path(const char *library,
                                           const char **path);

//===----------------------------------------------------------------------===//
// Called by a program
//===----------------------------------------------------------------------===//

/// The workspace that cuBLAS is given, as NVIDIA recommends for Hopper and
/// later.
enum { TILEFLOW_LIBRARY_BYTES = 32 << 20 };

typedef enum TileFlowElement {
  TILEFLOW_FLOAT32 = 0,
  TILEFLOW_FLOAT64 = 1,
  TILEFLOW_COMPLEX64 = 2,
  TILEFLOW_COMPLEX128 = 3,
  TILEFLOW_FLOAT16 = 4,
  TILEFLOW_BFLOAT16 = 5,
} TileFlowElement;

/// The operands of a df.gemm. Every member takes 8 bytes.
typedef struct TileFlowGemm {
  /// The TileFlowElement of `left` and `right`.
  int64_t element;
  /// Real and imaginary parts.
  double alpha[2], beta[2];
  /// The number of dimensions in each group.
  int64_t batch, rows, columns, depth;
  /// Each is laid out as an array argument: address, sizes, strides.
  const int64_t *left, *right, *result;
} TileFlowGemm;

/// Sets `done` to 0, and changes nothing, unless the product suits the library.
TILEFLOW_API int32_t tileflow_gemm(TileFlowCall *call, const TileFlowGemm *gemm,
                                   int64_t *done);
/// The same for a df.gemm that is marked df.symmetric.
TILEFLOW_API int32_t tileflow_symmetric_gemm(TileFlowCall *call,
                                             const TileFlowGemm *gemm,
                                             int64_t *done);

/// df.cholesky and df.solve. The arrays are laid out as arguments, and dense.
/// `status` lies in the target's memory.
TILEFLOW_API int32_t tileflow_cholesky(TileFlowCall *call, int64_t element,
                                       const int64_t *matrix, int32_t *status);
TILEFLOW_API int32_t tileflow_solve(TileFlowCall *call, int64_t element,
                                    const int64_t *matrix, const int64_t *sides,
                                    int32_t *status);

#ifdef __cplusplus
}
#endif

#endif // TILEFLOW_RUNTIME_LIBRARIES_H
