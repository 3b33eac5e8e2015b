//===- ControlFlow.cpp - Maps, loops and branches for a tile --------------===//
//
// Control flow that depends on scalars alone is kept. Where it depends on a
// tile, both sides of a branch run under masks, and a loop runs until its last
// lane is done. Values that control flow carries have the shape of all lanes.
//
//===----------------------------------------------------------------------===//

#include "Vectorizer.h"

#include "TileFlow/Analysis/AccessSummary.h"
#include "TileFlow/Analysis/Divisibility.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tileflow;
using arith::CmpIPredicate;

/// A tile with more elements than a block has threads gains enough from running
/// unmasked to deserve a second copy of its code.
static constexpr int64_t kSmallTile = 128;

static bool isTile(Value value) { return isa<TensorType>(value.getType()); }

Vectorizer::Values
Vectorizer::createFor(Value begin, Value end, Value step, ValueRange inits,
                      function_ref<Values(Value, ValueRange)> body) {
  auto loop =
      scf::ForOp::create(builder, begin, end, step, inits,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder);
  llvm::SaveAndRestore outer(lanes);
  builder.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(builder,
                       body(loop.getInductionVar(), loop.getRegionIterArgs()));
  return loop.getResults();
}

Vectorizer::Values Vectorizer::createIf(Value condition, TypeRange types,
                                        function_ref<Values(bool)> body) {
  auto branch = scf::IfOp::create(builder, types, condition,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(builder);
  for (bool holds : {true, false}) {
    llvm::SaveAndRestore outer(lanes);
    builder.setInsertionPointToStart(holds ? branch.thenBlock()
                                           : branch.elseBlock());
    scf::YieldOp::create(builder, body(holds));
  }
  return branch.getResults();
}

/// Whether a branch does no more than gather and compute. Under a mask, its
/// loads are in flight together with those around it.
static bool onlyGathers(scf::IfOp branch, df::MapOp kernel) {
  bool gathers = false;
  WalkResult result = branch.walk([&](Operation *op) {
    if (auto read = dyn_cast<df::ReadOp>(op))
      gathers |= Access(read, kernel).dependsOnData();
    else if (!isa<scf::IfOp>(op) && (op->getNumRegions() || !isPure(op)))
      return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return gathers && !result.wasInterrupted();
}

Vectorizer::Values Vectorizer::emitIf(scf::IfOp branch) {
  Value condition = lookup(branch.getCondition());
  auto emitSide = [&](bool holds) {
    Block *block = holds ? branch.thenBlock() : branch.elseBlock();
    return block ? emitBlock(*block) : Values();
  };
  if (!isTile(condition) &&
      (lanes.edges.empty() || !onlyGathers(branch, root))) {
    auto types = llvm::map_to_vector(branch.getResultTypes(), [&](Type type) {
      return getTileType(lanes.shape, type);
    });
    return createIf(condition, types, [&](bool holds) {
      return broadcastToLanes(emitSide(holds));
    });
  }

  llvm::SaveAndRestore outer(lanes.condition);
  lanes.condition = both(outer.get(), condition);
  Values results = emitSide(true);
  lanes.condition = both(outer.get(), negate(condition));
  for (auto [result, otherwise] : llvm::zip(results, emitSide(false)))
    result = select(condition, result, otherwise);
  return results;
}

Vectorizer::Values Vectorizer::emitFor(scf::ForOp loop) {
  Value begin = lookup(loop.getLowerBound()),
        end = lookup(loop.getUpperBound()), step = lookup(loop.getStep());
  Values inits = broadcastToLanes(lookup(loop.getInitArgs()));
  auto emitBody = [&](Value index, ValueRange carried) {
    bind(loop.getInductionVar(), index);
    bind(loop.getRegionIterArgs(), carried);
    return broadcastToLanes(emitBlock(*loop.getBody()));
  };
  if (!isTile(begin) && !isTile(end) && !isTile(step))
    return createFor(begin, end, step, inits, emitBody);

  Value trips =
      compute<arith::CeilDivSIOp>(compute<arith::SubIOp>(end, begin), step);
  return createFor(
      constant(0), getGreatest(trips), constant(1), inits,
      [&](Value trip, ValueRange carried) {
        if (Type type = loop.getInductionVar().getType(); !type.isIndex())
          trip = arith::IndexCastOp::create(builder, type, trip);
        Value live = compute<arith::CmpIOp>(trip, trips, CmpIPredicate::slt);
        lanes.condition = both(lanes.condition, live);
        Values next = emitBody(
            compute<arith::AddIOp>(begin, compute<arith::MulIOp>(trip, step)),
            carried);
        for (auto [value, old] : llvm::zip(next, carried))
          value = select(live, value, old);
        return next;
      });
}

Vectorizer::Values Vectorizer::emitWhile(scf::WhileOp loop) {
  // Besides its own values the loop carries the results so far, which a lane
  // keeps once it is done, and last the mask of lanes that are not.
  Values state;
  for (Type type : loop.getResultTypes())
    state.push_back(
        arith::ConstantOp::create(builder, builder.getZeroAttr(type)));
  state.push_back(
      both(getMask(lanes.shape),
           arith::ConstantOp::create(builder, builder.getBoolAttr(true))));
  state = broadcastToLanes(state);
  Values inits = broadcastToLanes(lookup(loop.getInits()));
  size_t own = inits.size();
  llvm::append_range(inits, state);

  auto tiled = scf::WhileOp::create(builder, ValueRange(state).getTypes(),
                                    inits, nullptr, nullptr);
  OpBuilder::InsertionGuard guard(builder);
  llvm::SaveAndRestore outer(lanes.condition);
  auto enter = [&](Block *block) {
    builder.setInsertionPointToStart(block);
    Value live = block->getArguments().back();
    lanes.condition = isTile(live) ? live : nullptr;
  };

  enter(tiled.getBeforeBody());
  bind(loop.getBeforeArguments(), tiled.getBeforeArguments().take_front(own));
  Values tested = emitBlock(*loop.getBeforeBody());
  llvm::copy(tiled.getBeforeArguments().drop_front(own), state.begin());
  for (auto [result, value] : llvm::zip(state, llvm::drop_begin(tested)))
    result = select(lanes.condition, value, result);
  state.back() = both(state.back(), tested.front());
  scf::ConditionOp::create(builder, reduce(Combiner::ori, state.back(), 0),
                           state);

  enter(tiled.getAfterBody());
  bind(loop.getAfterArguments(), tiled.getAfterArguments().drop_back());
  Values next = broadcastToLanes(emitBlock(*loop.getAfterBody()));
  llvm::append_range(next, tiled.getAfterArguments());
  scf::YieldOp::create(builder, next);
  return tiled.getResults().drop_back();
}

/// Makes `index` run from `origin` along the next axis. `remaining` is how far
/// the map's edge is, or null if the tile is known to lie before it.
void Vectorizer::enterAxis(Value index, Value origin, int64_t width,
                           Value remaining) {
  if (width == 1)
    return bind(index, origin);
  unsigned number = lanes.edges.size();
  Shape shape(lanes.shape.size(), 1);
  shape[number] = lanes.shape[number] = width;
  Value iota = tile::IotaOp::create(
      builder, getTileType(shape, builder.getIndexType()), number);
  bind(index, compute<arith::AddIOp>(origin, iota));
  axes[index] = {origin, number};
  lanes.edges.push_back(
      remaining
          ? tile::MaskOp::create(builder, tile::getMaskType(iota.getType()),
                                 remaining, number)
          : Value());
}

/// Loops over the tiles of an inner map from index `position` on, combining
/// what each lane yields into `totals`.
Vectorizer::Values Vectorizer::emitTileLoops(df::MapOp map, unsigned position,
                                             unsigned firstAxis,
                                             Values totals) {
  if (position == map.getRank()) {
    Value live = lanes.condition;
    for (Value edge : llvm::drop_begin(lanes.edges, firstAxis))
      live = both(live, edge);
    for (auto [total, combiner, term] :
         llvm::zip(totals, map.getCombinerKinds(), emitBlock(*map.getBody())))
      total = select(live, combine(combiner, total, term), total);
    return totals;
  }

  Value index = map.getIndices()[position];
  Value extent = lookup(map.getExtents()[position]);
  int64_t width = getWidths(map)[position];
  Value end = isTile(extent) ? getGreatest(extent) : extent;
  // A GPU counts in 32 bits with half the instructions.
  if (auto cast = end.getDefiningOp<arith::IndexCastOp>();
      cast && cast.getIn().getType().isInteger(32) &&
      root->hasAttr(df::kBlockAttr))
    end = cast.getIn();
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantOp::create(
        builder, builder.getIntegerAttr(end.getType(), value));
  };
  auto toIndex = [&](Value value) -> Value {
    return value.getType().isIndex()
               ? value
               : arith::IndexCastUIOp::create(builder, builder.getIndexType(),
                                              value);
  };
  auto emitTile = [&](Value origin, ValueRange carried, bool isFull) {
    enterAxis(index, toIndex(origin), width,
              isFull ? nullptr : toIndex(compute<arith::SubIOp>(end, origin)));
    if (isTile(extent))
      lanes.condition =
          both(lanes.condition, compute<arith::CmpIOp>(lookup(index), extent,
                                                       CmpIPredicate::slt));
    return emitTileLoops(map, position + 1, firstAxis, carried);
  };

  // Only the innermost loop runs its full tiles apart from the last, since each
  // loop that does so doubles the code.
  bool peels = !isPlain && width > 1 && position + 1 == map.getRank() &&
               !isTile(extent) && getOutermostMaps(map).empty();
  Value loopEnd =
      peels ? compute<arith::AndIOp>(compute<arith::MaxSIOp>(end, number(0)),
                                     number(-width))
            : end;
  totals = createFor(number(0), loopEnd, number(width), totals,
                     [&](Value origin, ValueRange carried) {
                       return emitTile(origin, carried, peels);
                     });
  if (!peels)
    return totals;
  return createIf(compute<arith::CmpIOp>(loopEnd, end, CmpIPredicate::slt),
                  ValueRange(totals).getTypes(), [&](bool hasRest) {
                    return hasRest ? emitTile(loopEnd, totals, false) : totals;
                  });
}

/// Emits an inner map that fills exactly one tile, and returns its terms.
Vectorizer::Values Vectorizer::emitSingleTile(df::MapOp map) {
  llvm::SaveAndRestore outer(lanes);
  for (auto [index, width] : llvm::zip(map.getIndices(), getWidths(map)))
    enterAxis(index, constant(0), width, nullptr);
  return broadcastToLanes(emitBlock(*map.getBody()));
}

Vectorizer::Values Vectorizer::emitInnerMap(df::MapOp map) {
  // Each lane keeps a total of its own, and they are combined once at the end.
  unsigned firstAxis = lanes.edges.size();
  Shape shape = lanes.shape;
  llvm::copy_if(getWidths(map), shape.begin() + firstAxis,
                [](int64_t width) { return width > 1; });
  SmallVector<Combiner> combiners = map.getCombinerKinds();
  Values totals;
  for (auto [combiner, type] : llvm::zip(combiners, map.getResultTypes()))
    totals.push_back(broadcast(
        arith::getIdentityValue(combiner, type, builder, map.getLoc()), shape));

  totals = getConstantIntValues(getAsOpFoldResult(map.getExtents())) ==
                   getWidths(map)
               ? emitSingleTile(map)
               : emitTileLoops(map, 0, firstAxis, totals);
  for (auto [total, combiner, init] :
       llvm::zip(totals, combiners, map.getInits()))
    total = combine(combiner, lookup(init), reduce(combiner, total, firstAxis));
  return totals;
}

void Vectorizer::run() {
  SmallVector<int64_t> widths = getWidths(root);
  Values origins, remaining;
  Value isFull;
  for (auto [dim, width, extent] : llvm::enumerate(widths, root.getExtents())) {
    origins.push_back(compute<arith::MulIOp>(
        tile::BlockIndexOp::create(builder, builder.getIndexType(), dim),
        constant(width)));
    remaining.push_back(
        getDivisor(extent) >= width
            ? nullptr
            : compute<arith::SubIOp>(lookup(extent), origins.back()));
    if (remaining.back())
      isFull =
          both(isFull, compute<arith::CmpIOp>(remaining.back(), constant(width),
                                              CmpIPredicate::sge));
  }
  auto emitTile = [&](bool full) {
    for (auto [dim, index] : llvm::enumerate(root.getIndices()))
      enterAxis(index, origins[dim], widths[dim],
                full ? nullptr : remaining[dim]);
    return emitBlock(*root.getBody());
  };

  // A tiled inner map already has two copies of its body.
  bool tilesInnerMaps =
      lanes.shape.size() > widths.size() - llvm::count(widths, 1);
  bool isSmall =
      computeProduct(widths) <= kSmallTile && getOutermostMaps(root).empty();
  if (isFull && !tilesInnerMaps && !isSmall && !isPlain)
    createIf(isFull, {}, emitTile);
  else
    emitTile(false);
}
