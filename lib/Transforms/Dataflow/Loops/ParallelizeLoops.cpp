//===- ParallelizeLoops.cpp - Loops that are maps -------------------------===//
//
// A loop is a map if its iterations meet only in ways that a map allows:
//
// - they accumulate into a carried value, or into an element;
// - one reads an element that a later one writes, so it sees the old contents;
// - they scatter through one write, of which the last wins.
//
// Transients that the body declares are private to each point already.
//
//===----------------------------------------------------------------------===//

#include "../PrivateArrays.h"

#include "TileFlow/Analysis/AccessSummary.h"
#include "TileFlow/Analysis/Accumulation.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_PARALLELIZELOOPSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
/// A read and a write that together amount to an update.
struct Update {
  df::ReadOp read;
  df::WriteOp write;
  Combiner combiner;
};

class Parallelizer {
public:
  Parallelizer(scf::ForOp loop, bool gpu)
      : loop(loop), summary(loop), gpu(gpu) {}

  /// Why the loop is no map; empty if it is one.
  std::string findObstacle();
  void convert();

private:
  void findUpdates(ArrayRef<Access> accesses);
  std::optional<Combiner> getCombiner(const Access &access) const;
  bool seesOwnWrite(const Access &read) const;
  bool canBeOrdered(const Access &write) const;
  bool isAllowed(const Access &earlier, const Access &later) const;

  scf::ForOp loop;
  AccessSummary summary;
  bool gpu;
  SmallVector<Combiner> combiners;
  SmallVector<Update> updates;
};
} // namespace

/// Adds the updates of elements that several iterations share.
void Parallelizer::findUpdates(ArrayRef<Access> accesses) {
  for (const Access &write : accesses)
    for (const Access &read : accesses) {
      if (!isa<df::WriteOp>(write.op) || !isa<df::ReadOp>(read.op) ||
          read.array != write.array ||
          getElementTypeOrSelf(read.array).isIndex() ||
          read.subscripts != write.subscripts ||
          read.op->getBlock() != write.op->getBlock() ||
          !read.op->isBeforeInBlock(write.op))
        continue;
      std::optional<Accumulation> sum =
          matchAccumulation(read.op->getResult(0), write.op->getOpOperand(0));
      if (!sum || sum->isObserved ||
          llvm::none_of(accesses, [&](const Access &other) {
            return other.writes() &&
                   (mayPrecede(other, write) || mayPrecede(write, other));
          }))
        continue;
      if (std::none_of(read.op->getIterator(), write.op->getIterator(),
                       [&](Operation &op) {
                         return AccessSummary(&op).mayChange(
                             read.within(read.op));
                       }))
        updates.push_back({cast<df::ReadOp>(read.op),
                           cast<df::WriteOp>(write.op), sum->combiner});
    }
}

std::optional<Combiner> Parallelizer::getCombiner(const Access &access) const {
  if (auto update = dyn_cast<df::UpdateOp>(access.op))
    return update.getCombiner();
  for (const Update &update : updates)
    if (update.read == access.op || update.write == access.op)
      return update.combiner;
  return std::nullopt;
}

/// Whether a read may see a write of its own iteration.
bool Parallelizer::seesOwnWrite(const Access &read) const {
  Block *body = &loop->getRegion(0).front();
  Operation *reader = body->findAncestorOpInBlock(*read.op);
  return llvm::any_of(summary.of(read.array), [&](const Access &write) {
    Operation *writer = body->findAncestorOpInBlock(*write.op);
    if (!write.writes() || reader->isBeforeInBlock(writer))
      return false;
    return writer == reader
               ? getReach(write.within(writer), read.within(reader)).inOrder
               : mayOverlap(write.within(writer), read.within(reader));
  });
}

/// Whether df-resolve-hazards can find the last iteration to make a write, by
/// running the body ahead without its writes.
bool Parallelizer::canBeOrdered(const Access &write) const {
  return isa<df::WriteOp>(write.op) && write.dependsOnData() &&
         write.getIndices().size() == 1 &&
         write.op->getParentOfType<LoopLikeOpInterface>() == loop &&
         loop->getNumResults() == 0 && llvm::none_of(summary, [&](auto &entry) {
           return llvm::any_of(entry.second, [&](const Access &read) {
             return !read.writes() && seesOwnWrite(read);
           });
         });
}

/// Whether points may meet as these accesses of two iterations do. Atomics cost
/// a CPU more than its other cores give. They also make a floating-point sum
/// vary from run to run, which only a scatter may.
bool Parallelizer::isAllowed(const Access &earlier, const Access &later) const {
  if (std::optional<Combiner> combiner = getCombiner(earlier)) {
    Value index = scf::ForOp(loop).getInductionVar();
    bool isExact = combiner != Combiner::addf && combiner != Combiner::mulf;
    if (combiner != getCombiner(later))
      return false;
    if (earlier.isIndirect() || later.isIndirect())
      return gpu &&
             (isExact || earlier.dependsOnData() || later.dependsOnData());
    bool needsAtomics = (earlier.uses(index) && later.uses(index)) ||
                        earlier.isInWindow() || later.isInWindow();
    return !needsAtomics || (gpu && isExact);
  }
  if (!earlier.writes())
    return !seesOwnWrite(earlier) &&
           LinearExpr(scf::ForOp(loop).getStep()).isConstant();
  return earlier.op == later.op &&
         (!isDefinedInside(earlier.op->getOperand(0), loop) ||
          (gpu && canBeOrdered(earlier)));
}

