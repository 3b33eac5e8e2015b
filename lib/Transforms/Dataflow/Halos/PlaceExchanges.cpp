//===- PlaceExchanges.cpp - The halo exchanges that reads need ------------===//
//
// 1. Each wait moves up to its start, so that an exchange is one step.
//    df-overlap-exchanges parts the two again, as far as is provably safe.
// 2. An array leaves an exchange of the user's if nothing needs the result.
// 3. A forward walk carries the set of stale halos. It adds an exchange where
//    one of them is needed, and takes the others out of the user's exchanges.
//
// Step 3 alone makes the program right, whatever step 2 has dropped.
//
//===----------------------------------------------------------------------===//

#include "HaloReads.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_PLACEEXCHANGESPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static constexpr StringLiteral kPass = "place-exchanges";

static bool isControlFlow(Operation *op) {
  return isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op);
}

/// `roots`, and the values from which the host computes them.
static SetVector<Value> getSources(ValueRange roots) {
  SetVector<Value> sources(llvm::from_range, roots);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value value = sources[next];
    Operation *op = value.getDefiningOp();
    op = op ? op : value.getParentBlock()->getParentOp();
    if (isa<func::FuncOp>(op))
      continue;
    sources.insert_range(op->getOperands());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        sources.insert_range(block.getTerminator()->getOperands());
  }
  return sources;
}

/// How many transients are in use on both sides of the start of `op`. An
/// exchange there would keep them from being fused away.
static size_t countTransientsAcross(Operation *op) {
  Block *block = op->getBlock();
  return llvm::count_if(block->getOps<df::TransientOp>(), [&](Value array) {
    SmallVector<Operation *> users = getUsersIn(block, array);
    return !users.empty() && !getHalo(array) &&
           users.front()->isBeforeInBlock(op) &&
           !users.back()->isBeforeInBlock(op);
  });
}

namespace {
/// A bit for each halo, in the order of their declarations.
using HaloSet = llvm::SmallBitVector;

/// What an op or a block does to the halos, once exchanges have been placed.
struct Effects {
  /// Must be current before it.
  HaloSet needed;
  /// Are current after it, unless it makes them stale again.
  HaloSet refreshed;
  HaloSet staled;

  HaloSet getStaleAfter(HaloSet stale) const {
    return stale.reset(refreshed) | staled;
  }
  HaloSet getNeededBefore(HaloSet later) const {
    return later.reset(refreshed | staled) | needed;
  }
};

class Placer {
public:
  Placer(func::FuncOp program, ArrayRef<df::HaloOp> halos)
      : program(program), halos(halos) {}
  LogicalResult run();

private:
  template <typename Test>
  HaloSet select(Test test) const {
    HaloSet set(halos.size());
    for (auto [position, halo] : llvm::enumerate(halos))
      set[position] = test(halo);
    return set;
  }
  HaloSet getNone() const { return HaloSet(halos.size()); }

  Effects getEffects(Operation *op);
  Effects findEffects(Operation *op);
  Effects getEffectsOfControlFlow(Operation *op);

  LogicalResult adopt(df::ExchangeStartOp start);
  bool isUnused(df::ExchangeStartOp start, unsigned halo);
  void drop(df::ExchangeStartOp start, const HaloSet &set, StringRef reason);

  LogicalResult placeWithin(Block &block, HaloSet stale);
  LogicalResult verifyAllRanksReach(Operation *op, df::HaloOp halo);
  void exchangeBefore(Operation *op, const HaloSet &set);

  func::FuncOp program;
  ArrayRef<df::HaloOp> halos;
  DenseMap<Operation *, Effects> effects;
  /// The loops and branches in which the user has written an exchange, and so
  /// has promised that all ranks take the same path.
  DenseSet<Operation *> collective;
};
} // namespace

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

Effects Placer::getEffects(Operation *op) {
  if (auto known = effects.find(op); known != effects.end())
    return known->second;
  Effects found = findEffects(op);
  // Exchanges come and go.
  if (op->getNumRegions())
    effects[op] = found;
  return found;
}

Effects Placer::findEffects(Operation *op) {
  HaloSet none = getNone();
  if (isControlFlow(op))
    return getEffectsOfControlFlow(op);
  if (auto declared = dyn_cast<df::HaloOp>(op)) {
    HaloSet own = select([&](df::HaloOp halo) { return halo == declared; });
    bool isStale =
        isa<BlockArgument>(declared.getArray()) && !declared.getCurrent();
    return {none, own, isStale ? own : none};
  }
  if (auto start = dyn_cast<df::ExchangeStartOp>(op))
    return {none, select([&](df::HaloOp halo) {
              return llvm::is_contained(start.getArrays(), halo.getArray());
            }),
            none};
  if (isa<func::ReturnOp>(op)) {
    HaloSet promised = select([](df::HaloOp halo) {
      return isa<BlockArgument>(halo.getArray()) && halo.getCurrent();
    });
    return {promised, promised, none};
  }
  if (df::communicates(op) || isPreparation(op))
    return {none, none, none};

  AccessSummary summary(op);
  HaloSet written =
      select([&](df::HaloOp halo) { return summary.writes(halo.getArray()); });
  HaloSet needed = select([&](df::HaloOp halo) {
    return llvm::any_of(summary.of(halo.getArray()), [&](const Access &access) {
      return !access.writes() && needsHalo(access, halo);
    });
  });
  if (summary.isOpaque())
    needed |= written;
  return {needed, needed, written};
}

