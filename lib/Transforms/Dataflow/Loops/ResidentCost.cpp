//===- ResidentCost.cpp - Whether a loop is quicker as one kernel ---------===//
//
// Each loop index is taken at the middle of its range. A launch costs a fixed
// time and its traffic. In a resident kernel few threads are in flight, so each
// round of tiles costs the latency of memory.
//
//===----------------------------------------------------------------------===//

#include "ResidentCost.h"

#include "TileFlow/Analysis/AccessSummary.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::tileflow;

// Nanoseconds on an H100. A launch is cheap if its arguments stay the same, so
// that the runtime replays it from the first call on.
static constexpr double kReplayedLaunch = 700, kLaunch = 2200, kFetch = 10000;
static constexpr double kAccess = 0.0006, kLaunchedRound = 500;
static constexpr double kGridBarrier = 800, kBlockBarrier = 50, kRound = 700;
/// What starting a resident kernel costs beyond a launch.
static constexpr double kStart = 3000;
static constexpr double kBlocks = 128;
/// A launch spreads a longer reduction over blocks.
static constexpr double kUnsplitRounds = 4;
/// The iterations assumed where the count depends on data.
static constexpr double kUnknownCount = 16;

/// Whether a value follows from indices, and from values outside the loop.
static bool isKnown(Value value, Operation *loop) {
  if (!isDefinedInside(value, loop))
    return true;
  if (getIndexRange(value)) {
    Operation *owner = value.getParentBlock()->getParentOp();
    auto map = dyn_cast<df::MapOp>(owner);
    return llvm::all_of(map ? map.getExtents()
                            : owner->getOperands().take_front(2),
                        [&](Value bound) { return isKnown(bound, loop); });
  }
  Operation *op = value.getDefiningOp();
  return op && isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
         llvm::all_of(op->getOperands(),
                      [&](Value operand) { return isKnown(operand, loop); });
}

static bool isReplayed(Operation *loop) {
  return llvm::all_of(getOutermostMaps(loop), [&](df::MapOp kernel) {
    return llvm::all_of(getInputs(kernel), [&](Value input) {
      return isa<MemRefType>(input.getType()) || !isDefinedInside(input, loop);
    });
  });
}

namespace {
/// Builds arithmetic on f64.
class Estimator {
public:
  Estimator(OpBuilder &builder, Operation *loop)
      : builder(builder), loc(loop->getLoc()), loop(loop) {}

  /// Sums `cost` over the kernels and reads that the host would issue.
  Value sum(Operation *op, function_ref<Value(Operation *)> cost);
  Value getLaunchTime(Operation *op, double launch);
  Value getResidentTime(Operation *op, double blocks);
  Value countTiles(df::MapOp map);

  Value constant(double value) {
    return arith::ConstantOp::create(builder, loc,
                                     builder.getF64FloatAttr(value));
  }
  template <typename Op>
  Value compute(Value lhs, Value rhs) {
    return builder.createOrFold<Op>(loc, lhs, rhs);
  }
  Value add(Value a, Value b) { return compute<arith::AddFOp>(a, b); }
  Value multiply(Value a, Value b) { return compute<arith::MulFOp>(a, b); }

private:
  Value getTypical(Value value);
  Value count(Value extent, int64_t width = 1);
  Value countIterations(Operation *op);
  Value countRounds(Operation *op, bool isSplit);
  Value countAccesses(Operation *op);

  OpBuilder &builder;
  Location loc;
  Operation *loop;
  IRMapping typical;
};
} // namespace

Value Estimator::getTypical(Value value) {
  if (!isDefinedInside(value, loop) || typical.contains(value))
    return typical.lookupOrDefault(value);
  if (Operation *op = value.getDefiningOp()) {
    for (Value operand : op->getOperands())
      getTypical(operand);
    builder.clone(*op, typical);
    return typical.lookup(value);
  }
  Operation *owner = value.getParentBlock()->getParentOp();
  Value ends = isa<df::MapOp>(owner)
                   ? getTypical(owner->getOperand(
                         cast<BlockArgument>(value).getArgNumber()))
                   : compute<arith::AddIOp>(getTypical(owner->getOperand(0)),
                                            getTypical(owner->getOperand(1)));
  typical.map(value, compute<arith::ShRSIOp>(
                         ends, arith::ConstantOp::create(
                                   builder, loc,
                                   builder.getIntegerAttr(ends.getType(), 1))));
  return typical.lookup(value);
}

/// How many tiles cover an extent; at least 1.
Value Estimator::count(Value extent, int64_t width) {
  if (!isKnown(extent, loop))
    return constant(std::ceil(kUnknownCount / double(width)));
  Value size = getTypical(extent);
  if (size.getType().isIndex())
    size = arith::IndexCastOp::create(builder, loc, builder.getI64Type(), size);
  auto integer = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, loc, size.getType(), value);
  };
  Value tiles = compute<arith::CeilDivUIOp>(
      compute<arith::MaxSIOp>(size, integer(1)), integer(width));
  return builder.createOrFold<arith::SIToFPOp>(loc, builder.getF64Type(),
                                               tiles);
}

