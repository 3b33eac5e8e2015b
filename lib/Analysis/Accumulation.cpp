//===- Accumulation.cpp - Values that only add up -------------------------===//

#include "TileFlow/Analysis/Accumulation.h"

#include "TileFlow/Dialect/Dataflow/Dataflow.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tileflow;

std::optional<Combiner> tileflow::getCombiner(OpOperand &use) {
  using Result = std::optional<Combiner>;
  auto ifFirst = [&](Combiner combiner) {
    return use.getOperandNumber() == 0 ? Result(combiner) : std::nullopt;
  };
  return TypeSwitch<Operation *, Result>(use.getOwner())
      .Case<arith::AddFOp, complex::AddOp>([](auto) { return Combiner::addf; })
      .Case([](arith::AddIOp) { return Combiner::addi; })
      .Case<arith::SubFOp, complex::SubOp>(
          [&](auto) { return ifFirst(Combiner::addf); })
      .Case([&](arith::SubIOp) { return ifFirst(Combiner::addi); })
      .Case([](arith::MulFOp) { return Combiner::mulf; })
      .Case([](arith::MulIOp) { return Combiner::muli; })
      .Case([](arith::MaximumFOp) { return Combiner::maximumf; })
      .Case([](arith::MinimumFOp) { return Combiner::minimumf; })
      .Case([](arith::MaxNumFOp) { return Combiner::maxnumf; })
      .Case([](arith::MinNumFOp) { return Combiner::minnumf; })
      .Case([](arith::MaxSIOp) { return Combiner::maxs; })
      .Case([](arith::MinSIOp) { return Combiner::mins; })
      .Case([](arith::MaxUIOp) { return Combiner::maxu; })
      .Case([](arith::MinUIOp) { return Combiner::minu; })
      .Case([](arith::AndIOp) { return Combiner::andi; })
      .Case([](arith::OrIOp) { return Combiner::ori; })
      .Case([](arith::XOrIOp) { return Combiner::xori; })
      .Default(std::nullopt);
}

namespace {
/// Walks back from the end, collecting the uses that pass a total on.
class Matcher {
public:
  explicit Matcher(Value start);
  bool isTotal(OpOperand &use);
  std::optional<Accumulation> finish();

private:
  bool isTotal(Value value);
  bool combines(std::optional<Combiner> kind);

  Value start;
  /// Every value that `start` may influence, other than through memory.
  SetVector<Value> dependent, totals;
  DenseSet<OpOperand *> links;
  std::optional<Combiner> combiner;
};
} // namespace

Matcher::Matcher(Value start) : start(start) {
  dependent.insert(start);
  for (size_t next = 0; next < dependent.size(); ++next)
    for (OpOperand &use : dependent[next].getUses()) {
      Operation *user = use.getOwner();
      bool leaves = user->hasTrait<OpTrait::IsTerminator>();
      Operation *op = leaves ? user->getParentOp() : user;
      if (leaves && user->getBlock() == start.getParentBlock())
        continue;
      // Each value that a loop or branch carries keeps to its own position.
      auto loop = dyn_cast<scf::ForOp>(op);
      if (loop && (leaves || loop.getTiedLoopResult(&use))) {
        unsigned position =
            leaves ? use.getOperandNumber()
                   : loop.getTiedLoopResult(&use).getResultNumber();
        dependent.insert(loop.getResult(position));
        dependent.insert(loop.getRegionIterArg(position));
      } else if (auto map = dyn_cast<df::MapOp>(user);
                 map && use.getOperandNumber() >= map.getRank()) {
        dependent.insert(map.getResult(use.getOperandNumber() - map.getRank()));
      } else if (leaves && isa<scf::IfOp, df::MapOp>(op)) {
        dependent.insert(op->getResult(use.getOperandNumber()));
      } else {
        dependent.insert_range(op->getResults());
        for (Region &region : op->getRegions())
          dependent.insert_range(region.getArguments());
      }
    }
}

bool Matcher::combines(std::optional<Combiner> kind) {
  if (!combiner)
    combiner = kind;
  return kind && kind == combiner;
}

bool Matcher::isTotal(OpOperand &use) {
  links.insert(&use);
  return dependent.contains(use.get()) && isTotal(use.get());
}

bool Matcher::isTotal(Value value) {
  if (!totals.insert(value) || value == start)
    return true;
  auto isFree = [&](ValueRange values) {
    return llvm::none_of(values,
                         [&](Value v) { return dependent.contains(v); });
  };
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    return loop && argument != loop.getInductionVar() &&
           isTotal(loop.getTiedLoopResult(argument));
  }
  unsigned position = cast<OpResult>(value).getResultNumber();
  return TypeSwitch<Operation *, bool>(value.getDefiningOp())
      .Case([&](arith::SelectOp select) {
        return isFree(select.getCondition()) &&
               isTotal(select.getTrueValueMutable()) &&
               isTotal(select.getFalseValueMutable());
      })
      .Case([&](arith::IndexCastOp cast) {
        return (cast.getType().isInteger(64) ||
                cast.getIn().getType().isInteger(64)) &&
               isTotal(cast.getInMutable());
      })
      .Case([&](scf::IfOp branch) {
        return isFree(branch.getCondition()) &&
               isTotal(branch.thenYield()->getOpOperand(position)) &&
               isTotal(branch.elseYield()->getOpOperand(position));
      })
      .Case([&](scf::ForOp loop) {
        return isFree(loop->getOperands().take_front(
                   loop.getNumControlOperands())) &&
               isTotal(loop.getInitArgsMutable()[position]) &&
               isTotal(loop.getBody()->getTerminator()->getOpOperand(position));
      })
      .Case([&](df::MapOp map) {
        return isFree(map.getExtents()) &&
               isFree(map.getYield().getOperand(position)) &&
               combines(map.getCombinerKinds()[position]) &&
               isTotal(map.getInitsMutable()[position]);
      })
      .Default([&](Operation *op) {
        if (op->getNumOperands() != 2)
          return false;
        unsigned side = isFree(op->getOperand(0));
        return isFree(op->getOperand(1 - side)) &&
               combines(getCombiner(op->getOpOperand(side))) &&
               isTotal(op->getOpOperand(side));
      });
}

std::optional<Accumulation> Matcher::finish() {
  if (!combiner)
    return std::nullopt;
  Accumulation accumulation{*combiner};
  for (Value total : totals)
    for (OpOperand &use : total.getUses())
      accumulation.isObserved |= !links.contains(&use);
  return accumulation;
}

std::optional<Accumulation> tileflow::matchAccumulation(Value start,
                                                        OpOperand &end) {
  // Each step in 16 bits rounds so coarsely that the order is part of the sum.
  if (isShortFloat(start.getType()))
    return std::nullopt;
  Matcher matcher(start);
  return matcher.isTotal(end) ? matcher.finish() : std::nullopt;
}