/// Whether the maps in the body could not become kernels of their own, and so
/// would be left to one block each.
static bool confinesMaps(scf::ForOp loop) {
  return llvm::any_of(getOutermostMaps(loop), [&](df::MapOp map) {
    if (map.getRank() == 0 || map.getNumResults())
      return false;
    for (Operation *op = map; op != loop;)
      if (op = op->getParentOp(); isa<scf::WhileOp>(op) || op->getNumResults())
        return true;
    return false;
  });
}

std::string Parallelizer::findObstacle() {
  if (summary.isOpaque())
    return "it calls a library";
  for (auto [start, end] :
       llvm::zip(loop.getRegionIterArgs(), *loop.getYieldedValuesMutable())) {
    std::optional<Accumulation> sum = matchAccumulation(start, end);
    if (!sum || sum->isObserved)
      return "each iteration needs a value from the one before";
    combiners.push_back(sum->combiner);
  }
  for (const auto &[array, accesses] : summary) {
    findUpdates(accesses);
    for (const Access &earlier : accesses)
      for (const Access &later : accesses)
        if ((earlier.writes() || later.writes()) &&
            mayPrecede(earlier, later) && !isAllowed(earlier, later))
          return "its iterations may depend on each other through '" +
                 df::getUserName(array) + "'";
  }
  if (confinesMaps(loop))
    return "the maps in it have more points to share out";
  std::string obstacle;
  loop.walk([&](df::TransientOp transient) {
    if (!getExpandedSizes(transient, loop))
      obstacle = "the size of '" + transient.getName().str() +
                 "' is not known before it runs";
  });
  return obstacle;
}

void Parallelizer::convert() {
  for (Update &update : updates) {
    OpBuilder builder(update.read);
    update.read.replaceAllUsesWith(createIdentity(
        builder, update.read.getLoc(), update.combiner, update.read.getType()));
    update.read.erase();
    builder.setInsertionPoint(update.write);
    df::createUpdate(builder, update.write.getLoc(), update.combiner,
                     update.write.getValue(), update.write.getArray(),
                     df::getSubscripts(update.write));
    update.write.erase();
  }

  IRRewriter rewriter(loop);
  Location loc = loop.getLoc();
  LinearExpr begin(loop.getLowerBound());
  Value step = LinearExpr(loop.getStep()).materialize(rewriter, loc);
  Value count = rewriter.createOrFold<arith::CeilDivSIOp>(
      loc,
      (LinearExpr(loop.getUpperBound()) - begin).materialize(rewriter, loc),
      step);
  // An index has no combiners.
  auto toCombinable = [&](Value value) {
    return value.getType().isIndex()
               ? createIndexCast(rewriter, value, rewriter.getI64Type())
               : value;
  };
  auto map = df::MapOp::create(
      rewriter, loc, count,
      llvm::map_to_vector(loop.getInitArgs(), toCombinable), combiners);
  for (auto [old, result] : llvm::zip(loop.getResults(), map.getResults()))
    old.replaceAllUsesWith(createIndexCast(rewriter, result, old.getType()));
  rewriter.setInsertionPoint(map.getYield());
  Value offset =
      rewriter.createOrFold<arith::MulIOp>(loc, map.getIndices()[0], step);
  SmallVector<Value> arguments{
      (begin + LinearExpr(offset)).materialize(rewriter, loc)};
  for (auto [combiner, type] : llvm::zip(combiners, map.getResultTypes()))
    arguments.push_back(createIdentity(rewriter, loc, combiner, type));
  for (auto [argument, type] :
       llvm::zip(arguments, loop.getBody()->getArgumentTypes()))
    argument = createIndexCast(rewriter, argument, type);

  Operation *yield = loop.getBody()->getTerminator();
  rewriter.inlineBlockBefore(loop.getBody(), map.getYield(), arguments);
  map.getYield()->setOperands(
      llvm::map_to_vector(yield->getOperands(), toCombinable));
  yield->erase();
  loop.erase();
}

namespace {
struct ParallelizeLoops
    : tileflow::impl::ParallelizeLoopsPassBase<ParallelizeLoops> {
  using Base::Base;

  void runOnOperation() override {
    for (scf::ForOp loop : getHostOps<scf::ForOp>(getOperation())) {
      // Arithmetic on sizes is best left to the host.
      if (!getIndexRange(loop.getInductionVar()) || isScheduled(loop) ||
          isMemoryEffectFree(loop))
        continue;

      Parallelizer parallelizer(loop, gpu);
      std::string obstacle = parallelizer.findObstacle();
      if (obstacle.empty())
        parallelizer.convert();
      else if (report)
        remarkMissed(loop, "parallelize-loops",
                     "this loop runs in order: " + obstacle);
    }
  }
};
} // namespace
