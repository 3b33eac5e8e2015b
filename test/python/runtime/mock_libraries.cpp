//===- mock_libraries.cpp - cuBLAS and cuSOLVER without a GPU -------------===//
//
// Multiplies on the host, and prints every other call. It is built against
// NVIDIA's headers, which hold the runtime to the real signatures and
// constants.
//
//===----------------------------------------------------------------------===//

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <cstdio>

struct cublasContext {
  bool hasWorkspace;
};
struct cusolverDnContext {};

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  std::puts("cublasCreate");
  *handle = new cublasContext();
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t) {
  handle->hasWorkspace = false;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace,
                                  size_t bytes) {
  handle->hasWorkspace = workspace && bytes;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t opA, cublasOperation_t opB, int m,
    int n, int k, const void *alpha, const void *a, cudaDataType typeA, int lda,
    long long strideA, const void *b, cudaDataType typeB, int ldb,
    long long strideB, const void *beta, void *c, cudaDataType typeC, int ldc,
    long long strideC, int count, cublasComputeType_t compute,
    cublasGemmAlgo_t algorithm) {
  bool flipA = opA == CUBLAS_OP_T, flipB = opB == CUBLAS_OP_T;
  if (!handle->hasWorkspace || typeA != CUDA_R_32F || typeB != CUDA_R_32F ||
      typeC != CUDA_R_32F || compute != CUBLAS_COMPUTE_32F ||
      algorithm != CUBLAS_GEMM_DEFAULT || lda < (flipA ? k : m) ||
      ldb < (flipB ? n : k) || ldc < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  for (int h = 0; h < count; ++h)
    for (int i = 0; i < m; ++i)
      for (int j = 0; j < n; ++j) {
        const float *x = (const float *)a + h * strideA;
        const float *y = (const float *)b + h * strideB;
        float sum = 0, &z = ((float *)c)[h * strideC + i + j * ldc];
        for (int p = 0; p < k; ++p)
          sum += x[flipA ? p + i * lda : i + p * lda] *
                 y[flipB ? j + p * ldb : p + j * ldb];
        z = *(const float *)alpha * sum + *(const float *)beta * z;
      }
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t opA,
                            cublasOperation_t opB, int m, int n, int k,
                            const void *alpha, const void *a,
                            cudaDataType typeA, int lda, const void *b,
                            cudaDataType typeB, int ldb, const void *beta,
                            void *c, cudaDataType typeC, int ldc,
                            cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, opA, opB, m, n, k, alpha, a, typeA,
                                    lda, 0, b, typeB, ldb, 0, beta, c, typeC,
                                    ldc, 0, 1, compute, algorithm);
}

cublasStatus_t cublasSsyrk(cublasHandle_t, cublasFillMode_t fill,
                           cublasOperation_t op, int n, int k,
                           const float *alpha, const float *, int lda,
                           const float *beta, float *, int ldc) {
  std::printf("syrk %s %c %d %d %g %d %g %d\n",
              fill == CUBLAS_FILL_MODE_LOWER ? "lower" : "upper",
              op == CUBLAS_OP_N ? 'N' : 'T', n, k, *alpha, lda, *beta, ldc);
  return CUBLAS_STATUS_SUCCESS;
}

static constexpr cusolverStatus_t ok = CUSOLVER_STATUS_SUCCESS;
static constexpr int workspaceSize = 77;

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle) {
  std::puts("cusolverDnCreate");
  *handle = new cusolverDnContext();
  return ok;
}
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t, cudaStream_t) {
  return ok;
}
cusolverStatus_t cusolverDnDpotrf_bufferSize(cusolverDnHandle_t,
                                             cublasFillMode_t, int, double *,
                                             int, int *size) {
  *size = workspaceSize;
  return ok;
}
cusolverStatus_t cusolverDnDpotrf(cusolverDnHandle_t, cublasFillMode_t fill,
                                  int n, double *a, int lda, double *workspace,
                                  int size, int *status) {
  std::printf("potrf %s %d %d %d\n",
              fill == CUBLAS_FILL_MODE_LOWER ? "lower" : "upper", n, lda, size);
  *status = a[n * lda - 1] = workspace[size - 1] = 0;
  return ok;
}
cusolverStatus_t cusolverDnDgetrf_bufferSize(cusolverDnHandle_t, int, int,
                                             double *, int, int *size) {
  *size = workspaceSize;
  return ok;
}
cusolverStatus_t cusolverDnDgetrf(cusolverDnHandle_t, int m, int n, double *a,
                                  int lda, double *workspace, int *pivots,
                                  int *status) {
  std::printf("getrf %d %d %d\n", m, n, lda);
  *status = a[n * lda - 1] = workspace[workspaceSize - 1] = 0;
  pivots[n - 1] = n;
  return ok;
}
cusolverStatus_t cusolverDnDgetrs(cusolverDnHandle_t, cublasOperation_t op,
                                  int n, int count, const double *, int lda,
                                  const int *pivots, double *b, int ldb,
                                  int *status) {
  *status = b[count * ldb - 1] = 0;
  std::printf("getrs %c %d %d %d %d\n", op == CUBLAS_OP_N ? 'N' : 'T', n, count,
              lda, ldb);
  return pivots[n - 1] == n ? ok : CUSOLVER_STATUS_INVALID_VALUE;
}
