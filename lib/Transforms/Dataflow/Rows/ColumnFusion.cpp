//===- ColumnFusion.cpp - A row kernel yields the terms of column sums ----===//
//
// The gradient of a weight sums over all rows what the kernel for the input's
// gradient has at hand, and so does the second product of `(A @ x) @ A`.
//
//===----------------------------------------------------------------------===//

#include "RowKernel.h"

#include "../Reductions.h"

#include "TileFlow/Analysis/Contiguity.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::tileflow;

/// The nearest kernel in one direction, if no other work lies before it. Only
/// a later one may have checks before it.
static df::MapOp getAdjacent(Operation *op, bool forwards) {
  do
    op = forwards ? op->getNextNode() : op->getPrevNode();
  while (op && (isPreparation(op) || (forwards && isa<df::AssertOp>(op))));
  return dyn_cast_if_present<df::MapOp>(op);
}

static bool haveEqualValues(ValueRange ours, ValueRange theirs) {
  return df::toSubscripts(ours) == df::toSubscripts(theirs);
}

/// The one inner map of `columns`, if it reduces over the rows of `rows`.
static df::MapOp getReduction(const RowKernel &rows, df::MapOp columns) {
  if (!columns || isScheduled(columns) || isRowwise(columns) ||
      !haveEqualValues(columns.getExtents(), rows.getLength()))
    return nullptr;
  df::MapOp reduction = getLeadingReduction(columns);
  if (!reduction || !getOutermostMaps(reduction).empty() ||
      AccessSummary(reduction).writesAnything() ||
      !haveEqualValues(reduction.getExtents(),
                       df::MapOp(rows.kernel).getExtents()))
    return nullptr;
  return reduction;
}

/// Whether the terms for a row need only what that row has written, and read a
/// matrix that it touches anyway.
static bool canJoin(const RowKernel &rows, df::MapOp columns,
                    df::MapOp reduction) {
  df::MapOp kernel = rows.kernel;
  AccessSummary ours(kernel), theirs(columns);
  auto isOtherRow = [&](const Access &our, const Access &their) {
    if (!reduction->isAncestor(their.op))
      return our.writes() && mayOverlap(our, their);
    return llvm::any_of(
        llvm::zip(kernel.getIndices(), reduction.getIndices()), [&](auto pair) {
          return mayDiffer(our, std::get<0>(pair), their, std::get<1>(pair));
        });
  };
  auto isShared = [&](const Stream &stream) {
    return stream.kind == Stream::Matrix && !theirs.of(stream.array).empty();
  };
  return llvm::any_of(rows.streams, isShared) &&
         CodeSize({kernel, columns}).isWithinLimits() &&
         (kernel->isBeforeInBlock(columns) ? !ours.anyHazard(theirs, isOtherRow)
                                           : !ours.conflictsWith(theirs));
}

/// The sweep that is to yield the terms: the last one if that has all that they
/// read, or else a new one.
static df::MapOp chooseSweep(df::MapOp fused, df::MapOp columns) {
  df::MapOp last = getOutermostMaps(fused).back();
  AccessSummary needed(columns);
  if (std::none_of(
          last->getIterator(), fused.getBody()->end(),
          [&](Operation &op) { return AccessSummary(&op).mayChange(needed); }))
    return last;
  OpBuilder builder(fused.getYield());
  return df::MapOp::create(builder, columns.getLoc(), last.getExtents());
}

/// Moves what is the same for a whole row ahead of the sweep.
static void hoistInvariants(df::MapOp sweep) {
  AccessSummary summary(sweep);
  for (Operation &op :
       llvm::make_early_inc_range(sweep.getBody()->without_terminator())) {
    auto read = dyn_cast<df::ReadOp>(op);
    if ((read ? !summary.writes(read.getArray()) : isPure(&op)) &&
        llvm::none_of(getInputs(&op), [&](Value input) {
          return isDefinedInside(input, sweep);
        }))
      op.moveBefore(sweep);
  }
}

std::optional<ColumnFusion> ColumnFusion::create(const RowKernel &rows) {
  df::MapOp kernel = rows.kernel, columns, reduction;
  for (bool forwards : {true, false}) {
    columns = getAdjacent(kernel, forwards);
    reduction = getReduction(rows, columns);
    if (reduction && canJoin(rows, columns, reduction))
      break;
    reduction = nullptr;
  }
  if (!reduction)
    return std::nullopt;
  if (columns->isBeforeInBlock(kernel)) {
    columns->moveAfter(kernel);
    kernel->getParentOfType<func::FuncOp>()->setAttr(
        df::kReorderedAttr, UnitAttr::get(kernel.getContext()));
  }
  SmallVector<Value> conditions;
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           std::next(kernel->getIterator()), columns->getIterator()))) {
    if (auto check = dyn_cast<df::AssertOp>(op))
      conditions.push_back(check.getCondition());
    else
      op.moveBefore(kernel);
  }
  widenAccumulators(reduction);

  IRRewriter builder(kernel);
  Location loc = reduction.getLoc();
  SmallVector<Value> sums;
  for (Type type : reduction.getResultTypes())
    sums.push_back(
        df::createTransient(builder, loc, "sums", type, rows.getLength()));
  auto fused = cast<df::MapOp>(builder.clone(*kernel));
  df::MapOp sweep = chooseSweep(fused, columns);

  // The terms come before any write, so that they share the sweep's reads.
  builder.setInsertionPointToStart(sweep.getBody());
  IRMapping mapping;
  mapping.map(columns.getIndices(), sweep.getIndices());
  mapping.map(reduction.getIndices(), fused.getIndices());
  for (Operation &op : reduction.getBody()->without_terminator())
    cloneWithInputs(builder, &op, columns, mapping);
  SmallVector<Value> terms =
      llvm::map_to_vector(reduction.getYield().getValues(), [&](Value term) {
        return recompute(builder, term, columns, mapping);
      });
  builder.setInsertionPoint(sweep.getYield());
  for (auto [combiner, term, array] :
       llvm::zip(reduction.getCombinerKinds(), terms, sums))
    df::createUpdate(builder, loc, combiner, term, array,
                     df::toSubscripts(sweep.getIndices()));

  hoistInvariants(sweep);
  forwardValues(*fused.getBody());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(builder, dominance, fused);
  return ColumnFusion{columns, fused, sums, conditions};
}

void ColumnFusion::discard() {
  fused.erase();
  for (Value array : sums)
    array.getDefiningOp()->erase();
}
