//===- OverlapExchanges.cpp - Work while halos travel ---------------------===//
//
// A sweep goes up from each start, and down from each wait, as far as the next
// op that communicates. What depends on the exchange, or on anything that does,
// stays on its side; the rest crosses over, in its order. Ranks may differ in
// what crosses, since the order of their communication stays the same.
//
//===----------------------------------------------------------------------===//

#include "../Rewriting.h"

#include "TileFlow/Dialect/Dataflow/Exchanges.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_OVERLAPEXCHANGESPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
/// The ops that cannot run during an exchange.
class Dependents {
public:
  explicit Dependents(df::ExchangeStartOp start) : start(start) {}

  bool conflictWith(const AccessSummary &work) {
    return needsExchange(work) ||
           llvm::any_of(summaries, [&](const AccessSummary &dependent) {
             return work.conflictsWith(dependent);
           });
  }
  void add(AccessSummary work) { summaries.push_back(std::move(work)); }

private:
  bool needsExchange(const AccessSummary &work);

  df::ExchangeStartOp start;
  std::vector<AccessSummary> summaries;
};
} // namespace

/// The handler may read an owned point at any time, so every write conflicts.
bool Dependents::needsExchange(const AccessSummary &work) {
  for (auto [position, array] : llvm::enumerate(start.getArrays())) {
    if (work.writes(array))
      return true;
    for (const Access &read : work.of(array))
      if (!start.getOwned() || read.array != array ||
          !isProvablyNonNegative(LinearExpr(start.getOwned()) -
                                     read.subscripts[start.getDim(position)] -
                                     1,
                                 read.op))
        return true;
  }
  return false;
}

static void startEarly(df::ExchangeStartOp start) {
  Dependents dependents(start);
  SetVector<Value> inputs = getInputs(start);
  Operation *op = start->getPrevNode();
  while (op && !df::communicates(op)) {
    Operation *earlier = op->getPrevNode();
    AccessSummary work(op);
    // A size stays, since later passes may ask for it ahead of any access.
    if (isPreparation(op) || mayStop(op) || dependents.conflictWith(work) ||
        llvm::any_of(op->getResults(),
                     [&](Value result) { return inputs.contains(result); })) {
      inputs.set_union(getInputs(op));
      dependents.add(std::move(work));
    } else {
      op->moveAfter(start);
    }
    op = earlier;
  }
}

static void waitLate(df::ExchangeWaitOp wait) {
  Dependents dependents(wait.getStart());
  DenseSet<Operation *> staying;
  Operation *op = wait->getNextNode();
  while (!op->hasTrait<OpTrait::IsTerminator>() && !df::communicates(op)) {
    Operation *later = op->getNextNode();
    AccessSummary work(op);
    if (dependents.conflictWith(work) ||
        llvm::any_of(getInputs(op), [&](Value input) {
          return staying.contains(input.getDefiningOp());
        })) {
      if (mayStop(op))
        return;
      staying.insert(op);
      dependents.add(std::move(work));
    } else {
      op->moveBefore(wait);
    }
    op = later;
  }
}

namespace {
struct OverlapExchanges
    : tileflow::impl::OverlapExchangesPassBase<OverlapExchanges> {
  void runOnOperation() override {
    auto starts = getHostOps<df::ExchangeStartOp>(getOperation());
    llvm::for_each(starts, startEarly);
    for (df::ExchangeStartOp start : starts) {
      waitLate(start.getWait());
      if (std::any_of(start->getIterator(), start.getWait()->getIterator(),
                      [](Operation &op) { return holds<df::MapOp>(&op); }))
        remarkDone(start, "overlap-exchanges",
                   "other work runs during the exchange of " +
                       df::listUserNames(start.getArrays()));
    }
  }
};
} // namespace
