//===- Backend.h - The linear algebra of a target ---------------*- C++ -*-===//
//
// Matrices are column-major here, as the libraries take them.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_LIB_RUNTIME_LIBRARIES_BACKEND_H
#define TILEFLOW_LIB_RUNTIME_LIBRARIES_BACKEND_H

#include "Call.h"

#include "TileFlow/Runtime/Libraries.h"

#include <array>
#include <complex>

namespace tileflow::runtime {

/// One call of a library, for `count` products of m x k and k x n matrices.
struct Gemm {
  struct Matrix {
    char *data;
    bool transposed;
    /// In elements, from column to column and from product to product.
    int64_t leading, stride;
  };

  TileFlowElement element;
  int64_t m, n, k, count;
  std::complex<double> alpha, beta;
  Matrix a, b, c;
  /// What to compute of `c`. For a triangle, `b` is the transpose of `a`, and
  /// `count` is 1.
  enum Part { Whole, Lower, Upper } part = Whole;
};

inline int64_t getBytes(TileFlowElement element) {
  return std::array{4, 8, 8, 16, 2, 2}[element];
}

/// The type in which products of `element` are summed.
inline TileFlowElement getSumType(TileFlowElement element) {
  return getBytes(element) == 2 ? TILEFLOW_FLOAT32 : element;
}

/// A scale in the precision that goes with an element type. A real one is the
/// first half of a complex one.
class Scale {
public:
  Scale(std::complex<double> value, TileFlowElement element)
      : wide(value), narrow(value),
        isWide(element == TILEFLOW_FLOAT64 || element == TILEFLOW_COMPLEX128) {}
  const void *get() const {
    return isWide ? static_cast<const void *>(&wide) : &narrow;
  }

private:
  alignas(16) std::complex<double> wide;
  std::complex<float> narrow;
  bool isWide;
};

/// Sizes are at least 1, and fit 32 bits, unless said otherwise.
class Backend {
public:
  virtual ~Backend() = default;

  /// Whether the library beats a generated kernel, if a product takes
  /// `numCalls` such calls.
  virtual bool suits(const Gemm &gemm, double numCalls) const = 0;
  virtual Status multiply(const Gemm &gemm) = 0;

  /// The lower factor. `n` may be 0.
  virtual Status cholesky(TileFlowElement element, int32_t n, void *matrix,
                          int32_t *status) = 0;
  /// `n` and `numSides` may be 0.
  virtual Status solve(TileFlowElement element, int32_t n, int32_t numSides,
                       void *matrix, void *sides, int32_t *status) = 0;
};

class HostBackend final : public Backend {
public:
  explicit HostBackend(TileFlowCall &call) : call(call) {}

  bool suits(const Gemm &gemm, double numCalls) const override;
  Status multiply(const Gemm &gemm) override;
  Status cholesky(TileFlowElement element, int32_t n, void *matrix,
                  int32_t *status) override;
  Status solve(TileFlowElement element, int32_t n, int32_t numSides,
               void *matrix, void *sides, int32_t *status) override;

private:
  TileFlowCall &call;
};

class CUDABackend final : public Backend {
public:
  explicit CUDABackend(TileFlowCall &call) : call(call) {}

  /// Makes sure that the current context has a handle of cuBLAS, or else of
  /// cuSOLVER, which takes memory to create.
  static Status createHandle(bool isBlas);

  bool suits(const Gemm &gemm, double numCalls) const override;
  Status multiply(const Gemm &gemm) override;
  Status cholesky(TileFlowElement element, int32_t n, void *matrix,
                  int32_t *status) override;
  Status solve(TileFlowElement element, int32_t n, int32_t numSides,
               void *matrix, void *sides, int32_t *status) override;

private:
  Status clear(int32_t *status);

  TileFlowCall &call;
};

} // namespace tileflow::runtime

#endif // TILEFLOW_LIB_RUNTIME_LIBRARIES_BACKEND_H
