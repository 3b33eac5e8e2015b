//===- Pending.h - What may have run before an op ---------------*- C++ -*-===//

#ifndef TILEFLOW_ANALYSIS_PENDING_H
#define TILEFLOW_ANALYSIS_PENDING_H

#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::tileflow {

/// Carries a set of earlier ops along every path through `block`, and gives it
/// as the block ends. `visit` updates the set at each op, and returns whether
/// the paths go on through that op's regions.
template <typename Set>
Set carryPending(Block &block, Set pending,
                 function_ref<bool(Operation *, Set &)> visit) {
  for (Operation &op : block) {
    if (!visit(&op, pending))
      continue;
    if (isa<LoopLikeOpInterface>(op)) {
      // The second round sees what one iteration leaves to the next.
      for (int round = 0; round < 2; ++round)
        for (Region &region : op.getRegions())
          pending.set_union(carryPending(region.front(), pending, visit));
      continue;
    }
    Set after = pending;
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        after.set_union(carryPending(inner, pending, visit));
    pending = std::move(after);
  }
  return pending;
}

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_PENDING_H
