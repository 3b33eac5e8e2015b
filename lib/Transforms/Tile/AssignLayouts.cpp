//===- AssignLayouts.cpp - Give every tile a layout -----------------------===//
//
// The kernel's largest tile gets the layout that suits its heaviest traffic,
// and each other tile the restriction of that layout to its shape. So
// elementwise ops and broadcasts never move data, and there are no conversions
// to clean up.
//
//===----------------------------------------------------------------------===//

#include "TileFlow/Analysis/Choices.h"
#include "TileFlow/Analysis/Divisibility.h"
#include "TileFlow/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_ASSIGNLAYOUTSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

using tile::LayoutAttr;
using tile::LayoutBit;

namespace {
/// What the tiles of one rank ask of their layout.
struct Demands {
  SmallVector<int64_t> shape;
  SmallVector<int64_t> traffic;
  /// For each axis, the vector width of the heaviest access along it.
  SmallVector<std::pair<int64_t, int64_t>> weightAndWidth;
  /// For each axis, 0 if it is never reduced, else 1 plus the loops around
  /// that.
  SmallVector<unsigned> reduced;
  /// The axes that some access covers with one vector.
  llvm::SmallDenseSet<unsigned, 2> whole;

  unsigned getRowAxis() const;
};
} // namespace

unsigned Demands::getRowAxis() const {
  unsigned best = shape.size() - 1;
  for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(shape.size())))
    if (std::pair(traffic[axis], shape[axis] > 1) >
        std::pair(traffic[best], shape[best] > 1))
      best = axis;
  return best;
}

static int64_t getBytes(Type tile) {
  return computeProduct(tile::getShape(tile)) * tile::getElementBytes(tile);
}

static DenseMap<unsigned, Demands> collectDemands(tile::KernelOp kernel) {
  DenseMap<unsigned, Demands> byRank;
  kernel.walk([&](Operation *op) {
    for (Type type : op->getResultTypes()) {
      ArrayRef<int64_t> shape = tile::getShape(type);
      Demands &demands = byRank[shape.size()];
      demands.shape.resize(shape.size(), 1);
      demands.traffic.resize(shape.size());
      demands.weightAndWidth.resize(shape.size(), {0, 1});
      demands.reduced.resize(shape.size());
      for (auto [largest, size] : llvm::zip(demands.shape, shape))
        largest = std::max(largest, size);
    }
    if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
      unsigned depth = 1;
      for (Operation *outer = op; outer != kernel; outer = outer->getParentOp())
        depth += isa<LoopLikeOpInterface>(outer);
      Demands &demands = byRank[reduce.getSource().getType().getRank()];
      for (int64_t axis : reduce.getAxes())
        demands.reduced[axis] = std::max(demands.reduced[axis], depth);
    }
    auto access = dyn_cast<tile::AccessOpInterface>(op);
    if (std::optional<unsigned> axis =
            access ? access.getLaneAxis() : std::nullopt) {
      Type type = access.getValue().getType();
      Demands &demands = byRank[tile::getShape(type).size()];
      // Only a load can take a detour through another layout.
      demands.traffic[*axis] += getBytes(type) * (op->getNumResults() ? 2 : 3);
      int64_t width = getAlignedWidth(access).elements;
      demands.weightAndWidth[*axis] =
          std::max(demands.weightAndWidth[*axis], {getBytes(type), width});
      if (width >= tile::getShape(type)[*axis])
        demands.whole.insert(*axis);
    }
  });
  byRank.erase(0);
  return byRank;
}

/// Hands out the bits of a tile: a vector along `rowAxis` to registers, the
/// next bits of that axis to lanes, then warps, and what is left to registers.
static LayoutAttr createLayout(MLIRContext *context, const Demands &demands,
                               unsigned rowAxis, int64_t vector,
                               int64_t warps) {
  // The bits of each axis that are still free are [low, high).
  SmallVector<int> low(demands.shape.size(), 0), high;
  for (int64_t size : demands.shape)
    high.push_back(llvm::Log2_64(size));
  SmallVector<int> order{int(rowAxis)};
  for (int axis : llvm::reverse(llvm::seq<int>(low.size())))
    if (axis != int(rowAxis))
      order.push_back(axis);
  auto take = [&](SmallVectorImpl<LayoutBit> &bits, int axis, size_t count,
                  bool fromTop = false) {
    size_t start = bits.size();
    while (bits.size() < count && low[axis] < high[axis])
      bits.push_back({axis, fromTop ? --high[axis] : low[axis]++});
    if (fromTop)
      std::reverse(bits.begin() + start, bits.end());
  };

  SmallVector<LayoutBit> registers, lanes, warpBits;
  take(registers, rowAxis, llvm::Log2_64(vector));
  if (warps) {
    size_t laneCount = llvm::Log2_64(tile::kWarpSize);
    for (int axis : order)
      take(lanes, axis, laneCount);
    lanes.resize(laneCount);
    // Warps that split a reduction must meet in shared memory. They take the
    // top bits, so that a warp has whole cache lines, and adjacent rows of a
    // stencil.
    SmallVector<int> byCost = order;
    llvm::stable_sort(byCost, [&](int a, int b) {
      return demands.reduced[a] < demands.reduced[b];
    });
    for (int axis : byCost)
      take(warpBits, axis, llvm::Log2_64(warps), /*fromTop=*/true);
    warpBits.resize(llvm::Log2_64(warps));
  }
  for (int axis : order)
    take(registers, axis, SIZE_MAX);
  return LayoutAttr::get(context, registers, lanes, warpBits);
}