/// What any path needs is exchanged ahead of `op`, unless a loop makes it stale
/// again. No exchange inside is sure to run.
Effects Placer::getEffectsOfControlFlow(Operation *op) {
  HaloSet needed = getNone(), staled = getNone();
  for (Region &region : op->getRegions())
    for (Block &block : region) {
      HaloSet first = getNone(), last = getNone();
      for (Operation &inner : llvm::reverse(block))
        first = getEffects(&inner).getNeededBefore(first);
      for (Operation &inner : block)
        last = getEffects(&inner).getStaleAfter(last);
      needed |= first;
      staled |= last;
    }
  if (!isa<scf::IfOp>(op))
    needed.reset(staled);
  return {needed, needed, staled};
}

//===----------------------------------------------------------------------===//
// The user's exchanges
//===----------------------------------------------------------------------===//

/// Makes an exchange one step, and tells it what has been declared.
LogicalResult Placer::adopt(df::ExchangeStartOp start) {
  start.getWait()->moveAfter(start);
  for (Operation *op = start; op != program; op = op->getParentOp())
    collective.insert(op->getParentOp());
  SmallVector<int64_t> dims;
  // A copy, because adding `owned` moves the operands.
  SmallVector<Value> arrays = start.getArrays();
  for (auto [position, array] : llvm::enumerate(arrays)) {
    df::HaloOp halo = getHalo(array);
    dims.push_back(halo ? int64_t(halo.getDim()) : start.getDim(position));
    if (!halo)
      continue;
    if (halo.getHandler() != start.getHandler())
      return emitError(start.getLoc(), "the halo of '")
             << df::getUserName(array) << "' is declared with the handler '"
             << df::getUserName(halo.getHandler()) << "', but exchanged by '"
             << df::getUserName(start.getHandler()) << "'";
    start.getOwnedMutable().assign(halo.getOwned());
  }
  start.setDims(dims);
  return success();
}

/// Whether what `start` brings is lost before any read, or the caller, sees it.
bool Placer::isUnused(df::ExchangeStartOp start, unsigned halo) {
  for (Operation *op = start->getNextNode(); op; op = op->getNextNode()) {
    Effects later = getEffects(op);
    if (later.needed[halo])
      return false;
    if (later.staled[halo] || later.refreshed[halo])
      return !isControlFlow(op);
  }
  Operation *transient = df::HaloOp(halos[halo]).getArray().getDefiningOp();
  return transient && transient->getBlock() == start->getBlock();
}

void Placer::drop(df::ExchangeStartOp start, const HaloSet &set,
                  StringRef reason) {
  SmallVector<Value> kept, dropped;
  SmallVector<int64_t> dims;
  for (auto [position, array] : llvm::enumerate(start.getArrays())) {
    const auto *halo = llvm::find(halos, getHalo(array));
    if (halo != halos.end() && set[halo - halos.begin()]) {
      dropped.push_back(array);
      continue;
    }
    kept.push_back(array);
    dims.push_back(start.getDim(position));
  }
  if (dropped.empty())
    return;
  remarkDone(start, kPass,
             "dropped the exchange of " + df::listUserNames(dropped) + ": " +
                 reason);
  df::ExchangeWaitOp wait = start.getWait();
  if (kept.empty()) {
    wait.erase();
    return start.erase();
  }
  start.getArraysMutable().assign(kept);
  start.setDims(dims);
  wait.getArraysMutable().assign(kept);
}

//===----------------------------------------------------------------------===//
// New exchanges
//===----------------------------------------------------------------------===//

/// Refuses an exchange on a path that ranks evidently choose for themselves.
LogicalResult Placer::verifyAllRanksReach(Operation *op, df::HaloOp halo) {
  SmallVector<Value> sizes;
  for (df::HaloOp any : halos) {
    sizes.push_back(any.getOwned());
    if (auto size = dyn_cast_if_present<Value>(
            df::getDeclaredSize(any.getArray(), any.getDim())))
      sizes.push_back(size);
  }
  SetVector<Value> local = getSources(sizes);
  auto differs = [&](Value value) {
    return isa<MemRefType>(value.getType()) ||
           (isa<BlockArgument>(value) && local.contains(value));
  };

  for (Operation *outer = op->getParentOp();
       outer != program && !collective.contains(outer);
       outer = outer->getParentOp()) {
    // Of a `for`, the bounds and the step.
    SmallVector<Value> choice(outer->getOperands().take_front(3));
    if (auto loop = dyn_cast<scf::WhileOp>(outer))
      choice = {loop.getConditionOp().getCondition()};
    if (isa<df::ReadOp>(op) || llvm::any_of(getSources(choice), differs))
      return emitError(op->getLoc(), "the halo of '")
             << df::getUserName(halo.getArray())
             << "' must be exchanged here, but the ranks may take different "
                "paths through the "
             << (isa<scf::IfOp>(outer) ? "branch" : "loop")
             << " around it; if they cannot, write the exchange yourself";
  }
  return success();
}

