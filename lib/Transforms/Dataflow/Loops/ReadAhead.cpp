//===- ReadAhead.cpp - The loads of several steps in flight ---------------===//
//
//   for j {                      for j step 2 {
//     y = f(y, x[j])      =>       a = x[j]; b = x[j + 1]
//     out[j] = y                   y = f(y, a); out[j] = y
//   }                              y = f(y, b); out[j + 1] = y
//                                }
//
// A thread would else wait for memory at every step: the assembler moves no
// load ahead of a store, and such kernels have few warps to hide the wait. The
// loop itself stays, for the steps that are left over.
//
//===----------------------------------------------------------------------===//

#include "../Gathers.h"
#include "../Rewriting.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_READAHEADPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static constexpr int64_t kMaxRegistersAhead = 128;
/// For one loop, and for all the loops of a kernel.
static constexpr int64_t kMaxUnrolledOps = 512, kMaxOpsInKernel = 1024;
/// Up to here, a loop of known length is left to the unroller.
static constexpr int64_t kShortLoop = 16;

/// Whether a loop may be long, holds no other, and is the same for all lanes.
static bool isPlainLoop(scf::ForOp loop) {
  auto map = loop->getParentOfType<df::MapOp>();
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  std::optional<APInt> trips = loop.getStaticTripCount();
  return loop.getInductionVar().getType().isIndex() &&
         getIndexRange(loop.getInductionVar()) && step &&
         llvm::isInt<32>(*step) && (!trips || trips->ugt(kShortLoop)) &&
         LinearExpr(loop.getLowerBound()).isInvariantIn(map) &&
         LinearExpr(loop.getUpperBound()).isInvariantIn(map) &&
         llvm::none_of(*loop.getBody(), [](Operation &op) {
           return holds<LoopLikeOpInterface, df::MapOp, df::TransientOp>(&op);
         });
}

/// Whether a read gives the same if it goes ahead of all writes of its own step
/// and of the earlier ones.
static bool isUnwritten(df::ReadOp op, scf::ForOp loop,
                        const AccessSummary &summary) {
  Access read(op, loop);
  return llvm::none_of(summary.of(read.array), [&](const Access &write) {
    if (!write.writes())
      return false;
    Operation *step = loop.getBody()->findAncestorOpInBlock(*write.op);
    return write.array != read.array || mayPrecede(write, read) ||
           (step->isBeforeInBlock(op) &&
            mayOverlap(write.within(step), read.within(op)));
  });
}

/// The reads of a step that need nothing from the steps before.
static SmallVector<Value> getEarlyReads(scf::ForOp loop) {
  AccessSummary summary(loop);
  if (summary.isOpaque())
    return {};
  SmallVector<Value> reads;
  for (auto read : loop.getBody()->getOps<df::ReadOp>()) {
    auto isKnownEarly = [&](Operation *op) {
      return (op == read || isPure(op)) &&
             llvm::none_of(getInputs(op), [&](Value input) {
               return llvm::is_contained(loop.getRegionIterArgs(), input);
             });
    };
    if (llvm::all_of(getSlice(read.getResult(), loop.getBody()),
                     isKnownEarly) &&
        isUnwritten(read, loop, summary))
      reads.push_back(read);
  }
  return reads;
}

/// Has a new loop take the steps of `loop` in groups, and do the ops `early` of
/// a whole group first.
static void takeInGroups(scf::ForOp loop, ArrayRef<Operation *> early,
                         int64_t steps) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  int64_t step = *getConstantIntValue(loop.getStep());
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  Value begin = loop.getLowerBound(), stride = constant(steps * step);
  Value end = builder.createOrFold<arith::MaxSIOp>(loop.getUpperBound(), begin);
  Value rest = builder.createOrFold<arith::RemUIOp>(
      builder.createOrFold<arith::SubIOp>(end, begin), stride);
  end = builder.createOrFold<arith::SubIOp>(end, rest);
  auto groups =
      scf::ForOp::create(builder, begin, end, stride, loop.getInitArgs(),
                         [](OpBuilder &, Location, Value, ValueRange) {});

  builder.setInsertionPointToStart(groups.getBody());
  SmallVector<IRMapping, 0> copies(steps);
  for (auto [number, copy] : llvm::enumerate(copies)) {
    copy.map(loop.getInductionVar(),
             builder.createOrFold<arith::AddIOp>(
                 groups.getInductionVar(),
                 constant(static_cast<int64_t>(number) * step)));
    for (Operation *op : early)
      builder.clone(*op, copy);
  }
  auto carried = llvm::to_vector_of<Value>(groups.getRegionIterArgs());
  for (IRMapping &copy : copies) {
    copy.map(loop.getRegionIterArgs(), carried);
    for (Operation &op : loop.getBody()->without_terminator())
      if (!copy.contains(&op))
        builder.clone(op, copy);
    carried = llvm::map_to_vector(loop.getYieldedValues(), [&](Value value) {
      return copy.lookupOrDefault(value);
    });
  }
  scf::YieldOp::create(builder, carried);
  loop.setLowerBound(end);
  loop.getInitArgsMutable().assign(groups.getResults());
}

/// A scan carries a value and stores as it goes. If it calls functions such as
/// `exp`, its steps are long, and so is their code.
static int64_t getDefaultSteps(scf::ForOp loop) {
  if (!loop.getNumResults() || !holds<df::WriteOp>(loop))
    return 1;
  WalkResult calls = loop.walk([](Operation *op) {
    return isa<math::MathDialect>(op->getDialect()) && !isa<math::AbsFOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return calls.wasInterrupted() ? 4 : 16;
}

static void readAhead(scf::ForOp loop, df::MapOp kernel, int64_t maxOps) {
  SmallVector<Value> reads = getEarlyReads(loop);
  if (reads.empty())
    return;
  int64_t registers = 0;
  for (Value read : reads)
    registers += countRegisters(read.getType());
  int64_t most = std::min(kMaxRegistersAhead / registers,
                          maxOps / CodeSize(loop.getOperation()).ops);
  if (most < 2)
    return;
  int64_t steps =
      std::min(choose(kernel, Choice::Ahead, getDefaultSteps(loop)), most);
  if (steps == 1)
    return;
  remarkDone(loop, "read-ahead",
             "this loop loads for " + Twine(steps) + " steps at once");
  takeInGroups(loop, getSlice(reads, loop.getBody()), steps);
}

namespace {
struct ReadAhead : tileflow::impl::ReadAheadPassBase<ReadAhead> {
  void runOnOperation() override {
    for (df::MapOp kernel : getOutermostMaps(getOperation())) {
      // Resident steps and row variants have their registers planned.
      if (kernel->getParentOfType<df::ResidentOp>() ||
          !getOutermostMaps(kernel).empty())
        continue;
      SmallVector<scf::ForOp> loops;
      kernel.walk([&](scf::ForOp loop) {
        if (isPlainLoop(loop))
          loops.push_back(loop);
      });
      for (scf::ForOp loop : loops)
        readAhead(
            loop, kernel,
            std::min(kMaxUnrolledOps, kMaxOpsInKernel / int64_t(loops.size())));
    }
  }
};
} // namespace
