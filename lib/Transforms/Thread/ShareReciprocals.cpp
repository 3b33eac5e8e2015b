//===- ShareReciprocals.cpp - Exact division by a shared divisor ----------===//
//
// With p digits, a quotient lies at least 2^-(p+1) ulp from any midpoint
// between two floats, or else on one. Such a tie has to be subnormal, and its
// divisor an even integer. An estimate that is closer than that, and exact at
// ties, therefore rounds as the quotient does.
//
//===----------------------------------------------------------------------===//

#include "FloatBuilder.h"

#include "TileFlow/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

#include <limits>

namespace mlir::tileflow {
#define GEN_PASS_DEF_SHARERECIPROCALSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;
using Predicate = arith::CmpFPredicate;

/// A dividend stays in its register until the branch that may need it again.
static constexpr size_t kQuotientsPerBranch = 8;

static Value invert(FloatBuilder &builder, Value value) {
  return arith::DivFOp::create(builder, builder.constant(1), value);
}

/// A product in f32 is close enough, and at a tie it is itself subnormal, so
/// that its error is rounded away. The scale keeps the reciprocal normal, and
/// makes a dividend overflow only if its quotient does.
static SmallVector<Value> divideBF16(FloatBuilder &builder,
                                     ValueRange dividends, Value divisor) {
  divisor = builder.widen(divisor);
  Value isLarge = builder.compare(Predicate::OGT, builder.abs(divisor),
                                  builder.constant(0x1p-8f));
  Value scale = builder.select(isLarge, builder.constant(0x1p-8f),
                               builder.constant(0x1p8f));
  Value reciprocal = invert(builder, builder.multiply(divisor, scale));
  return llvm::map_to_vector(dividends, [&](Value x) {
    Value scaled = builder.multiply(builder.widen(x), scale);
    return builder.round(builder.multiply(scaled, reciprocal), x.getType());
  });
}

/// The reciprocal is a sum of two floats. They have one sign, so that zeros and
/// infinities come out right.
static SmallVector<Value> divideF16(FloatBuilder &builder, ValueRange dividends,
                                    Value divisor) {
  divisor = builder.widen(divisor);
  Value reciprocal = invert(builder, divisor);
  Value high = builder.multiply(reciprocal, builder.constant(1 - 0x1p-20f));
  Value rest = builder.fma(builder.negate(divisor), high, builder.constant(1));
  Value low = builder.select(builder.compare(Predicate::ORD, rest, rest),
                             builder.multiply(rest, reciprocal), reciprocal);
  return llvm::map_to_vector(dividends, [&](Value x) {
    Value wide = builder.widen(x);
    return builder.round(builder.fma(wide, high, builder.multiply(wide, low)),
                         x.getType());
  });
}

/// Markstein's correction of a product by its remainder. Both operands are
/// first scaled to put the divisor in [2^26, 2^27). Then no remainder
/// underflows, a zero keeps its sign, and an overflow gives NaN.
static SmallVector<Value> divideF32(FloatBuilder &builder, ValueRange dividends,
                                    Value divisor) {
  constexpr uint32_t kSignAndExponent = 0xff800000, kBias = 127;
  Value bits = arith::BitcastOp::create(builder, builder.getI32Type(), divisor);
  Value leading = builder.both(bits, builder.word(kSignAndExponent));
  Value scale = arith::BitcastOp::create(
      builder, builder.getF32Type(),
      arith::SubIOp::create(builder, builder.word((2 * kBias + 26) << 23),
                            leading));
  Value scaledDivisor = builder.multiply(divisor, scale);
  Value reciprocal = invert(builder, scaledDivisor);
  Value negated = builder.negate(reciprocal);

  // A quotient is trusted if its size is at least `least`, which NaN never is.
  Value size = builder.abs(divisor);
  Value half = builder.multiply(size, builder.constant(0.5));
  Value isEven = builder.compare(Predicate::OEQ, half,
                                 math::TruncOp::create(builder, half));
  Value isInexact =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, bits, leading);
  Value least =
      builder.select(builder.both(isEven, isInexact),
                     builder.constant(0x1p-125f), builder.constant(0));
  using Limits = std::numeric_limits<float>;
  Value canScale = builder.both(
      builder.compare(Predicate::OGE, size, builder.constant(0x1p-101f)),
      builder.compare(Predicate::OLE, size, builder.constant(Limits::max())));
  least =
      builder.select(canScale, least, builder.constant(Limits::quiet_NaN()));

