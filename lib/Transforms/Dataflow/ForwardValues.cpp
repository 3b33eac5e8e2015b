//===- ForwardValues.cpp - Remove redundant reads and writes --------------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_FORWARDVALUESPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
/// An element whose value is at hand.
struct Known {
  Access access;
  Value value;
  /// The write that stored the value, while nothing may have read it.
  Operation *unreadWrite;
};
using KnownElements = DenseMap<Value, SmallVector<Known, 2>>;
} // namespace

/// Forgets what the accesses of `summary` may invalidate.
static void applyEffects(const AccessSummary &summary, KnownElements &known) {
  if (summary.isOpaque())
    known.clear();
  for (const auto &[array, accesses] : summary)
    for (const Access &access : accesses)
      llvm::erase_if(known[array], [&](Known &element) {
        if (!(access.writes() || element.unreadWrite) ||
            !mayOverlap(element.access, access))
          return false;
        element.unreadWrite = nullptr;
        return access.writes();
      });
}

static void forwardWithin(Block &block, KnownElements known) {
  // A write outside this block may be needed on a path that avoids it.
  for (auto &[array, elements] : known)
    for (Known &element : elements)
      element.unreadWrite = nullptr;

  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (isMemoryEffectFree(&op))
      continue;
    if (!isa<df::ReadOp, df::WriteOp>(op)) {
      applyEffects(AccessSummary(&op), known);
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          forwardWithin(inner, known);
      continue;
    }

    Access access(cast<df::AccessOpInterface>(op), &op);
    Value root = df::getRootArray(access.array);
    auto *same = llvm::find_if(known[root], [&](Known &element) {
      return element.access.array == access.array &&
             element.access.subscripts == access.subscripts;
    });
    auto write = dyn_cast<df::WriteOp>(op);
    if (same != known[root].end()) {
      if (!write || write.getValue() == same->value) {
        if (!write)
          op.getResult(0).replaceAllUsesWith(same->value);
        op.erase();
        continue;
      }
      if (same->unreadWrite)
        same->unreadWrite->erase();
      known[root].erase(same);
    }
    applyEffects(AccessSummary(&op), known);
    known[root].push_back(
        {access, write ? write.getValue() : op.getResult(0), write});
  }
}

namespace {
struct ForwardValues : tileflow::impl::ForwardValuesPassBase<ForwardValues> {
  void runOnOperation() override {
    for (Block &block : getOperation().getBody())
      forwardWithin(block, KnownElements());
  }
};
} // namespace
