//===- MakeResident.cpp - A whole loop in one kernel ----------------------===//
//
// An outermost host loop gets a copy inside df.resident, and a guard chooses
// between the two. The kernels of the copy take any strides: they wait for
// latency and barriers, so wider accesses would gain nothing.
//
//===----------------------------------------------------------------------===//

#include "../PrivateArrays.h"
#include "../Reductions.h"
#include "../Tiling.h"
#include "ResidentChecks.h"
#include "ResidentCost.h"

#include "TileFlow/Dialect/Dataflow/Exchanges.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_MAKERESIDENTPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// LLVM and ptxas take more than linear time over one long function.
static constexpr size_t kMaxKernels = 24;

/// Leaves each matrix product to its generated kernel. If that is slow, the
/// estimate of the time says so.
static void removeProducts(Operation *loop) {
  for (scf::IfOp attempt : getHostOps<scf::IfOp>(loop))
    if (attempt->hasAttr(kProductAttr)) {
      OpBuilder builder(attempt);
      attempt.getResult(0).replaceAllUsesWith(
          createZero(builder, attempt.getLoc(), builder.getI1Type()));
      attempt.erase();
    }
}

/// Why a loop cannot run on the device; empty if it can.
static std::string findObstacle(Operation *loop) {
  SmallVector<df::MapOp> kernels = getOutermostMaps(loop);
  if (df::communicates(loop))
    return "it exchanges halos";
  if (AccessSummary(loop).isOpaque())
    return "it calls a library";
  if (kernels.size() > kMaxKernels)
    return "it has too many kernels to compile as one";
  // Only the host hears of a failed check, after which the loop might not end.
  if (!getHostOps<scf::WhileOp>(loop).empty() &&
      llvm::any_of(kernels, holds<df::AssertOp>))
    return "a failed check must be able to end it";
  for (df::TransientOp transient : getHostOps<df::TransientOp>(loop))
    if (!getExpandedSizes(transient, loop))
      return "the size of '" + transient.getName().str() +
             "' is not known before it runs";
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
    createMap(builder, loc, {}, [&, value = result](ValueRange) {
      df::createWrite(builder, loc, value, slot);
    });
    builder.setInsertionPointAfter(resident);
    values.push_back(df::createRead(builder, loc, slot));
  }
  return values;
}

static LogicalResult addResidentCopy(Operation *loop) {
  OpBuilder builder(loop);
  Location loc = loop->getLoc();
  Operation *copy = builder.clone(*loop);
  builder.setInsertionPoint(copy);
  removeProducts(copy);
  // No reduction is split here, so its one block would be left with all terms.
  for (df::MapOp kernel : getOutermostMaps(copy))
    if (df::MapOp terms = separateTerms(kernel, copy))
      terms->setAttr(df::kKernelAttr, kernel->getAttr(df::kKernelAttr));
  Value isSafe = removeChecks(builder, copy);
  if (std::string obstacle = findObstacle(copy); !obstacle.empty()) {
    copy->erase();
    remarkMissed(loop, "make-resident",
                 "the host drives this loop: " + obstacle);
    return failure();
  }
  enum { Never, IfQuicker, Always };
  int64_t when = choose(loop, Choice::Resident, IfQuicker);
  if (when == Never) {
    copy->erase();
    return failure();
  }
  llvm::for_each(getOutermostMaps(copy), chooseResidentWidths);
  Placement placement = choosePlacement(builder, copy);
  placement.isResident = when == Always
                             ? isSafe
                             : builder.createOrFold<arith::AndIOp>(
                                   loc, placement.isResident, isSafe);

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

  // Kernels that were added here count as part of the loop's first.
  Attribute first = getOutermostMaps(loop).front()->getAttr(df::kKernelAttr);
  for (df::MapOp kernel : getOutermostMaps(resident)) {
    chooseResidentWidths(kernel);
    if (!kernel->hasAttr(df::kKernelAttr))
      kernel->setAttr(df::kKernelAttr, first);
    kernel->setAttr(df::kVariantAttr, builder.getStringAttr("resident"));
    kernel->setAttr(
        df::kWhenAttr,
        builder.getStringAttr("its loop is quicker as one resident kernel"));
  }
  return success();
}

/// Takes the outermost loops that can be resident.
static void addResidentCopies(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (isa<df::MapOp, df::ResidentOp>(op) || !holds<df::MapOp>(&op) ||
        (isa<LoopLikeOpInterface>(op) && !isScheduled(&op) &&
         !op.hasAttr(kPartsAttr) && succeeded(addResidentCopy(&op))))
      continue;
    for (Region &region : op.getRegions())
      llvm::for_each(region, addResidentCopies);
  }
}

namespace {
struct MakeResident : tileflow::impl::MakeResidentPassBase<MakeResident> {
  void runOnOperation() override {
    nameKernels(getOperation());
    llvm::for_each(getOperation().getBody(), addResidentCopies);
  }
};
} // namespace
