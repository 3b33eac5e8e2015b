//===- ThreadMemory.h - A thread's loads and stores, in LLVM ----*- C++ -*-===//

#ifndef TILEFLOW_LIB_CONVERSION_TOLLVM_THREADMEMORY_H
#define TILEFLOW_LIB_CONVERSION_TOLLVM_THREADMEMORY_H

#include "Lowering.h"

namespace mlir::tileflow {

/// An array as a kernel knows it. Strides and sizes are i64.
struct ArrayView {
  Value address;
  SmallVector<Value> strides = {};
  /// Present on the simulator alone.
  SmallVector<Value> sizes = {};
  std::string name = "shared memory";
  bool isShared = true;
};

/// Replaces every user of `array`, which must be a load, store or atomic.
LogicalResult lowerAccesses(LLVMBuilder &builder, Value array,
                            const ArrayView &view, Target target);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_CONVERSION_TOLLVM_THREADMEMORY_H
