//===- Exchanges.h - The df ops of halo exchanges ---------------*- C++ -*-===//

#ifndef TILEFLOW_DIALECT_DATAFLOW_EXCHANGES_H
#define TILEFLOW_DIALECT_DATAFLOW_EXCHANGES_H

#include "TileFlow/Dialect/Dataflow/Dataflow.h"

namespace mlir::tileflow::df {

/// What communication changes besides arrays. To the access summary that is an
/// unknown effect, so only df-overlap-exchanges moves work across an exchange.
struct RanksResource : SideEffects::Resource::Base<RanksResource> {
  StringRef getName() final { return "Ranks"; }
};

/// Marks an argument that holds the address of a TileFlowHandler.
inline constexpr StringLiteral kHandlerAttr = "df.handler";

/// Marks a program whose launches, from one exchange to the next, the runtime
/// is to replay as graphs from call to call.
inline constexpr StringLiteral kReplayAttr = "df.replay";

/// Whether `op` is, or holds, an op that communicates with other ranks.
bool communicates(Operation *op);

/// The user's names for `arrays`, quoted and with commas between.
std::string listUserNames(ValueRange arrays);

} // namespace mlir::tileflow::df

#define GET_OP_CLASSES
#include "TileFlow/Dialect/Dataflow/ExchangeOps.h.inc"

#endif // TILEFLOW_DIALECT_DATAFLOW_EXCHANGES_H
