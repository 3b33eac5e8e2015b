//===- MakeResident.cpp - A whole loop in one kernel ----------------------===//
//
// An outermost host loop gets a copy inside df.resident, and a guard chooses
// between the two. The kernels of the copy take any strides: they wait for
// latency and barriers, so wider accesses would gain nothing.
//
//===----------------------------------------------------------------------===//

#include "../PrivateArrays.h"
#include "../Tiling.h"
#include "ResidentCost.h"

#include "TileFlow/Analysis/Contiguity.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_MAKERESIDENTPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// LLVM and ptxas take more than linear time over one long function.
static constexpr size_t kMaxKernels = 24;

/// Expressions, known before a loop, of which any one being at least 0 shows
/// that `condition` holds throughout it.
static Subscripts getWitnesses(Value condition, Operation *loop) {
  if (auto either = condition.getDefiningOp<arith::OrIOp>()) {
    Subscripts witnesses = getWitnesses(either.getLhs(), loop);
    witnesses.append(getWitnesses(either.getRhs(), loop));
    return witnesses;
  }
  if (std::optional<LinearExpr> margin = getMargin(condition))
    if (std::optional<LinearExpr> deficit = getUpperBound(*margin * -1, loop))
      return {*deficit * -1};
  return {};
}

/// Removes the checks that the host would make in a loop. Returns a condition
/// under which they all hold.
static Value removeChecks(OpBuilder &builder, Operation *loop) {
  Location loc = loop->getLoc();
  auto constant = [&](bool value) -> Value {
    return arith::ConstantOp::create(builder, loc, builder.getBoolAttr(value));
  };
  Value all = constant(true);
  for (df::AssertOp check : getHostOps<df::AssertOp>(loop)) {
    Value any = check.getCondition();
    if (isDefinedInside(any, loop)) {
      any = constant(false);
      for (const LinearExpr &witness : getWitnesses(check.getCondition(), loop))
        any = builder.createOrFold<arith::OrIOp>(
            loc,
            arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::sge,
                                  witness.materialize(builder, loc),
                                  LinearExpr().materialize(builder, loc)),
            any);
    }
    all = builder.createOrFold<arith::AndIOp>(loc, any, all);
    check.erase();
  }
  return all;
}

/// Why a loop cannot run on the device; empty if it can.
static std::string findObstacle(Operation *loop) {
  if (AccessSummary(loop).isOpaque())
    return "it calls a library";
  if (getOutermostMaps(loop).size() > kMaxKernels)
    return "it has too many kernels to compile as one";
  if (llvm::any_of(getHostOps<df::AssertOp>(loop), [&](df::AssertOp check) {
        return isDefinedInside(check.getCondition(), loop) &&
               getWitnesses(check.getCondition(), loop).empty();
      }))
    return "it makes a check that must stop the program";
  // Only the host hears of a failed check, after which the loop might not end.
  if (!getHostOps<scf::WhileOp>(loop).empty() &&
      llvm::any_of(getOutermostMaps(loop), holds<df::AssertOp>))
    return "a check in one of its kernels must be able to end it";
  if (!isPredictable(loop) ||
      !llvm::all_of(getHostOps<df::TransientOp>(loop), [&](auto transient) {
        return getExpandedSizes(transient, loop).has_value();
      }))
    return "sizes in it are not known before it runs";
  return {};
}

/// Declares the transients of a loop before `position`, at their largest.
static void hoistTransients(Operation *loop, Operation *position) {
  OpBuilder builder(position);
  for (df::TransientOp transient : getHostOps<df::TransientOp>(loop)) {
    SmallVector<Value> sizes;
    Subscripts bounds = *getExpandedSizes(transient, loop);
    for (auto [dim, size] : llvm::enumerate(bounds))
      if (transient.getType().isDynamicDim(dim))
        sizes.push_back(size.materialize(builder, transient.getLoc()));
    transient.getSizesMutable().assign(sizes);
    transient->moveBefore(position);
  }
}

/// Gives the values of the loop's results after `resident`.
static SmallVector<Value> passResults(Operation *loop,
                                      df::ResidentOp resident) {
  SmallVector<Value> values;
  OpBuilder builder(resident);
  Location loc = loop->getLoc();
  for (auto [result, outer] :
       llvm::zip(loop->getResults(), resident->getParentOp()->getResults())) {
    builder.setInsertionPoint(resident);
    if (outer.use_empty()) {
      values.push_back(createZero(builder, loc, result.getType()));
      continue;
    }
    Value slot = df::createTransient(builder, loc, "value", result.getType());
    builder.setInsertionPoint(resident.getBody()->getTerminator());
    createMap(builder, loc, {},
              [&, value = result](ValueRange) {
                df::createWrite(builder, loc, value, slot);
              })
        ->setDiscardableAttrs(
            getOutermostMaps(loop).back()->getDiscardableAttrDictionary());
    builder.setInsertionPointAfter(resident);
    values.push_back(df::createRead(builder, loc, slot));
  }
  return values;
}

static void addResidentCopy(Operation *loop) {
  OpBuilder builder(loop);
  Location loc = loop->getLoc();
  Operation *copy = builder.clone(*loop);
  for (df::MapOp kernel : getOutermostMaps(copy))
    chooseResidentWidths(kernel);
  builder.setInsertionPoint(copy);
  Value isSafe = removeChecks(builder, copy);
  Placement placement = choosePlacement(builder, copy);
  placement.isResident =
      builder.createOrFold<arith::AndIOp>(loc, placement.isResident, isSafe);

  auto branch = scf::IfOp::create(builder, loc, loop->getResultTypes(),
                                  placement.isResident, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  loop->replaceAllUsesWith(branch);
  builder.setInsertionPointToStart(branch.elseBlock());
  loop->moveBefore(scf::YieldOp::create(builder, loc, loop->getResults()));

  builder.setInsertionPointToStart(branch.thenBlock());
  auto resident = df::ResidentOp::create(builder, loc, placement.blocks);
  df::ResidentOp::ensureTerminator(resident.getRegion(), builder, loc);
  copy->moveBefore(resident.getBody()->getTerminator());
  SmallVector<Value> results = passResults(copy, resident);
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, loc, results);
  hoistTransients(copy, resident);

  for (df::MapOp kernel : getOutermostMaps(resident)) {
    chooseResidentWidths(kernel);
    kernel->setAttr(df::kVariantAttr, builder.getStringAttr("resident"));
    kernel->setAttr(
        df::kWhenAttr,
        builder.getStringAttr("its loop is quicker as one resident kernel"));
  }
}

namespace {
struct MakeResident : tileflow::impl::MakeResidentPassBase<MakeResident> {
  void runOnOperation() override {
    nameKernels(getOperation());
    SmallVector<Operation *> loops;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<df::MapOp, df::ResidentOp>(op))
        return WalkResult::skip();
      if (!isa<LoopLikeOpInterface>(op) || !holds<df::MapOp>(op) ||
          isScheduled(op) || op->hasAttr(kPartsAttr))
        return WalkResult::advance();
      std::string obstacle = findObstacle(op);
      if (obstacle.empty()) {
        loops.push_back(op);
        return WalkResult::skip();
      }
      remarkMissed(op, "make-resident",
                   "the host drives this loop: " + obstacle);
      return WalkResult::advance();
    });
    llvm::for_each(loops, addResidentCopy);
  }
};
} // namespace
