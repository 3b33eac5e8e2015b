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

/// Whether a value is only scaled and then rounded to 16 bits, so that a small
/// relative error in it is one in the result.
static bool isOnlyRounded(Value value, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 4;
  return llvm::all_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<arith::TruncFOp>(user))
      return isShortFloat(user->getResult(0).getType());
    bool scales = isa<arith::MulFOp>(user) ||
                  (isa<arith::DivFOp>(user) && use.getOperandNumber() == 0);
    return scales && depth < kMaxDepth &&
           isOnlyRounded(user->getResult(0), depth + 1);
  });
}

/// Whether `op` is an exp whose result ends up in 16 bits, or divides one.
static bool isRoundedPower(Operation *op) {
  if (isa<math::ExpOp>(op))
    return isShortFloat(op->getResult(0).getType()) ||
           isOnlyRounded(op->getResult(0));
  auto division = dyn_cast<arith::DivFOp>(op);
  auto power =
      division ? division.getLhs().getDefiningOp<math::ExpOp>() : nullptr;
  return power && power.getType().isF32() && isOnlyRounded(power);
}

static bool hasFastFlag(Operation *op) {
  FastMathFlags allowing = FastMathFlags::afn;
  if (isa<arith::DivFOp>(op))
    allowing = allowing | FastMathFlags::arcp;
  auto flags = cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr();
  return flags && bitEnumContainsAny(flags.getValue(), allowing);
}

/// Within 2 ulp for all operands. The scale keeps the reciprocal normal.
static Value divideClosely(FloatBuilder &builder, Value x, Value divisor) {
  auto exceeds = [&](float bound) {
    return builder.compare(arith::CmpFPredicate::OGT, builder.abs(divisor),
                           builder.constant(bound));
  };
  Value scale =
      builder.select(exceeds(0x1p64f), builder.constant(0x1p-32f),
                     builder.select(exceeds(0x1p-64f), builder.constant(1),
                                    builder.constant(0x1p32f)));
  return builder.multiply(
      builder.multiply(x, scale),
      arith::DivFOp::create(builder, builder.constant(1),
                            builder.multiply(divisor, scale),
                            FastMathFlags::afn));
}

static bool mayApproximate(Operation *op) {
  if (!isa<math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op, math::Log1pOp,
           math::SqrtOp, math::RsqrtOp, arith::DivFOp>(op))
    return false;
  Type type = op->getResult(0).getType();
  return (type.isF32() || isShortFloat(type)) &&
         (hasFastFlag(op) || isRoundedPower(op));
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
        if (power.getType().isF16() || hasFastFlag(power))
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
        if (!hasFastFlag(division))
          return divideClosely(builder, x, divisor);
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
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (mayApproximate(op))
        ops.push_back(op);
    });
    for (Operation *op : ops) {
      FloatBuilder builder(op);
      Value result = op->getResult(0);
      result.replaceAllUsesWith(
          builder.round(approximate(builder, op), result.getType()));
      op->erase();
    }
  }
};
} // namespace
