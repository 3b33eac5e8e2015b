//===- Records.h - What the runtime takes by address ------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_CONVERSION_TOLLVM_RECORDS_H
#define TILEFLOW_LIB_CONVERSION_TOLLVM_RECORDS_H

#include "LibraryCalls.h"

namespace mlir::tileflow {

/// Lays out what the runtime takes by address, one record after another.
class Records {
public:
  Records(LLVMBuilder &builder, const HostServices &host)
      : builder(builder), host(host) {}

  /// Stores 8-byte values, and gives the address of the first.
  Value add(ArrayRef<Value> slots) {
    Value scratch = host.getScratch(used + int64_t(slots.size()));
    auto at = [&](int64_t position) {
      return builder.advance(scratch, builder.getI64Type(),
                             builder.getInt(position));
    };
    Value first = at(used);
    for (Value slot : slots)
      LLVM::StoreOp::create(builder, slot, at(used++));
    return first;
  }

  Value getAddress(Value array) {
    MemRefDescriptor descriptor = host.describe(array);
    Value base = descriptor.alignedPtr(builder, builder.getLoc());
    return builder.advance(base, array.getType(),
                           descriptor.offset(builder, builder.getLoc()));
  }

  Value addArray(Value array) {
    MemRefDescriptor descriptor = host.describe(array);
    int64_t rank = cast<MemRefType>(array.getType()).getRank();
    SmallVector<Value> slots{getAddress(array)};
    for (int64_t dim : llvm::seq(rank))
      slots.push_back(descriptor.size(builder, builder.getLoc(), dim));
    for (int64_t dim : llvm::seq(rank))
      slots.push_back(descriptor.stride(builder, builder.getLoc(), dim));
    return add(slots);
  }

private:
  LLVMBuilder &builder;
  const HostServices &host;
  int64_t used = 0;
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_CONVERSION_TOLLVM_RECORDS_H
