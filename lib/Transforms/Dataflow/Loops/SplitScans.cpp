//===- SplitScans.cpp - Running totals computed ahead ---------------------===//
//
// A scalar loop may be sequential only because it uses a running total, as in
// a cumulative sum, or in a compaction that appends at `count`. Here maps
// compute the terms and their prefixes first. The loop then reads its total,
// and df-parallelize-loops can try again.
//
//===----------------------------------------------------------------------===//

#include "../Rewriting.h"

#include "TileFlow/Analysis/Accumulation.h"

#include "mlir/Transforms/RegionUtils.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SPLITSCANSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Each level of the scan gives a thread this many elements. One thread takes
/// all that is left above the last level.
static constexpr int64_t kGroup = 32;
static constexpr unsigned kLevels = 3;

namespace {
class Scanner {
public:
  Scanner(scf::ForOp loop, Combiner combiner, Type type)
      : builder(loop), loc(loop.getLoc()), combiner(combiner), type(type) {}

  /// Replaces each element by the combination of those before it, and stores
  /// that of all in `total`.
  void scan(Value array, Value size, Value total, unsigned levels);

private:
  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(builder, loc, value);
  }
  Value identity() { return createIdentity(builder, loc, combiner, type); }
  Value runThrough(Value array, const LinearExpr &first, Value count,
                   Value start, bool stores);

  OpBuilder builder;
  Location loc;
  Combiner combiner;
  Type type;
};
} // namespace

Value Scanner::runThrough(Value array, const LinearExpr &first, Value count,
                          Value start, bool stores) {
  auto body = [&](OpBuilder &inner, Location, Value index, ValueRange total) {
    LinearExpr element = first + LinearExpr(index);
    Value term = df::createRead(inner, loc, array, element);
    if (stores)
      df::createWrite(inner, loc, total[0], array, element);
    scf::YieldOp::create(
        inner, loc, createCombination(inner, loc, combiner, total[0], term));
  };
  return scf::ForOp::create(builder, loc, constant(0), count, constant(1),
                            start, body)
      .getResult(0);
}

void Scanner::scan(Value array, Value size, Value total, unsigned levels) {
  if (levels == 0) {
    createMap(builder, loc, {}, [&](ValueRange) {
      df::createWrite(builder, loc,
                      runThrough(array, 0, size, identity(), /*stores=*/true),
                      total);
    });
    return;
  }
  Value groups =
      arith::CeilDivSIOp::create(builder, loc, size, constant(kGroup));
  Value sums = df::createTransient(builder, loc, "prefix", type, groups);
  auto forEachGroup = [&](bool stores) {
    createMap(builder, loc, groups, [&](ValueRange indices) {
      LinearExpr group(indices[0]), first = group * kGroup;
      Value count = arith::MinSIOp::create(
          builder, loc, (LinearExpr(size) - first).materialize(builder, loc),
          constant(kGroup));
      Value start =
          stores ? df::createRead(builder, loc, sums, group) : identity();
      Value sum = runThrough(array, first, count, start, stores);
      if (!stores)
        df::createWrite(builder, loc, sum, sums, group);
    });
  };
  forEachGroup(/*stores=*/false);
  scan(sums, groups, total, levels - 1);
  forEachGroup(/*stores=*/true);
}

/// The greatest value of an integer made of small constants, none negative.
static std::optional<int64_t> getGreatest(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return llvm::isUInt<16>(*constant) ? constant : std::nullopt;
  Operation *op = value.getDefiningOp();
  SmallVector<Value> parts;
  if (auto branch = dyn_cast_if_present<scf::IfOp>(op)) {
    unsigned position = cast<OpResult>(value).getResultNumber();
    parts = {branch.thenYield().getOperand(position),
             branch.elseYield().getOperand(position)};
  } else if (isa_and_present<arith::SelectOp, arith::AddIOp>(op)) {
    parts = op->getOperands().take_back(2);
  } else if (isa_and_present<arith::IndexCastOp>(op)) {
    return getGreatest(op->getOperand(0));
  } else {
    bool isFlag = isa_and_present<arith::ExtUIOp>(op) &&
                  op->getOperand(0).getType().isInteger(1);
    return isFlag ? std::optional<int64_t>(1) : std::nullopt;
  }
  std::optional<int64_t> a = getGreatest(parts[0]), b = getGreatest(parts[1]);
  if (!a || !b)
    return std::nullopt;
  return isa<arith::AddIOp>(op) ? *a + *b : std::max(*a, *b);
}

/// `value`, with the branches in it taken as they are wherever `op` runs.
static LinearExpr resolveAt(Value value, Operation *op) {
  auto getSide = [&](Value condition) -> std::optional<bool> {
    for (Operation *inner = op; inner->getParentOp();
         inner = inner->getParentOp())
      if (auto branch = dyn_cast<scf::IfOp>(inner->getParentOp());
          branch && branch.getCondition() == condition)
        return inner->getBlock() == branch.thenBlock();
    return std::nullopt;
  };
  LinearExpr whole(value), resolved = whole;
  for (auto [atom, factor] : whole.getTerms()) {
    Operation *source = atom.getDefiningOp();
    std::optional<bool> side =
        isa_and_present<scf::IfOp, arith::SelectOp, arith::ExtUIOp>(source)
            ? getSide(source->getOperand(0))
            : std::nullopt;
    if (!side)
      continue;
    LinearExpr taken = *side;
    if (auto branch = dyn_cast<scf::IfOp>(source))
      taken = resolveAt((*side ? branch.thenYield() : branch.elseYield())
                            .getOperand(cast<OpResult>(atom).getResultNumber()),
                        op);
    else if (auto choice = dyn_cast<arith::SelectOp>(source))
      taken =
          resolveAt(*side ? choice.getTrueValue() : choice.getFalseValue(), op);
    resolved = resolved + (taken - LinearExpr(atom)) * factor;
  }
  return resolved;
}

