//===- SinkReads.cpp - Array contents stay on the device ------------------===//
//
// The host waits for the device whenever it reads an element. If only kernels
// need the value, each reads it and does the arithmetic on it for itself. If
// the element may have changed by then, a single point first saves it.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "mlir/Transforms/RegionUtils.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SINKREADSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Whether an op of the host only computes values, perhaps from array contents.
static bool isComputation(Operation *op) {
  return op->getNumResults() &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<MemRefType>) &&
         !holds<df::MapOp, df::AssertOp, LoopLikeOpInterface>(op) &&
         !AccessSummary(op).writesAnything();
}

namespace {
class Sinker {
public:
  explicit Sinker(func::FuncOp program);
  void sinkInto(df::MapOp kernel);

private:
  void classify(Block &block, SetVector<Value> &needed);
  Value sink(Value value, df::MapOp kernel, OpBuilder &builder,
             IRMapping &mapping);
  Value save(Value value);

  /// In program order.
  SmallVector<Operation *> computations;
  /// The computations that depend on contents which the host does not need.
  DenseSet<Operation *> movable;
  DenseMap<Value, Value> slots;
};
} // namespace

void Sinker::classify(Block &block, SetVector<Value> &needed) {
  for (Operation &op : block) {
    if (isComputation(&op)) {
      computations.push_back(&op);
      continue;
    }
    needed.insert_range(op.getOperands());
    if (!isa<df::MapOp>(op))
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          classify(inner, needed);
  }
}

Sinker::Sinker(func::FuncOp program) {
  SetVector<Value> needed;
  classify(program.front(), needed);
  DenseSet<Operation *> onHost;
  for (Operation *op : llvm::reverse(computations))
    if (llvm::any_of(op->getResults(),
                     [&](Value result) { return needed.contains(result); })) {
      onHost.insert(op);
      needed.insert_range(getInputs(op));
    }
  for (Operation *op : computations)
    if (!onHost.contains(op) &&
        (!isMemoryEffectFree(op) || llvm::any_of(getInputs(op), [&](Value v) {
          return movable.contains(v.getDefiningOp());
        })))
      movable.insert(op);
}

/// Whether `op` would read the same throughout a kernel that follows it.
static bool isUnchangedIn(Operation *op, df::MapOp kernel) {
  if (isMemoryEffectFree(op))
    return true;
  AccessSummary reads(op);
  Operation *last = op->getBlock()->findAncestorOpInBlock(*kernel);
  return std::none_of(op->getIterator(), std::next(last->getIterator()),
                      [&](Operation &later) {
                        return !isMemoryEffectFree(&later) &&
                               AccessSummary(&later).mayChange(reads);
                      });
}

/// A transient that a kernel fills with the value, where the host would have.
Value Sinker::save(Value value) {
  if (Value slot = slots.lookup(value))
    return slot;
  Operation *op = value.getDefiningOp();
  OpBuilder builder(op);
  Location loc = op->getLoc();
  Value slot = df::createTransient(builder, loc, "value", value.getType());
  df::MapOp saver = createMap(builder, loc, {}, [&](ValueRange) {
    Value copy =
        builder.clone(*op)->getResult(cast<OpResult>(value).getResultNumber());
    df::createWrite(builder, loc, copy, slot);
  });
  sinkInto(saver);
  return slots[value] = slot;
}

Value Sinker::sink(Value value, df::MapOp kernel, OpBuilder &builder,
                   IRMapping &mapping) {
  Operation *op = value.getDefiningOp();
  if (!movable.contains(op) || mapping.contains(value))
    return mapping.lookupOrDefault(value);
  if (isUnchangedIn(op, kernel)) {
    for (Value input : getInputs(op))
      sink(input, kernel, builder, mapping);
    builder.clone(*op, mapping);
  } else {
    mapping.map(value, df::createRead(builder, op->getLoc(), save(value)));
  }
  return mapping.lookup(value);
}

void Sinker::sinkInto(df::MapOp kernel) {
  auto builder = OpBuilder::atBlockBegin(kernel.getBody());
  IRMapping mapping;
  for (Value input : getInputs(kernel))
    if (movable.contains(input.getDefiningOp()))
      replaceAllUsesInRegionWith(input, sink(input, kernel, builder, mapping),
                                 kernel.getRegion());
}

namespace {
struct SinkReads : tileflow::impl::SinkReadsPassBase<SinkReads> {
  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    Sinker sinker(getOperation());
    for (df::MapOp kernel : getOutermostMaps(getOperation()))
      sinker.sinkInto(kernel);
    // Left in place, a read would be forwarded into the kernels again.
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation().getBody());
  }
};
} // namespace
