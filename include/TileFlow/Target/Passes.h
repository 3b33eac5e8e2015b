//===- Passes.h - Passes that emit binaries ---------------------*- C++ -*-===//

#ifndef TILEFLOW_TARGET_PASSES_H
#define TILEFLOW_TARGET_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::tileflow {

/// The property of a gpu.binary's object that holds its PTX.
inline constexpr StringLiteral kPtxProperty = "ptx";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "TileFlow/Target/Passes.h.inc"

} // namespace mlir::tileflow

#endif // TILEFLOW_TARGET_PASSES_H
