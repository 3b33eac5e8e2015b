//===- NarrowFloats.cpp - Wide arithmetic on 16-bit numbers ---------------===//
//
// LLVM narrows some of these too, but after pairs are packed, and it keeps the
// flag that lets a wide product fuse with a sum, which would skip a rounding.
//
//===----------------------------------------------------------------------===//

#include "FloatBuilder.h"

#include "TileFlow/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_NARROWFLOATSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
/// Finds the wide values that a 16-bit type holds exactly, and computes them in
/// that type.
class Narrower {
public:
  explicit Narrower(Type type) : type(cast<FloatType>(type)) {}

  bool fits(Value value);
  bool operandsFit(Operation *op) {
    return llvm::all_of(op->getOperands(), [&](Value operand) {
      return !isa<FloatType>(operand.getType()) || fits(operand);
    });
  }
  /// Takes a value that fits, or the result of an op whose operands do.
  Value narrow(Value value);
  void narrowCarried(scf::ForOp loop, BlockArgument carried);

private:
  std::optional<APFloat> getExactConstant(Value value) const;

  FloatType type;
  DenseMap<Value, bool> fitting;
  DenseMap<Value, Value> narrowed;
  bool hasSeenWidening = false;
};
} // namespace

std::optional<APFloat> Narrower::getExactConstant(Value value) const {
  APFloat constant(0.0);
  bool isInexact = true;
  if (matchPattern(value, m_ConstantFloat(&constant)))
    constant.convert(FloatType(type).getFloatSemantics(),
                     APFloat::rmNearestTiesToEven, &isInexact);
  return isInexact ? std::nullopt : std::optional(constant);
}

bool Narrower::fits(Value value) {
  if (auto known = fitting.find(value); known != fitting.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  bool result;
  if (auto widening = dyn_cast_if_present<arith::ExtFOp>(op)) {
    result = widening.getIn().getType() == type;
    hasSeenWidening |= result;
  } else if (isa_and_present<arith::MaximumFOp, arith::MinimumFOp,
                             arith::MaxNumFOp, arith::MinNumFOp, arith::NegFOp,
                             math::AbsFOp, arith::SelectOp>(op)) {
    result = operandsFit(op);
  } else {
    result = getExactConstant(value).has_value();
  }
  return fitting[value] = result;
}

Value Narrower::narrow(Value value) {
  if (!isa<FloatType>(value.getType()) || value.getType() == type)
    return value;
  if (auto widening = value.getDefiningOp<arith::ExtFOp>())
    return widening.getIn();
  if (Value known = narrowed.lookup(value))
    return known;
  Operation *op = value.getDefiningOp();
  FloatBuilder builder(op);
  if (std::optional<APFloat> constant = getExactConstant(value))
    return arith::ConstantFloatOp::create(builder, type, *constant);
  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return narrow(operand); });
  return narrowed[value] =
             builder
                 .create(op->getLoc(), op->getName().getIdentifier(), operands,
                         Type(type))
                 ->getResult(0);
}

void Narrower::narrowCarried(scf::ForOp loop, BlockArgument carried) {
  OpOperand *first = loop.getTiedLoopInit(carried),
            *next = loop.getTiedLoopYieldedValue(carried);
  fitting[carried] = true;
  if (!fits(next->get()) || !hasSeenWidening || !fits(first->get()))
    return;
  FloatBuilder builder(loop);
  auto retype = [&](Value value) {
    builder.setInsertionPointAfterValue(value);
    value.setType(type);
    Value wide = builder.widen(value);
    value.replaceAllUsesExcept(wide, wide.getDefiningOp());
  };
  retype(carried);
  retype(loop.getTiedLoopResult(carried));
  first->set(narrow(first->get()));
  next->set(narrow(next->get()));
}

static void narrowRounding(arith::TruncFOp rounding) {
  if (!isShortFloat(rounding.getType()) || rounding.getRoundingmode())
    return;
  Narrower narrower(rounding.getType());
  Value wide = rounding.getIn();
  Operation *op = wide.getDefiningOp();
  bool roundsAlike = isa_and_present<arith::AddFOp, arith::SubFOp,
                                     arith::MulFOp, arith::DivFOp>(op) &&
                     wide.hasOneUse();
  if (roundsAlike ? narrower.operandsFit(op) : narrower.fits(wide))
    rounding.replaceAllUsesWith(narrower.narrow(wide));
}

namespace {
struct NarrowFloats : tileflow::impl::NarrowFloatsPassBase<NarrowFloats> {
  void runOnOperation() override {
    Builder builder(&getContext());
    getOperation().walk([&](Operation *op) {
      if (auto rounding = dyn_cast<arith::TruncFOp>(op))
        narrowRounding(rounding);
      if (auto loop = dyn_cast<scf::ForOp>(op))
        for (BlockArgument carried : loop.getRegionIterArgs())
          for (Type type : {builder.getF16Type(), builder.getBF16Type()})
            if (carried.getType().isF32())
              Narrower(type).narrowCarried(loop, carried);
    });
    // A wide op that is left would keep its narrow neighbours apart.
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](Operation *op) {
          if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
              isOpTriviallyDead(op))
            op->erase();
        });
  }
};
} // namespace
