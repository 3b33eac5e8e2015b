//===- LibraryCalls.h - Library ops as calls of the runtime -----*- C++ -*-===//

#ifndef TILEFLOW_LIB_CONVERSION_TOLLVM_LIBRARYCALLS_H
#define TILEFLOW_LIB_CONVERSION_TOLLVM_LIBRARYCALLS_H

#include "Lowering.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"

namespace mlir::tileflow {

/// What lowering a library op or an exchange needs of the host code around it.
struct HostServices {
  function_ref<MemRefDescriptor(Value array)> describe;
  /// Stack space for that many 8-byte slots.
  function_ref<Value(int64_t slots)> getScratch;
  /// Calls the runtime, and leaves the program if that fails.
  function_ref<void(StringRef name, SmallVector<Value> arguments)> call;
};

/// Lowers a df.gemm, df.cholesky or df.solve, and replaces its uses.
void lowerLibraryOp(LLVMBuilder &builder, Operation *op,
                    const HostServices &host);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_CONVERSION_TOLLVM_LIBRARYCALLS_H
