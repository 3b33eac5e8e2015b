//===- SplitReductions.cpp - Spread a long reduction over blocks ----------===//
//
// The kernel gains a leading index that counts parts of the reduced range. With
// one part it finishes as before. With more it stores partial results, and a
// second kernel combines them and does the rest.
//
//===----------------------------------------------------------------------===//

#include "Reductions.h"
#include "Tiling.h"

#include "TileFlow/Analysis/Contiguity.h"
#include "TileFlow/Dialect/Tile/Tile.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static df::MapOp getSplittable(df::MapOp kernel) {
  df::MapOp reduction = getLeadingReduction(kernel);
  return reduction && kernel.getWidths() && reduction.getWidths() &&
                 !kernel->hasAttr(df::kBlockAttr) &&
                 !kernel->getParentOfType<df::ResidentOp>()
             ? reduction
             : nullptr;
}

/// Whether neighbouring blocks each take a part of the same lines of memory.
static bool sharesLines(df::MapOp kernel, df::MapOp reduction) {
  for (const auto &[array, accesses] : AccessSummary(reduction))
    for (const Access &access : accesses) {
      BlockArgument index = getContiguousIndex(access.within(kernel));
      if (!index || getOwner(index) != kernel ||
          !cast<MemRefType>(access.array.getType()).isLastDimUnitStride())
        continue;
      int64_t width = (*kernel.getWidths())[index.getArgNumber()];
      LinearExpr extent = getIndexRange(index)->end;
      if (width * tile::getElementBytes(array.getType()) < tile::kLineBytes &&
          !(extent.isConstant() && extent.getConstant() <= width))
        return true;
    }
  return false;
}

namespace {
class ReductionSplitter {
public:
  ReductionSplitter(df::MapOp kernel, df::MapOp reduction, bool gpu)
      : builder(kernel), loc(kernel.getLoc()), kernel(kernel),
        reduction(reduction), gpu(gpu) {}

  void split();

private:
  template <typename Op>
  Value compute(Value lhs, Value rhs) {
    return builder.createOrFold<Op>(loc, lhs, rhs);
  }
  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(builder, loc, value);
  }
  void chooseParts();
  void createFinalKernel();
  void restrictToPart();

  OpBuilder builder;
  Location loc;
  df::MapOp kernel, reduction;
  bool gpu;
  Value parts, partSize, isSplit;
  SmallVector<Value> partials;
};
} // namespace

void ReductionSplitter::chooseParts() {
  // Enough blocks to fill the device, each with enough tiles to be worthwhile.
  // On a GPU they must all be resident at once: a short second wave is a long
  // tail.
  int64_t wantedBlocks = gpu ? 1024 : 64, leastTiles = gpu ? 8 : 512;
  // Long blocks drift apart, until a line has left the cache between its uses.
  if (gpu && sharesLines(kernel, reduction))
    wantedBlocks *= 32;

  Value one = constant(1), blocks = one;
  auto countTiles = [&](Value extent, int64_t width) {
    return compute<arith::CeilDivUIOp>(compute<arith::MaxSIOp>(extent, one),
                                       constant(width));
  };
  for (auto [extent, width] :
       llvm::zip(kernel.getExtents(), *kernel.getWidths()))
    blocks = compute<arith::MulIOp>(blocks, countTiles(extent, width));
  ArrayRef<int64_t> widths = *reduction.getWidths();
  Value tiles = countTiles(reduction.getExtents()[0], widths[0]);
  Value allTiles = one;
  for (auto [extent, width] : llvm::zip(reduction.getExtents(), widths))
    if (!isDefinedInside(extent, kernel))
      allTiles = compute<arith::MulIOp>(allTiles, countTiles(extent, width));

  Value wanted = compute<arith::MinUIOp>(
      compute<arith::DivUIOp>(constant(wantedBlocks), blocks),
      compute<arith::DivUIOp>(allTiles, constant(leastTiles)));
  Value tilesPerPart =
      compute<arith::CeilDivUIOp>(tiles, compute<arith::MaxUIOp>(wanted, one));
  parts = compute<arith::CeilDivUIOp>(tiles, tilesPerPart);
  partSize = compute<arith::MulIOp>(tilesPerPart, constant(widths[0]));
  isSplit = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::sgt,
                                  parts, one);
}

void ReductionSplitter::createFinalKernel() {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfter(kernel);
  auto branch = scf::IfOp::create(builder, loc, isSplit);
  builder.setInsertionPoint(branch.thenYield());
  auto final = cast<df::MapOp>(builder.clone(*kernel));
  reduceFromPartials(getOutermostMaps(final).front(), parts, partials,
                     final.getIndices());
  nameVariant(final, kernel, "final", "the reduction was spread over blocks");
  // Only a kernel of one index has lanes to spare for the parts. One thread
  // would be slow to add up hundreds of them, and would round more.
  if (gpu && final.getRank() > 1)
    linearize(final);
  chooseWidths(final, Memory::Strided, gpu);
}

void ReductionSplitter::restrictToPart() {
  SmallVector<Value> extents{parts};
  llvm::append_range(extents, kernel.getExtents());
  SmallVector<int64_t> widths{1};
  llvm::append_range(widths, *kernel.getWidths());
  kernel.getExtentsMutable().assign(extents);
  kernel.setWidths(widths);
  Value part = kernel.getBody()->insertArgument(0u, parts.getType(), loc);

  builder.setInsertionPoint(reduction);
  Value start = compute<arith::MulIOp>(part, partSize);
  OpOperand &extent = reduction.getExtentsMutable()[0];
  extent.set(compute<arith::MinSIOp>(
      partSize, compute<arith::SubIOp>(extent.get(), start)));
  // The initial value enters once, so the parts start from the identity.
  for (auto [combiner, init] :
       llvm::zip(reduction.getCombinerKinds(), reduction.getInitsMutable()))
    init.set(arith::SelectOp::create(
        builder, loc, isSplit,
        createIdentity(builder, loc, combiner, init.get().getType()),
        init.get()));

  builder.setInsertionPointToStart(reduction.getBody());
  Value index = reduction.getIndices()[0];
  auto whole = arith::AddIOp::create(builder, loc, start, index);
  index.replaceAllUsesExcept(whole, whole);

  builder.setInsertionPointAfter(reduction);
  auto branch =
      scf::IfOp::create(builder, loc, isSplit, /*withElseRegion=*/true);
  while (branch->getNextNode() != kernel.getYield())
    branch->getNextNode()->moveBefore(branch.elseYield());
  builder.setInsertionPoint(branch.thenYield());
  for (auto [result, partial] : llvm::zip(reduction.getResults(), partials))
    df::createWrite(builder, loc, result, partial,
                    df::toSubscripts(kernel.getIndices()));
}

void ReductionSplitter::split() {
  chooseParts();
  SmallVector<Value> sizes{
      arith::SelectOp::create(builder, loc, isSplit, parts, constant(0))};
  llvm::append_range(sizes, kernel.getExtents());
  for (Type type : reduction.getResultTypes())
    partials.push_back(
        df::createTransient(builder, loc, "partial", type, sizes));
  createFinalKernel();
  restrictToPart();
}

namespace {
struct SplitReductions
    : tileflow::impl::SplitReductionsPassBase<SplitReductions> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk(widenAccumulators);
    for (df::MapOp kernel : getOutermostMaps(getOperation()))
      if (df::MapOp reduction = getSplittable(kernel))
        ReductionSplitter(kernel, reduction, gpu).split();
  }
};
} // namespace
