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

static Known *findElement(KnownElements &known, const Access &access) {
  SmallVector<Known, 2> &elements = known[df::getRootArray(access.array)];
  auto *same = llvm::find_if(elements, [&](Known &element) {
    return element.access.array == access.array &&
           element.access.subscripts == access.subscripts;
  });
  return same == elements.end() ? nullptr : same;
}

/// Where a branch may overwrite what its block has just written, makes it give
/// the final value, which is then written once. Returns the new branch.
static scf::IfOp sinkWrites(scf::IfOp branch, KnownElements &known) {
  for (auto write :
       llvm::make_early_inc_range(branch.thenBlock()->getOps<df::WriteOp>())) {
    Access access(write, write);
    Known *element = findElement(known, access);
    AccessSummary summary(branch);
    if (!element || !element->unreadWrite ||
        llvm::any_of(summary.of(access.array),
                     [&](const Access &other) {
                       return other.op != write &&
                              mayOverlap(element->access, other.within(branch));
                     }) ||
        summary.isOpaque())
      continue;
    OpBuilder builder(branch);
    scf::IfOp::ensureTerminator(branch.getElseRegion(), builder,
                                branch.getLoc());
    branch.thenYield().getResultsMutable().append(write.getValue());
    branch.elseYield().getResultsMutable().append(element->value);
    branch = cast<scf::IfOp>(appendResult(branch, element->value.getType()));
    builder.setInsertionPointAfter(branch);
    df::createWrite(builder, write.getLoc(), branch.getResults().back(),
                    access.array, access.subscripts);
    write.erase();
  }
  return branch;
}

static void forwardWithin(Block &block, KnownElements known) {
  // A write outside this block may be needed on a path that avoids it.
  for (auto &[array, elements] : known)
    for (Known &element : elements)
      element.unreadWrite = nullptr;

  for (auto next = block.begin(); next != block.end();) {
    Operation &op = *next++;
    if (isMemoryEffectFree(&op))
      continue;
    auto forwardInside = [&] {
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          forwardWithin(inner, known);
    };
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      forwardInside();
      branch = sinkWrites(branch, known);
      applyEffects(AccessSummary(branch), known);
      next = std::next(branch->getIterator());
      continue;
    }
    if (!isa<df::ReadOp, df::WriteOp>(op)) {
      applyEffects(AccessSummary(&op), known);
      forwardInside();
      continue;
    }

    Access access(cast<df::AccessOpInterface>(op), &op);
    Value root = df::getRootArray(access.array);
    Known *same = findElement(known, access);
    auto write = dyn_cast<df::WriteOp>(op);
    if (same) {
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

void tileflow::forwardValues(Block &block) {
  forwardWithin(block, KnownElements());
}

namespace {
struct ForwardValues : tileflow::impl::ForwardValuesPassBase<ForwardValues> {
  void runOnOperation() override {
    for (Block &block : getOperation().getBody())
      forwardValues(block);
  }
};
} // namespace