  SmallVector<Value> results;
  while (!dividends.empty()) {
    // Never one alone: LLVM would compute it on both sides of the branch.
    size_t count = dividends.size() < 2 * kQuotientsPerBranch
                       ? dividends.size()
                       : kQuotientsPerBranch;
    ValueRange group = dividends.take_front(count);
    dividends = dividends.drop_front(count);

    Value yes = arith::ConstantOp::create(builder, builder.getBoolAttr(true));
    Value trusted = yes;
    SmallVector<Value> quotients;
    for (Value x : group) {
      Value scaled = builder.multiply(x, scale);
      Value estimate = builder.multiply(scaled, reciprocal);
      Value excess =
          builder.fma(scaledDivisor, estimate, builder.negate(scaled));
      quotients.push_back(builder.fma(excess, negated, estimate));
      trusted = builder.both(
          builder.compare(Predicate::OGE, builder.abs(quotients.back()), least),
          trusted);
    }
    auto branch =
        scf::IfOp::create(builder, group.getTypes(),
                          LLVM::ExpectOp::create(builder, trusted, yes),
                          /*withElseRegion=*/true);
    llvm::append_range(results, branch.getResults());
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(builder, quotients);
    builder.setInsertionPointToStart(branch.elseBlock());
    for (auto [quotient, x] : llvm::zip(quotients, group))
      quotient = arith::DivFOp::create(builder, x, divisor);
    scf::YieldOp::create(builder, quotients);
  }
  return results;
}

/// Whether a run of divisions repays the work on its divisor. LLVM moves that
/// out of loops, and itself multiplies by the reciprocal of a power of two.
static bool isWorthSharing(ArrayRef<arith::DivFOp> run) {
  arith::DivFOp first = run.front();
  APFloat constant(0.0);
  if (matchPattern(first.getRhs(), m_ConstantFloat(&constant)) &&
      constant.getExactInverse(nullptr))
    return false;
  auto loop = first->getParentOfType<LoopLikeOpInterface>();
  bool isInvariant = loop && loop.isDefinedOutsideOfLoop(first.getRhs());
  return run.size() >= (isInvariant ? 2 : 4);
}

static void share(MutableArrayRef<arith::DivFOp> run) {
  SmallVector<Value> dividends = llvm::map_to_vector(
      run, [](arith::DivFOp division) -> Value { return division.getLhs(); });
  Value divisor = run.front().getRhs();
  Type type = divisor.getType();
  auto *divide = type.isF32()   ? divideF32
                 : type.isF16() ? divideF16
                                : divideBF16;
  FloatBuilder builder(run.back());
  SmallVector<Value> quotients = divide(builder, dividends, divisor);
  for (auto [division, quotient] : llvm::zip(run, quotients)) {
    division.replaceAllUsesWith(quotient);
    division.erase();
  }
}

namespace {
struct ShareReciprocals
    : tileflow::impl::ShareReciprocalsPassBase<ShareReciprocals> {
  void runOnOperation() override {
    SmallVector<SmallVector<arith::DivFOp>> runs;
    getOperation().walk([&](arith::DivFOp division) {
      Type type = division.getType();
      if ((!type.isF32() && !isShortFloat(type)) ||
          bitEnumContainsAll(division.getFastmath(), arith::FastMathFlags::afn))
        return;
      // A run is adjacent ops with one divisor, none of which feeds another.
      if (runs.empty() || runs.back().back()->getNextNode() != division ||
          runs.back().back().getRhs() != division.getRhs() ||
          llvm::is_contained(runs.back(),
                             division.getLhs().getDefiningOp<arith::DivFOp>()))
        runs.emplace_back();
      runs.back().push_back(division);
    });
    for (MutableArrayRef<arith::DivFOp> run : runs)
      if (isWorthSharing(run))
        share(run);
  }
};
} // namespace