static Type withLayout(Type type, LayoutAttr whole) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile ? tile.cloneWithEncoding(whole.restrictTo(tile.getShape()))
              : type;
}

static void setLayout(Value value, LayoutAttr whole) {
  value.setType(withLayout(value.getType(), whole));
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    if (auto elements = dyn_cast<DenseElementsAttr>(constant.getValue()))
      constant.setValueAttr(
          elements.reshape(cast<ShapedType>(value.getType())));
}

/// Whether a tile comes from positions and scalars alone.
static bool isRecomputable(Value value) {
  Operation *op = value.getDefiningOp();
  return !isa<TensorType>(value.getType()) ||
         (op &&
          (isa<tile::IotaOp, tile::MaskOp, tile::BroadcastOp>(op) ||
           isa<arith::ArithDialect>(op->getDialect())) &&
          llvm::all_of(op->getOperands(), isRecomputable));
}

/// Clones the op of a tile, and those it depends on, in another layout.
static void recompute(OpBuilder &builder, Value value, LayoutAttr whole,
                      IRMapping &mapping) {
  if (!isa<TensorType>(value.getType()) || mapping.contains(value))
    return;
  Operation *op = value.getDefiningOp();
  for (Value operand : op->getOperands())
    recompute(builder, operand, whole, mapping);
  for (Value result : builder.clone(*op, mapping)->getResults())
    setLayout(result, whole);
}

/// Loads along the array's rows, and moves the result to the kernel's layout.
static void loadAcross(tile::LoadOp load, LayoutAttr across) {
  OpBuilder builder(load);
  IRMapping mapping;
  recompute(builder, load, across, mapping);
  auto identity = llvm::to_vector(
      llvm::seq<int64_t>(tile::getShape(load.getType()).size()));
  load.replaceAllUsesWith(
      tile::TransposeOp::create(builder, load.getLoc(), load.getType(),
                                mapping.lookup(load.getValue()), identity)
          .getResult());
  load.erase();
}

namespace {
struct AssignLayouts : tileflow::impl::AssignLayoutsPassBase<AssignLayouts> {
  using Base::Base;

  /// Four warps, unless the tile is too small for them or would fill registers.
  static int64_t chooseWarps(const DenseMap<unsigned, Demands> &byRank) {
    int64_t elements = 1;
    for (const auto &[rank, demands] : byRank)
      elements = std::max(elements, computeProduct(demands.shape));
    int64_t warpsWorth = elements / tile::kWarpSize;
    return std::clamp(
        std::max(std::min<int64_t>(warpsWorth, 4), warpsWorth / 16), int64_t(1),
        tile::kMaxWarps);
  }

  void runOnOperation() override {
    tile::KernelOp kernel = getOperation();
    if (!gpu &&
        (kernel.getCluster() || kernel.getOccupancy() || kernel.hasStash())) {
      kernel.emitError("this kernel was scheduled for a GPU");
      return signalPassFailure();
    }
    DenseMap<unsigned, Demands> byRank = collectDemands(kernel);
    int64_t warps =
        gpu ? kernel.getWarps().value_or(
                  getTuned(kernel, Choice::Warps).value_or(chooseWarps(byRank)))
            : 0;
    kernel.setWarps(gpu ? std::optional(warps) : std::nullopt);

    auto layoutAlong = [&](const Demands &demands, unsigned axis) {
      int64_t vector = demands.shape[axis];
      if (gpu)
        vector = std::clamp(
            computeProduct(demands.shape) / (warps * tile::kWarpSize),
            int64_t(1),
            demands.whole.contains(axis) ? std::min(vector, tile::kVectorBytes)
                                         : demands.weightAndWidth[axis].second);
      return createLayout(&getContext(), demands, axis, vector, warps);
    };
    DenseMap<unsigned, LayoutAttr> layouts;
    for (const auto &[rank, demands] : byRank)
      layouts[rank] = layoutAlong(demands, demands.getRowAxis());

    auto assign = [&](Value value) {
      if (size_t rank = tile::getShape(value.getType()).size())
        setLayout(value, layouts[rank]);
    };
    kernel.walk([&](Block *block) {
      llvm::for_each(block->getArguments(), assign);
      for (Operation &op : *block)
        llvm::for_each(op.getResults(), assign);
    });
    if (!gpu)
      return;

    // Each element type has a buffer of its own, and a margin for padding.
    DenseMap<Type, int64_t> buffers;
    kernel.walk([&](tile::LoadOp load) {
      std::optional<unsigned> axis =
          cast<tile::AccessOpInterface>(*load).getLaneAxis();
      if (!axis || (load.getMask() && !isRecomputable(load.getMask())))
        return;
      ArrayRef<int64_t> shape = tile::getShape(load.getType());
      const Demands &demands = byRank[shape.size()];
      if (*axis == demands.getRowAxis() || shape[demands.getRowAxis()] == 1)
        return;
      DenseMap<Type, int64_t> grown = buffers;
      int64_t &bytes = grown[getElementTypeOrSelf(load.getType())];
      bytes = std::max(bytes, getBytes(load.getType()));
      if (llvm::sum_of(llvm::make_second_range(grown)) >
          tile::kMaxSharedBytes * 2 / 3)
        return;
      buffers = grown;
      loadAcross(load, layoutAlong(demands, *axis));
    });
  }
};
} // namespace
