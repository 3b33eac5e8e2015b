//===- Gemm.h - A product of tensors as calls of gemm -----------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_LIBRARIES_GEMM_H
#define TILEFLOW_LIB_RUNTIME_LIBRARIES_GEMM_H

#include "Libraries/Backend.h"

namespace tileflow::runtime {

/// Computes the product and sets `done`, if it suits the backend.
Status multiply(Backend &backend, const TileFlowGemm &product, bool isSymmetric,
                bool &done);

} // namespace tileflow::runtime

#endif // TILEFLOW_LIB_RUNTIME_LIBRARIES_GEMM_H
