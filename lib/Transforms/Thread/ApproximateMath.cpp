//===- ApproximateMath.cpp - Short forms of math functions ----------------===//

#include "FloatBuilder.h"

#include "TileFlow/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_APPROXIMATEMATHPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;
using arith::FastMathFlags;

static bool mayApproximate(Operation *op) {
  if (!isa<math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op, math::Log1pOp,
           math::SqrtOp, math::RsqrtOp, arith::DivFOp>(op))
    return false;
  Type type = op->getResult(0).getType();
  if (!type.isF32() && !isShortFloat(type))
    return false;
  if (isa<math::ExpOp>(op) && isShortFloat(type))
    return true;
  FastMathFlags allowing = FastMathFlags::afn;
  if (isa<arith::DivFOp>(op))
    allowing = allowing | FastMathFlags::arcp;
  auto flags = cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr();
  return flags && bitEnumContainsAny(flags.getValue(), allowing);
}

/// Gives the result of `op` in f32.
static Value approximate(FloatBuilder &builder, Operation *op) {
  constexpr FastMathFlags kFast = FastMathFlags::afn;
  Value x = builder.widen(op->getOperand(0));
  auto exp = [&](float factor) -> Value {
    Value scale = builder.constant(factor * llvm::numbers::log2ef);
    return math::Exp2Op::create(builder, builder.multiply(x, scale), kFast);
  };
  auto log = [&](Value value) {
    Value binary = math::Log2Op::create(builder, value, kFast);
    return builder.multiply(binary, builder.constant(llvm::numbers::ln2f));
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](math::ExpOp power) {
        if (!power.getType().isBF16() ||
            bitEnumContainsAll(power.getFastmath(), kFast))
          return exp(1);
        Value root = exp(0.5);
        return builder.multiply(root, root);
      })
      .Case([&](math::LogOp) { return log(x); })
      .Case([&](math::Log1pOp) {
        return log(arith::AddFOp::create(builder, x, builder.constant(1)));
      })
      .Case([&](arith::DivFOp division) {
        Value divisor = builder.widen(division.getRhs());
        return builder.multiply(x, arith::DivFOp::create(builder,
                                                         builder.constant(1),
                                                         divisor, kFast));
      })
      .Case<math::Exp2Op, math::Log2Op, math::SqrtOp, math::RsqrtOp>(
          [&](auto same) -> Value {
            return decltype(same)::create(builder, x, kFast);
          });
}

namespace {
struct ApproximateMath
    : tileflow::impl::ApproximateMathPassBase<ApproximateMath> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (!mayApproximate(op))
        return;
      FloatBuilder builder(op);
      Value result = op->getResult(0);
      result.replaceAllUsesWith(
          builder.round(approximate(builder, op), result.getType()));
      op->erase();
    });
  }
};
} // namespace
