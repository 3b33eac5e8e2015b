//===- ThreadMemory.h - A thread's loads and stores, in LLVM ----*- C++ -*-===//

#ifndef TILEFLOW_LIB_CONVERSION_TOLLVM_THREADMEMORY_H
#define TILEFLOW_LIB_CONVERSION_TOLLVM_THREADMEMORY_H

#include "Lowering.h"

#include "llvm/ADT/MapVector.h"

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

using ArrayViews = llvm::MapVector<Value, ArrayView>;

/// On cuda, replaces each load that only an asynchronous store uses, and that
/// store, by a copy which passes through no register.
void lowerAsyncCopies(LLVMBuilder &builder, const ArrayViews &views);

/// Replaces every user of `array`, which must be a load, store, atomic or
/// prefetch.
LogicalResult lowerAccesses(LLVMBuilder &builder, Value array,
                            const ArrayView &view, Target target);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_CONVERSION_TOLLVM_THREADMEMORY_H
