//===- Specialize.cpp - Variants of a kernel, and their guards ------------===//
//
// A variant is a copy of a kernel that sees its arrays through views whose
// types and operands carry what the guard checked: a unit stride, collapsed
// dimensions, aligned rows. Later passes need to know nothing of guards.
//
//===----------------------------------------------------------------------===//

#include "Tiling.h"

#include "TileFlow/Analysis/Contiguity.h"
#include "TileFlow/Analysis/Divisibility.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Below this many elements in a row, the general variant wastes fewer lanes.
static constexpr int64_t kShortRow = 16;

namespace {
struct Variant {
  StringRef name, when;
  Memory memory;
  /// How many of the contiguous map's last indices become one.
  unsigned collapsed = 1;
};

/// Builds one variant: the conditions, and the views that rest on them.
class VariantBuilder {
public:
  VariantBuilder(df::MapOp kernel, const Variant &variant, bool avoidShortRows)
      : builder(kernel), loc(kernel.getLoc()), kernel(kernel), variant(variant),
        avoidShortRows(avoidShortRows) {}

  /// Rewrites the kernel, and returns the condition under which it is right.
  Value build();

private:
  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(builder, loc, value);
  }
  void require(arith::CmpIPredicate predicate, Value lhs, Value rhs);
  Value requireMultiple(Value value, int64_t divisor);
  void requireLongSegments(BlockArgument index);
  Value createView(Value array, ValueRange extents);

  OpBuilder builder;
  Location loc;
  df::MapOp kernel;
  const Variant &variant;
  bool avoidShortRows;
  Value guard;
};
} // namespace

static bool anyRunsAlongRows(ArrayRef<Access> accesses) {
  return llvm::any_of(accesses, [](const Access &access) {
    return bool(getContiguousIndex(access));
  });
}

/// Whether the last `count` indices of `map` appear only together, as the last
/// subscripts of arrays that are not accessed otherwise.
static bool canCollapse(df::MapOp kernel, df::MapOp map, unsigned count) {
  ValueRange indices = map.getIndices().take_back(count);
  for (auto [index, extent] :
       llvm::zip(indices, map.getExtents().take_back(count)))
    if (isDefinedInside(extent, kernel) ||
        !llvm::all_of(index.getUsers(), llvm::IsaPred<df::AccessOpInterface>))
      return false;

  Subscripts run = df::toSubscripts(indices);
  auto uses = [&](ArrayRef<LinearExpr> subscripts) {
    return llvm::any_of(subscripts, [&](const LinearExpr &subscript) {
      return llvm::any_of(indices,
                          [&](Value i) { return subscript.getFactor(i); });
    });
  };
  for (const auto &[array, accesses] : AccessSummary(kernel)) {
    bool collapses = uses(accesses.front().subscripts);
    for (const Access &access : accesses) {
      ArrayRef<LinearExpr> subscripts = access.subscripts;
      if (access.array != accesses.front().array ||
          (collapses ? subscripts.take_back(count) != ArrayRef(run) ||
                           uses(subscripts.drop_back(count))
                     : uses(subscripts)))
        return false;
    }
  }
  return true;
}

/// Whether aligned arrays would make all the contiguous accesses wide.
static bool canAlign(df::MapOp kernel) {
  for (const auto &[array, accesses] : AccessSummary(kernel))
    for (const Access &access : accesses) {
      BlockArgument index = getContiguousIndex(access);
      int64_t bytes = tile::getElementBytes(array.getType());
      if (index &&
          (getDivisor(access.subscripts.back() - LinearExpr(index)) * bytes <
               tile::kVectorBytes ||
           isa<df::UpdateOp>(access.op)))
        return false;
    }
  return !holds<LoopLikeOpInterface>(kernel);
}

void VariantBuilder::require(arith::CmpIPredicate predicate, Value lhs,
                             Value rhs) {
  Value holds = arith::CmpIOp::create(builder, loc, predicate, lhs, rhs);
  guard = guard ? arith::AndIOp::create(builder, loc, guard, holds) : holds;
}

/// Returns the value in a form that shows the divisor.
Value VariantBuilder::requireMultiple(Value value, int64_t divisor) {
  Value rounded =
      arith::AndIOp::create(builder, loc, value, constant(-divisor));
  require(arith::CmpIPredicate::eq, rounded, value);
  return rounded;
}

