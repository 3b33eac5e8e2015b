//===- HalveProducts.cpp - One triangle of a matrix times itself ----------===//
//
//   done = df.gemm L, R into C
//     => if L is the transpose of R, and both are large:
//          done = df.gemm L, R into C {df.symmetric}
//          if done: map (i, j) { if j < i: C[i, j] = C[j, i] }
//        else: the same as before
//
//===----------------------------------------------------------------------===//

#include "Number.h"
#include "Rewriting.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_HALVEPRODUCTSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// A smaller triangle leaves cores idle, and a shallower one saves less than
/// its mirror image costs.
static constexpr int64_t kMinSideOnGpu = 2048, kMinSideOnCpu = 128;
static constexpr int64_t kMinDepthOnGpu = 512, kMinDepthOnCpu = 256;

static Value getViewed(Value view) {
  auto cast = view.getDefiningOp<memref::ReinterpretCastOp>();
  return cast ? cast.getSource() : view;
}

static bool mayBeSymmetric(df::GemmOp gemm) {
  return getViewed(gemm.getLeft()) == getViewed(gemm.getRight()) &&
         gemm.getGroupRanks() == std::array<int64_t, 4>{0, 1, 1, 1} &&
         !isShortFloat(getElementTypeOrSelf(gemm.getLeft())) &&
         !gemm->hasAttr(df::kSymmetricAttr) &&
         llvm::all_of(gemm.getBeta(), [](Value part) {
           return matchPattern(part, m_AnyZeroFloat());
         });
}

static void mirror(ImplicitLocOpBuilder &builder, Value matrix, Value side) {
  Location loc = builder.getLoc();
  createMap(builder, loc, {side, side}, [&](ValueRange indices) {
    Value i = indices[0], j = indices[1];
    auto below = scf::IfOp::create(builder, Number(builder, j) < i);
    builder.setInsertionPoint(below.thenYield());
    df::createWrite(
        builder, loc,
        df::createRead(builder, loc, matrix, df::toSubscripts({j, i})), matrix,
        df::toSubscripts(indices));
  });
}

static void halve(df::GemmOp gemm, bool gpu) {
  ImplicitLocOpBuilder builder(gemm.getLoc(), gemm);
  auto left = memref::ExtractStridedMetadataOp::create(builder, gemm.getLeft());
  auto right =
      memref::ExtractStridedMetadataOp::create(builder, gemm.getRight());
  Number side = Number(builder, left.getSizes()[0]).min(right.getSizes()[1]);
  Number suits = (side >= (gpu ? kMinSideOnGpu : kMinSideOnCpu)) &
                 (Number(builder, left.getSizes()[1]) >=
                  (gpu ? kMinDepthOnGpu : kMinDepthOnCpu)) &
                 (Number(builder, left.getOffset()) == right.getOffset());
  for (auto [ours, theirs] :
       llvm::zip(left.getStrides(), llvm::reverse(right.getStrides())))
    suits = suits & (Number(builder, ours) == theirs);

  auto branch = scf::IfOp::create(builder, builder.getI1Type(), suits,
                                  /*withElseRegion=*/true);
  gemm->replaceAllUsesWith(branch);
  builder.setInsertionPointToStart(branch.elseBlock());
  gemm->moveBefore(scf::YieldOp::create(builder, gemm.getDone()));

  builder.setInsertionPointToStart(branch.thenBlock());
  auto half = cast<df::GemmOp>(builder.clone(*gemm));
  half->setAttr(df::kSymmetricAttr, builder.getUnitAttr());
  auto ifDone = scf::IfOp::create(builder, half.getDone());
  scf::YieldOp::create(builder, half.getDone());
  builder.setInsertionPoint(ifDone.thenYield());
  mirror(builder, gemm.getResult(), side);
  remarkDone(gemm, "halve-products",
             "if this is a large matrix times its own transpose, only one "
             "triangle is computed");
}

namespace {
struct HalveProducts : tileflow::impl::HalveProductsPassBase<HalveProducts> {
  using Base::Base;

  void runOnOperation() override {
    // Stored tuning results name kernels by number, so new ones come last.
    nameKernels(getOperation());
    for (df::GemmOp gemm : getHostOps<df::GemmOp>(getOperation()))
      if (mayBeSymmetric(gemm))
        halve(gemm, gpu);
  }
};
} // namespace
