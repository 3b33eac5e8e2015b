//===- PackPairs.cpp - Two 16-bit floats in one register ------------------===//
//
// Users go on seeing scalars, which are extracted from the pairs. Where both
// halves of a pair are put together again, LLVM removes the detour.
//
//===----------------------------------------------------------------------===//

#include "FloatBuilder.h"

#include "TileFlow/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/OperationSupport.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_PACKPAIRSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
/// An element of a vector of 16-bit floats that fills whole registers.
struct Half {
  static std::optional<Half> match(Value value) {
    auto extract = value.getDefiningOp<vector::ExtractOp>();
    if (!extract || !isShortFloat(value.getType()) ||
        extract.hasDynamicPosition() || extract.getNumIndices() != 1 ||
        extract.getSourceVectorType().getNumElements() % 2)
      return std::nullopt;
    return Half{extract.getSource(), extract.getStaticPosition().front()};
  }

  bool isHigh() const { return position % 2; }

  /// The register that holds it, as an i32.
  Value getWord(FloatBuilder &builder) const {
    auto words = VectorType::get(source.getType().getNumElements() / 2,
                                 builder.getI32Type());
    return vector::ExtractOp::create(
        builder, vector::BitCastOp::create(builder, words, source),
        position / 2);
  }

  TypedValue<VectorType> source;
  int64_t position;
};
} // namespace

static bool shareRegister(Value low, Value high) {
  std::optional<Half> first = Half::match(low), second = Half::match(high);
  return first && second && first->source == second->source &&
         !first->isHigh() && second->position == first->position + 1;
}

static Value createPair(FloatBuilder &builder, Value low, Value high) {
  auto type = VectorType::get(2, low.getType());
  if (!shareRegister(low, high))
    return vector::FromElementsOp::create(builder, type, ValueRange{low, high});
  Half half = *Half::match(low);
  if (half.source.getType() == type)
    return half.source;
  Value word = vector::BroadcastOp::create(
      builder, VectorType::get(1, builder.getI32Type()), half.getWord(builder));
  return vector::BitCastOp::create(builder, type, word);
}

/// Makes `low` the pair, and gives the users of both their halves of it.
static void becomePair(FloatBuilder &builder, Value low, Value high) {
  low.setType(VectorType::get(2, low.getType()));
  builder.setInsertionPointAfterValue(low);
  auto first = vector::ExtractOp::create(builder, low, 0);
  low.replaceAllUsesExcept(first, first);
  high.replaceAllUsesWith(vector::ExtractOp::create(builder, low, 1));
}

static bool hasPackedForm(Operation *op) {
  if (auto rounding = dyn_cast<arith::TruncFOp>(op))
    return isShortFloat(rounding.getType()) &&
           rounding.getIn().getType().isF32() && !rounding.getRoundingmode();
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp,
             math::AbsFOp, arith::MaximumFOp, arith::MinimumFOp,
             arith::MaxNumFOp, arith::MinNumFOp, arith::SelectOp>(op) &&
         isShortFloat(op->getResult(0).getType());
}

/// Ops from one place in the source are the registers of one tile, so a stray
/// scalar does not shift the pairs.
static bool shouldPack(Operation *low, Operation *high) {
  if (!OperationEquivalence::isEquivalentTo(
          low, high, OperationEquivalence::ignoreValueEquivalence) ||
      (isa<arith::SelectOp>(low) && low->getOperand(0) != high->getOperand(0)))
    return false;
  return isa<arith::TruncFOp>(low) ||
         llvm::any_of(
             llvm::zip(low->getOperands(), high->getOperands()),
             [](auto both) { return std::apply(shareRegister, both); });
}

static void pack(Operation *low, Operation *high) {
  FloatBuilder builder(high);
  for (auto [first, second] :
       llvm::zip(low->getOpOperands(), high->getOperands()))
    if (isa<FloatType>(second.getType()))
      first.set(createPair(builder, first.get(), second));
  low->moveBefore(high);
  becomePair(builder, low->getResult(0), high->getResult(0));
  high->erase();
}

/// The second value of each pair is still carried, unused, until LLVM sees it.
static void packCarried(scf::ForOp loop) {
  Operation *yield = loop.getBody()->getTerminator();
  for (unsigned low = 0, high = 1; high < loop.getNumResults(); low = high++) {
    if (!shareRegister(yield->getOperand(low), yield->getOperand(high)))
      continue;
    FloatBuilder builder(loop);
    loop.getInitArgsMutable()[low].set(
        createPair(builder, loop.getInitArgs()[low], loop.getInitArgs()[high]));
    builder.setInsertionPoint(yield);
    yield->setOperand(low, createPair(builder, yield->getOperand(low),
                                      yield->getOperand(high)));
    becomePair(builder, loop.getRegionIterArg(low),
               loop.getRegionIterArg(high));
    becomePair(builder, loop.getResult(low), loop.getResult(high));
  }
}

static void packBlock(Block &block) {
  // Ops that have neither a partner nor a user so far, so that they can move
  // down to a partner. There is at most one of each kind.
  SmallVector<Operation *> waiting;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    for (Region &region : op.getRegions())
      llvm::for_each(region, packBlock);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      packCarried(loop);
    llvm::erase_if(waiting, [&](Operation *earlier) {
      return op.getNumRegions() ||
             llvm::is_contained(op.getOperands(), earlier->getResult(0));
    });
    if (!hasPackedForm(&op))
      continue;
    auto *like = llvm::find_if(waiting, [&](Operation *earlier) {
      return earlier->getName() == op.getName();
    });
    if (like == waiting.end()) {
      waiting.push_back(&op);
    } else if (shouldPack(*like, &op)) {
      pack(*like, &op);
      waiting.erase(like);
    } else {
      *like = &op;
    }
  }
}

/// ptxas would move a high half down, and then up again.
static void widenFromWord(arith::ExtFOp widening) {
  std::optional<Half> half = Half::match(widening.getIn());
  if (!half || !widening.getIn().getType().isBF16() ||
      !widening.getType().isF32())
    return;
  FloatBuilder builder(widening);
  Value word = half->getWord(builder);
  if (half->isHigh())
    word = builder.both(word, builder.word(0xffff0000));
  else
    word = arith::ShLIOp::create(builder, word, builder.word(16));
  widening.replaceAllUsesWith(
      arith::BitcastOp::create(builder, widening.getType(), word).getResult());
  widening.erase();
}

namespace {
struct PackPairs : tileflow::impl::PackPairsPassBase<PackPairs> {
  void runOnOperation() override {
    packBlock(*getOperation().getBody());
    getOperation().walk(widenFromWord);
  }
};
} // namespace