/// Where the points of the kernel take segments of an array whose bounds are
/// data, as the rows of a sparse matrix do, they are assumed to share it out.
void VariantBuilder::requireLongSegments(BlockArgument index) {
  df::MapOp segment = getOwner(index);
  if (kernel.getRank() != 1 || segment->getParentOp() != kernel)
    return;
  for (const auto &[array, accesses] : AccessSummary(segment))
    for (const Access &access : accesses)
      if (access.subscripts.size() == 1 && !isDefinedInside(array, kernel) &&
          getContiguousIndex(access) == index &&
          access.within(kernel).dependsOnData())
        return require(
            arith::CmpIPredicate::sge, df::createSize(builder, loc, array, 0),
            arith::MulIOp::create(builder, loc, kernel.getExtents()[0],
                                  constant(kShortRow)));
}

/// Views an array with inner stride 1. Its last dimensions become one, if the
/// kernel sweeps them with several `extents`.
Value VariantBuilder::createView(Value array, ValueRange extents) {
  auto layout = memref::ExtractStridedMetadataOp::create(builder, loc, array);
  SmallVector<OpFoldResult> sizes = layout.getSizes();
  SmallVector<Value> strides = layout.getStrides();

  Value dense = constant(1);
  require(arith::CmpIPredicate::eq, strides.pop_back_val(), dense);
  for (Value extent : llvm::reverse(extents.drop_front(!extents.empty()))) {
    dense = arith::MulIOp::create(builder, loc, dense, extent);
    require(arith::CmpIPredicate::eq, strides.pop_back_val(), dense);
    sizes.pop_back();
    sizes.back() =
        arith::MulIOp::create(builder, loc, dense, extents.front()).getResult();
  }

  int64_t bytes = tile::getElementBytes(array.getType());
  bool aligned = variant.memory == Memory::Aligned;
  OpFoldResult offset = layout.getConstifiedMixedOffset();
  if (aligned) {
    requireMultiple(
        memref::ExtractAlignedPointerAsIndexOp::create(builder, loc, array),
        tile::kVectorBytes);
    requireMultiple(layout.getOffset(), tile::kVectorBytes / bytes);
    for (Value &stride : strides)
      stride = requireMultiple(stride, tile::kVectorBytes / bytes);
  }
  SmallVector<OpFoldResult> mixedStrides(strides.begin(), strides.end());
  mixedStrides.push_back(builder.getIndexAttr(1));
  Value view = memref::ReinterpretCastOp::create(builder, loc, array, offset,
                                                 sizes, mixedStrides);
  if (!aligned)
    return view;
  return memref::AssumeAlignmentOp::create(builder, loc, view,
                                           tile::kVectorBytes);
}

Value VariantBuilder::build() {
  df::MapOp map = getOwner(getContiguousIndices(kernel).front());
  unsigned count = variant.collapsed;
  SmallVector<Value> extents = map.getExtents().take_back(count);
  BlockArgument last = map.getIndices().back();

  int64_t widestVector = 1;
  bool hasRows = false;
  for (const auto &[array, accesses] : AccessSummary(kernel)) {
    if (!anyRunsAlongRows(accesses))
      continue;
    bool collapses =
        count > 1 && accesses.front().subscripts.back().getFactor(last);
    DenseMap<Value, Value> views;
    for (const Access &access : accesses) {
      Value &view = views[access.array];
      if (!view)
        view = createView(access.array,
                          ArrayRef(extents).take_back(collapses ? count : 0));
      Subscripts element = access.subscripts;
      if (collapses)
        element.erase(element.end() - count, element.end() - 1);
      df::setElement(builder, cast<df::AccessOpInterface>(access.op), view,
                     element);
      hasRows |= element.size() > 1;
    }
    widestVector =
        std::max(widestVector,
                 tile::kVectorBytes / tile::getElementBytes(array.getType()));
  }

  if (count > 1) {
    Value total = constant(1);
    for (Value extent : extents)
      total = arith::MulIOp::create(
          builder, loc, total,
          arith::MaxSIOp::create(builder, loc, extent, constant(0)));
    unsigned first = map.getRank() - count;
    map.getExtentsMutable().slice(first, count).assign(total);
    map.getBody()->eraseArguments(first, count - 1);
  }

  // Every map that runs along rows ends on a whole vector, so its last tile is
  // masked by vectors too.
  for (BlockArgument index : getContiguousIndices(kernel)) {
    OpOperand &extent =
        getOwner(index).getExtentsMutable()[index.getArgNumber()];
    if (isDefinedInside(extent.get(), kernel)) {
      if (avoidShortRows)
        requireLongSegments(index);
      continue;
    }
    // Where lanes go along the kernel's own index, a short inner one idles
    // none.
    if (avoidShortRows && (hasRows || kernel.getRank() > 1) &&
        (getOwner(index) == kernel || isRowwise(kernel)))
      require(arith::CmpIPredicate::sge, extent.get(), constant(kShortRow));
    if (hasRows && variant.memory == Memory::Aligned)
      extent.set(requireMultiple(extent.get(), widestVector));
  }
  return guard;
}