Value Estimator::countTiles(df::MapOp map) {
  // Data may make a kernel of any size, which the whole grid copes with best.
  if (!map->getParentOfType<df::MapOp>() &&
      !llvm::all_of(map.getExtents(),
                    [&](Value extent) { return isKnown(extent, loop); }))
    return constant(kBlocks);
  Value tiles = constant(1);
  for (auto [position, extent] : llvm::enumerate(map.getExtents()))
    tiles = multiply(
        tiles,
        count(extent, map.getWidths() ? (*map.getWidths())[position] : 1));
  return tiles;
}

/// How often an op runs its body; a map does so once for each tile.
Value Estimator::countIterations(Operation *op) {
  if (auto map = dyn_cast<df::MapOp>(op))
    return countTiles(map);
  auto counted = dyn_cast<scf::ForOp>(op);
  if (!counted || !llvm::all_of(op->getOperands().take_front(3),
                                [&](Value v) { return isKnown(v, loop); }))
    return constant(isa<LoopLikeOpInterface>(op) ? kUnknownCount : 1);
  Value length = compute<arith::SubIOp>(getTypical(counted.getUpperBound()),
                                        getTypical(counted.getLowerBound()));
  return compute<arith::DivFOp>(count(length), count(counted.getStep()));
}

template <typename Term>
static Value sumOverBody(Estimator &estimator, Operation *op, Term term) {
  Value total = estimator.constant(0);
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      if (!isMemoryEffectFree(&inner))
        total = estimator.add(total, term(&inner));
  return total;
}

/// How many times in a row a tile waits for memory in the body of `op`.
Value Estimator::countRounds(Operation *op, bool isSplit) {
  Value rounds = sumOverBody(*this, op, [&](Operation *inner) {
    if (!holds<df::MapOp, LoopLikeOpInterface>(inner))
      return constant(0);
    Value times = countIterations(inner);
    if (isSplit && isa<df::MapOp>(inner))
      times = compute<arith::MinimumFOp>(times, constant(kUnsplitRounds));
    return multiply(times, countRounds(inner, isSplit));
  });
  return compute<arith::MaximumFOp>(rounds, constant(1));
}

Value Estimator::countAccesses(Operation *op) {
  if (op->getNumRegions() == 0)
    return constant(1);
  Value times = countIterations(op);
  if (auto map = dyn_cast<df::MapOp>(op))
    times = multiply(times, constant(double(computeProduct(*map.getWidths()))));
  return multiply(times, sumOverBody(*this, op, [&](Operation *inner) {
                    return countAccesses(inner);
                  }));
}

Value Estimator::sum(Operation *op, function_ref<Value(Operation *)> cost) {
  if (isa<df::MapOp, df::ReadOp>(op))
    return cost(op);
  return multiply(countIterations(op),
                  sumOverBody(*this, op, [&](Operation *inner) {
                    return sum(inner, cost);
                  }));
}

Value Estimator::getLaunchTime(Operation *op, double launch) {
  if (isa<df::ReadOp>(op))
    return constant(kFetch);
  return add(
      add(constant(launch), multiply(countAccesses(op), constant(kAccess))),
      multiply(countRounds(op, /*isSplit=*/true), constant(kLaunchedRound)));
}

Value Estimator::getResidentTime(Operation *op, double blocks) {
  auto kernel = dyn_cast<df::MapOp>(op);
  if (!kernel)
    return constant(kRound);
  Value waves = math::CeilOp::create(
      builder, loc, multiply(countTiles(kernel), constant(1 / blocks)));
  return add(constant(blocks == 1 || kernel.getRank() == 0 ? kBlockBarrier
                                                           : kGridBarrier),
             multiply(multiply(waves, countRounds(op, /*isSplit=*/false)),
                      constant(kRound)));
}

Placement tileflow::choosePlacement(OpBuilder &builder, Operation *loop) {
  Location loc = loop->getLoc();
  Estimator estimator(builder, loop);
  auto isLess = [&](Value lhs, Value rhs) {
    return arith::CmpFOp::create(builder, loc, arith::CmpFPredicate::OLT, lhs,
                                 rhs);
  };
  auto timeWith = [&](double blocks) {
    return estimator.sum(loop, [&](Operation *op) {
      return estimator.getResidentTime(op, blocks);
    });
  };
  double launch = isReplayed(loop) ? kReplayedLaunch : kLaunch;
  Value launches = estimator.sum(
      loop, [&](Operation *op) { return estimator.getLaunchTime(op, launch); });
  Value alone = timeWith(1),
        together = estimator.add(timeWith(kBlocks), estimator.constant(kStart));

  // A kernel that shrinks or grows with an index is twice as large at one end.
  Value blocks = estimator.constant(1);
  for (df::MapOp kernel : getOutermostMaps(loop)) {
    bool varies = llvm::any_of(kernel.getExtents(), [&](Value extent) {
      return isDefinedInside(extent, loop);
    });
    blocks = estimator.compute<arith::MaximumFOp>(
        blocks, estimator.multiply(estimator.countTiles(kernel),
                                   estimator.constant(varies ? 2 : 1)));
  }
  blocks = arith::SelectOp::create(builder, loc, isLess(together, alone),
                                   estimator.compute<arith::MinimumFOp>(
                                       blocks, estimator.constant(2 * kBlocks)),
                                   estimator.constant(1));
  return {
      isLess(estimator.compute<arith::MinimumFOp>(alone, together), launches),
      arith::IndexCastOp::create(
          builder, loc, builder.getIndexType(),
          arith::FPToSIOp::create(builder, loc, builder.getI64Type(), blocks))};
}