/// Marks the writes at a count that never falls, and that rises in each
/// iteration that makes them.
static void markAppends(scf::ForOp loop, BlockArgument count) {
  loop.walk([&](df::WriteOp write) {
    LinearExpr rise =
        resolveAt(loop.getTiedLoopYieldedValue(count)->get(), write) -
        LinearExpr(count);
    if (rise.isConstant() && rise.getConstant() > 0 &&
        write->getParentOfType<LoopLikeOpInterface>() == loop &&
        isOneToOne({write, loop}, count))
      write->setAttr(kOrderedAttr, UnitAttr::get(loop.getContext()));
  });
}

/// Makes the loop read one of its carried values from an array of prefixes.
static void splitScan(scf::ForOp loop, BlockArgument carried,
                      Combiner combiner) {
  OpBuilder builder(loop);
  Location loc = loop.getLoc();
  Type own = carried.getType(), index = builder.getIndexType();
  Type type = own.isIndex() ? builder.getI64Type() : own;
  LinearExpr begin(loop.getLowerBound());
  Value count =
      (LinearExpr(loop.getUpperBound()) - begin).materialize(builder, loc);
  Value prefixes = df::createTransient(builder, loc, "prefix", type, count);
  OpOperand *end = loop.getTiedLoopYieldedValue(carried);
  df::WriteOp store;
  df::MapOp terms = createMap(builder, loc, count, [&](ValueRange indices) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(),
                createIndexCast(
                    builder,
                    (begin + LinearExpr(indices[0])).materialize(builder, loc),
                    loop.getInductionVar().getType()));
    // The term must turn out not to need any other carried value.
    for (Value other : loop.getRegionIterArgs())
      mapping.map(other, other);
    mapping.map(Value(carried),
                createIndexCast(builder,
                                createIdentity(builder, loc, combiner, type),
                                own));
    Value term = recompute(builder, end->get(), loop, mapping);
    store = df::createWrite(builder, loc, createIndexCast(builder, term, type),
                            prefixes, LinearExpr(indices[0]));
  });
  terms.walk([&](Operation *op) {
    if (isa<df::WriteOp, df::UpdateOp, df::AssertOp>(op) && op != store)
      op->erase();
  });
  IRRewriter rewriter(builder);
  (void)runRegionDCE(rewriter, terms->getRegions());
  auto isInTerms = [&](Operation *user) { return terms->isAncestor(user); };
  if (holds<df::TransientOp>(terms) ||
      AccessSummary(loop).mayChange(AccessSummary(terms)) ||
      llvm::any_of(loop.getRegionIterArgs(), [&](Value other) {
        return llvm::any_of(other.getUsers(), isInTerms);
      }))
    return terms.erase();

  Value total = df::createTransient(builder, loc, "total", type);
  Scanner(loop, combiner, type).scan(prefixes, count, total, kLevels);
  OpOperand *init = loop.getTiedLoopInit(carried);
  auto afterInit = [&](Value value) {
    return createCombination(builder, loc, combiner, init->get(),
                             createIndexCast(builder, value, own));
  };
  loop.getTiedLoopResult(carried).replaceAllUsesWith(
      afterInit(df::createRead(builder, loc, total)));

  builder.setInsertionPointToStart(loop.getBody());
  LinearExpr done = LinearExpr(loop.getInductionVar()) - begin;
  Value prefix = df::createRead(builder, loc, prefixes, done);
  if (std::optional<int64_t> step = getGreatest(store.getValue());
      step && combiner == Combiner::addi && type.isInteger(64)) {
    markAppends(loop, carried);
    // The clamp changes nothing, but shows that a compaction stays behind the
    // elements that it has yet to read.
    prefix = arith::MinUIOp::create(builder, loc,
                                    createIndexCast(builder, prefix, index),
                                    (done * *step).materialize(builder, loc));
  }
  carried.replaceAllUsesWith(afterInit(prefix));
  end->set(carried);
}

/// Whether linear subscripts already show that the loop must run in order.
static bool isRecurrence(scf::ForOp loop) {
  AccessSummary summary(loop);
  return summary.anyHazard(summary, [](const Access &a, const Access &b) {
    return a.writes() && !a.isIndirect() && !b.isIndirect() &&
           isa<df::ReadOp>(b.op) && mayPrecede(a, b);
  });
}

namespace {
struct SplitScans : tileflow::impl::SplitScansPassBase<SplitScans> {
  void runOnOperation() override {
    for (scf::ForOp loop : getHostOps<scf::ForOp>(getOperation())) {
      std::optional<IndexRange> range = getIndexRange(loop.getInductionVar());
      if (!range || !range->dense || loop.getNumResults() == 0 ||
          holds<df::MapOp>(loop) || isMemoryEffectFree(loop) ||
          isRecurrence(loop))
        continue;
      SmallVector<std::optional<Accumulation>> sums;
      for (BlockArgument carried : loop.getRegionIterArgs())
        sums.push_back(
            matchAccumulation(carried, *loop.getTiedLoopYieldedValue(carried)));
      if (!llvm::all_of(sums, [](auto &sum) { return sum.has_value(); }))
        continue;
      for (auto [carried, sum] : llvm::zip(loop.getRegionIterArgs(), sums))
        if (sum->isObserved)
          splitScan(loop, carried, sum->combiner);
    }
  }
};
} // namespace