static SmallVector<Variant> listVariants(df::MapOp kernel, bool gpu,
                                         bool mayCollapse) {
  SmallVector<Variant> variants;
  bool isUnaligned = bool(kernel->removeAttr(kUnalignedAttr));
  SmallVector<BlockArgument, 2> contiguous = getContiguousIndices(kernel);
  if (!contiguous.empty()) {
    df::MapOp map = getOwner(contiguous.front());
    bool transposes = llvm::count_if(contiguous, [&](BlockArgument index) {
                        return getOwner(index) == map;
                      }) > 1;
    bool aligns = gpu && !transposes && !isUnaligned && canAlign(kernel);
    unsigned count = mayCollapse ? map.getRank() : 1;
    while (count > 1 && !canCollapse(kernel, map, count))
      --count;
    if (count > 1)
      variants.push_back(
          {"flat", aligns ? "arrays are dense and aligned" : "arrays are dense",
           aligns ? Memory::Aligned : Memory::Contiguous, count});
    else if (aligns)
      variants.push_back(
          {"aligned", "rows are contiguous and aligned", Memory::Aligned});
    variants.push_back({"unit", "rows are contiguous", Memory::Contiguous});
  }
  variants.push_back({"general", "no other applies", Memory::Strided});
  return variants;
}

namespace {
struct Specialize : tileflow::impl::SpecializePassBase<Specialize> {
  using Base::Base;

  void chooseTile(df::MapOp kernel) {
    if (!widths.empty())
      return assignWidths(kernel, widths, gpu);
    bool hasRows = !getContiguousIndices(kernel).empty();
    chooseWidths(kernel, hasRows ? Memory::Contiguous : Memory::Strided, gpu);
  }

  void specialize(df::MapOp kernel) {
    SmallVector<Variant> variants = listVariants(kernel, gpu, widths.empty());
    auto outer = kernel->getAttrOfType<StringAttr>(df::kWhenAttr);
    std::string premise = outer ? outer.str() + ", and " : "";
    for (const Variant &variant : variants) {
      OpBuilder builder(kernel);
      df::MapOp copy = kernel;
      if (variant.memory != Memory::Strided) {
        copy = cast<df::MapOp>(builder.clone(*kernel));
        Value guard =
            VariantBuilder(copy, variant, gpu && widths.empty()).build();
        auto branch = scf::IfOp::create(builder, kernel.getLoc(), guard,
                                        /*withElseRegion=*/true);
        copy->moveBefore(branch.thenYield());
        kernel->moveBefore(branch.elseYield());
      }
      nameVariant(copy, kernel, variant.name, premise + variant.when.str());
      // On a CPU, a strided tile is only a loop unrolled at great length.
      bool isFallback =
          variants.size() > 1 && variant.memory == Memory::Strided;
      if (widths.empty() || (!gpu && isFallback))
        chooseWidths(copy, variant.memory, gpu);
      else
        assignWidths(copy, widths, gpu);
    }
  }

  LogicalResult verifyWidths() {
    Location loc = getOperation().getLoc();
    if (widths.size() > 3)
      return emitError(loc, "expected 1 to 3 widths, got ") << widths.size();
    int64_t elements = 1;
    for (int64_t width : widths) {
      if (width < 1 || !llvm::isPowerOf2_64(width))
        return emitError(loc, "widths: ") << width << " is not a power of two";
      if (width > tile::kMaxTileElements / elements)
        return emitError(loc, "widths: a tile has at most ")
               << tile::kMaxTileElements << " elements";
      elements *= width;
    }
    return success();
  }

  void runOnOperation() override {
    if (failed(verifyWidths()))
      return signalPassFailure();
    nameKernels(getOperation());
    for (df::MapOp kernel : getOutermostMaps(getOperation()))
      if (!kernel.getWidths() && !kernel->hasAttr(df::kLibraryAttr))
        guards ? specialize(kernel) : chooseTile(kernel);
  }
};
} // namespace