void Placer::exchangeBefore(Operation *op, const HaloSet &set) {
  Operation *position = op;
  size_t fewest = countTransientsAcross(op);
  for (Operation *earlier = op->getPrevNode(); earlier && fewest;
       earlier = earlier->getPrevNode()) {
    Effects passed = getEffects(earlier);
    if (df::communicates(earlier) ||
        set.anyCommon(passed.staled | passed.refreshed))
      break;
    if (size_t count = countTransientsAcross(earlier); count < fewest)
      std::tie(position, fewest) = std::pair(earlier, count);
  }

  SmallVector<Value> arrays;
  SmallVector<int64_t> dims;
  df::HaloOp halo;
  for (unsigned member : set.set_bits()) {
    halo = halos[member];
    arrays.push_back(halo.getArray());
    dims.push_back(int64_t(halo.getDim()));
  }
  OpBuilder builder(position);
  Value handle = df::ExchangeStartOp::create(
      builder, op->getLoc(), builder.getI64Type(), halo.getHandler(), arrays,
      halo.getOwned(), builder.getDenseI64ArrayAttr(dims));
  df::ExchangeWaitOp::create(builder, op->getLoc(), handle, arrays);
  remarkDone(op, kPass,
             "placed an exchange of " + df::listUserNames(arrays) +
                 (isa<func::ReturnOp>(op) ? " for the caller"
                                          : " for a read of the halo"));
}

LogicalResult Placer::placeWithin(Block &block, HaloSet stale) {
  // Each op, with what it or a later one will need if nothing is written first.
  SmallVector<std::pair<Operation *, HaloSet>> steps;
  HaloSet soon = getNone();
  for (Operation &op : llvm::reverse(block)) {
    soon = getEffects(&op).getNeededBefore(soon);
    if (!isa<df::ExchangeWaitOp>(op))
      steps.emplace_back(&op, soon);
  }

  for (auto &[op, wanted] : llvm::reverse(steps)) {
    Effects own = getEffects(op);
    while (stale.anyCommon(own.needed)) {
      df::HaloOp first = halos[(stale & own.needed).find_first()];
      if (failed(verifyAllRanksReach(op, first)))
        return failure();
      HaloSet set = stale & wanted & select([&](df::HaloOp halo) {
                      return halo.getHandler() == first.getHandler();
                    });
      exchangeBefore(op, set);
      stale.reset(set);
    }
    if (auto start = dyn_cast<df::ExchangeStartOp>(op))
      drop(start, ~stale, "the halo is still current");
    else if (isControlFlow(op))
      for (Region &region : op->getRegions())
        for (Block &inner : region)
          if (failed(placeWithin(
                  inner, isa<scf::IfOp>(op) ? stale : stale | own.staled)))
            return failure();
    stale = own.getStaleAfter(stale);
  }
  return success();
}

LogicalResult Placer::run() {
  llvm::MapVector<Value, LinearExpr> regions;
  for (df::HaloOp halo : halos) {
    if (failed(verifyReadsInMaps(halo)))
      return failure();
    LinearExpr owned(halo.getOwned());
    if (regions.try_emplace(halo.getHandler(), owned).first->second != owned)
      return emitError(halo.getLoc(), "the halo of '")
             << df::getUserName(halo.getArray())
             << "' must begin where the other halos of '"
             << df::getUserName(halo.getHandler()) << "' do";
  }

  auto starts = getHostOps<df::ExchangeStartOp>(program);
  for (df::ExchangeStartOp start : starts)
    if (failed(adopt(start)))
      return failure();
  for (df::ExchangeStartOp start : starts) {
    HaloSet unused = getEffects(start).refreshed;
    for (unsigned halo : llvm::to_vector(unused.set_bits()))
      unused[halo] = isUnused(start, halo);
    drop(start, unused, "no read needs the halo");
  }
  effects.clear();
  if (failed(placeWithin(program.front(), getNone())))
    return failure();

  auto builder = OpBuilder::atBlockBegin(&program.front());
  for (Value argument : program.getArguments())
    if (regions.contains(argument))
      df::ExchangeCompareOp::create(builder, program.getLoc(), argument);
  for (df::HaloOp halo : halos)
    halo.erase();
  return success();
}

namespace {
struct PlaceExchanges : tileflow::impl::PlaceExchangesPassBase<PlaceExchanges> {
  void runOnOperation() override {
    func::FuncOp program = getOperation();
    SmallVector<df::HaloOp> halos = getHostOps<df::HaloOp>(program);
    if (halos.empty())
      return;
    // Both would hide what is simply the next statement, or the same subscript.
    df::inlineTasklets(program);
    PatternRewriter rewriter(&getContext());
    program.walk([&](df::ScopeOp scope) {
      (void)df::ScopeOp::canonicalize(scope, rewriter);
    });
    if (failed(Placer(program, halos).run()))
      signalPassFailure();
  }
};
} // namespace
