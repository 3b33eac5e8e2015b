//===- ExchangeCalls.h - Exchanges as calls of the runtime ------*- C++ -*-===//

#ifndef TILEFLOW_LIB_CONVERSION_TOLLVM_EXCHANGECALLS_H
#define TILEFLOW_LIB_CONVERSION_TOLLVM_EXCHANGECALLS_H

#include "LibraryCalls.h"

#include "TileFlow/Dialect/Dataflow/Exchanges.h"

namespace mlir::tileflow {

class ExchangeLowering {
public:
  /// Notes what is lost as `program` is lowered: its loops and its arguments.
  explicit ExchangeLowering(func::FuncOp program);

  /// A wait must be lowered before its start.
  void lower(LLVMBuilder &builder, df::ExchangeStartOp start,
             const HostServices &host) const;
  void lower(LLVMBuilder &builder, df::ExchangeWaitOp wait,
             const HostServices &host) const;
  void lower(LLVMBuilder &builder, df::ExchangeCompareOp compare,
             const HostServices &host) const;

private:
  /// What the ranks compare.
  std::string plan;
  /// For each start, the TileFlowKind of each array.
  DenseMap<Operation *, SmallVector<int64_t>> kinds;
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_CONVERSION_TOLLVM_EXCHANGECALLS_H
