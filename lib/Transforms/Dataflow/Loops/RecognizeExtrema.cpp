//===- RecognizeExtrema.cpp - Maxima written as comparisons ---------------===//

#include "../Rewriting.h"

#include "llvm/ADT/StringSwitch.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_RECOGNIZEEXTREMAPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// The combiner that gives `x` where `condition` holds, and else `other`.
static std::optional<Combiner> getExtremum(Value condition, Value x,
                                           Value other) {
  Operation *compare = condition.getDefiningOp();
  if (!isa_and_present<arith::CmpFOp, arith::CmpIOp>(compare) ||
      x.getType().isIndex())
    return std::nullopt;
  bool isMirrored = llvm::equal(compare->getOperands(), ValueRange{other, x});
  if (!isMirrored && !llvm::equal(compare->getOperands(), ValueRange{x, other}))
    return std::nullopt;
  auto floats = dyn_cast<arith::CmpFOp>(compare);
  auto choose = [&](Combiner greater, Combiner less) {
    return isMirrored ? less : greater;
  };
  return llvm::StringSwitch<std::optional<Combiner>>(
             floats
                 ? stringifyEnum(floats.getPredicate())
                 : stringifyEnum(cast<arith::CmpIOp>(compare).getPredicate()))
      .Cases({"ogt", "oge"}, choose(Combiner::maximumf, Combiner::minimumf))
      .Cases({"olt", "ole"}, choose(Combiner::minimumf, Combiner::maximumf))
      .Cases({"sgt", "sge"}, choose(Combiner::maxs, Combiner::mins))
      .Cases({"slt", "sle"}, choose(Combiner::mins, Combiner::maxs))
      .Default(std::nullopt);
}

/// Rewrites `if x > best: best = x`, and its like, with a combiner.
static void recognizeExtremum(Value best) {
  for (Operation *user : llvm::to_vector(best.getUsers())) {
    auto select = dyn_cast<arith::SelectOp>(user);
    if (!select || select.getFalseValue() != best ||
        select.getTrueValue() == best)
      continue;
    Value term = select.getTrueValue();
    std::optional<Combiner> combiner =
        getExtremum(select.getCondition(), term, best);
    if (!combiner)
      continue;
    OpBuilder builder(select);
    Location loc = select.getLoc();
    // The comparison passes over a NaN, which the combiner would pass on.
    if (isa<FloatType>(term.getType()))
      term = arith::SelectOp::create(
          builder, loc,
          arith::CmpFOp::create(builder, loc, arith::CmpFPredicate::ORD, term,
                                term),
          term, createIdentity(builder, loc, *combiner, term.getType()));
    select.replaceAllUsesWith(
        createCombination(builder, loc, *combiner, best, term));
    Operation *comparison = select.getCondition().getDefiningOp();
    select.erase();
    if (comparison->use_empty())
      comparison->erase();
    return;
  }
}

namespace {
struct RecognizeExtrema
    : tileflow::impl::RecognizeExtremaPassBase<RecognizeExtrema> {
  void runOnOperation() override {
    for (scf::ForOp loop : getHostOps<scf::ForOp>(getOperation()))
      llvm::for_each(loop.getRegionIterArgs(), recognizeExtremum);
  }
};
} // namespace
