//===- FoldConditions.cpp - Comparisons that bounds decide ----------------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_FOLDCONDITIONSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
struct FoldConditions : tileflow::impl::FoldConditionsPassBase<FoldConditions> {
  void runOnOperation() override {
    // Such as the trips of a loop from `n - 1` down to `n - 2`.
    getOperation().walk([](arith::SubIOp difference) {
      if (!difference.getType().isIndex())
        return;
      LinearExpr value(difference.getResult());
      if (!value.isConstant())
        return;
      OpBuilder builder(difference);
      difference.replaceAllUsesWith(
          value.materialize(builder, difference.getLoc()));
      difference.erase();
    });
    getOperation().walk([](arith::CmpIOp compare) {
      std::optional<LinearExpr> margin = getMargin(compare);
      if (!margin)
        return;
      bool always = isProvablyNonNegative(*margin, compare);
      if (!always && !isProvablyNonNegative(*margin * -1 - 1, compare))
        return;
      OpBuilder builder(compare);
      compare->replaceAllUsesWith(arith::ConstantOp::create(
          builder, compare.getLoc(), builder.getBoolAttr(always)));
      compare.erase();
    });
  }
};
} // namespace
