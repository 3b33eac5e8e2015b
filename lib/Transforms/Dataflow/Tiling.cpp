//===- Tiling.cpp - Choosing the tile of a kernel -------------------------===//
//
// A GPU block has 128 threads. Lanes go along the contiguous index, and each
// thread takes as many elements as keep enough loads in flight without making
// the code long. A CPU computes one or two vectors at a time, in a loop over a
// stretch of the contiguous index.
//
//===----------------------------------------------------------------------===//

#include "Tiling.h"

#include "TileFlow/Analysis/Contiguity.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::tileflow;

static constexpr int64_t kThreads = 128;
/// A map of three or more dimensions seldom has much longer rows than this.
static constexpr int64_t kShortRowBytes = 256;
/// A kernel with more work than this is not bound by its loads.
static constexpr int64_t kLightWork = 100;
/// The rows that a warp takes at once if they all read the same elements.
static constexpr int64_t kRowsPerLoad = 4;
/// The range of a transposition's tile along the index that it writes.
static constexpr int64_t kLeastSide = 32, kLargestSide = 128;
/// The largest tile of a transposition. Beyond it, compiling takes minutes.
static constexpr int64_t kMaxTransposed = 4096;
/// The elements of the contiguous index that one CPU block loops over.
static constexpr int64_t kCpuStretch = 4096;
/// A CPU unrolls its tile, so larger ones only take longer to compile.
static constexpr int64_t kMaxCpuTile = 512;
/// The most work in a CPU tile. LLVM takes minutes for a few times as much.
static constexpr int64_t kMaxCpuWork = 24 * kMaxCpuTile;

static int64_t getWidth(BlockArgument index) {
  return (*getOwner(index).getWidths())[index.getArgNumber()];
}

static void setWidth(BlockArgument index, int64_t width) {
  SmallVector<int64_t> widths(*getOwner(index).getWidths());
  widths[index.getArgNumber()] = width;
  getOwner(index).setWidths(widths);
}

/// Sets at most `width`, and no more than a constant extent needs.
static int64_t fitWidth(BlockArgument index, int64_t width) {
  LinearExpr extent = getIndexRange(index)->end;
  if (extent.isConstant() && extent.getConstant() > 0)
    width = std::min<int64_t>(width, llvm::PowerOf2Ceil(extent.getConstant()));
  setWidth(index, std::max<int64_t>(width, 1));
  return getWidth(index);
}

static void resetWidths(df::MapOp kernel) {
  kernel.walk([](df::MapOp map) {
    map.setWidths(SmallVector<int64_t>(map.getRank(), 1));
  });
}

/// Whether the extent of an inner map may depend on the last index of `kernel`.
static bool isRagged(df::MapOp kernel) {
  return llvm::any_of(getOutermostMaps(kernel), [&](df::MapOp inner) {
    return llvm::any_of(inner.getExtents(), [&](Value extent) {
      return !LinearExpr(extent)
                  .withoutAll(
                      kernel.getIndices().drop_back(kernel.getRank() > 0))
                  .isInvariantIn(kernel);
    });
  });
}

namespace {
/// The traits of a kernel that decide its tile.
struct Profile {
  explicit Profile(df::MapOp kernel);

  /// Elements for each GPU thread.
  int64_t getUnroll(Memory memory) const;
  int64_t getShortRow() const {
    return std::max(tile::kWarpSize, kShortRowBytes / elementBytes);
  }

  SmallVector<BlockArgument, 2> contiguous;
  /// The inner maps that hold no others.
  SmallVector<df::MapOp> leaves;
  int64_t elementBytes = 1, work = 0;
  /// Whether the kernel reads an array at several offsets.
  bool isStencil = false;
  bool hasLoops = false;
  /// Whether the bulk of the traffic runs along the kernel's own indices.
  bool isColumnwise;
  /// Whether all its points sweep the same elements, as in a sum over pairs.
  bool sharesSweep = false;
};
} // namespace

Profile::Profile(df::MapOp kernel)
    : contiguous(getContiguousIndices(kernel)),
      isColumnwise(!contiguous.empty() && !isRowwise(kernel)) {
  for (const auto &[array, accesses] : AccessSummary(kernel)) {
    if (!accesses.front().subscripts.empty())
      elementBytes =
          std::max(elementBytes, tile::getElementBytes(array.getType()));
    isStencil |= llvm::count_if(accesses, std::mem_fn(&Access::reads)) > 2;
  }
  kernel.walk([&](Operation *op) {
    work += isa<math::MathDialect>(op->getDialect()) ? 24
            : isa<df::AccessOpInterface>(op)         ? 2
                                                     : op->getNumResults();
    hasLoops |= isa<LoopLikeOpInterface>(op);
    auto map = dyn_cast<df::MapOp>(op);
    if (map && map != kernel && map.getRank() && getOutermostMaps(map).empty())
      leaves.push_back(map);
  });
  if (leaves.size() == 1 && kernel.getRank() == 1 && !isColumnwise)
    sharesSweep = llvm::all_of(AccessSummary(leaves[0]), [&](auto &entry) {
      return llvm::all_of(entry.second, [&](const Access &access) {
        return !access.writes() && !access.within(kernel).isIndirect() &&
               !access.uses(kernel.getIndices()[0]);
      });
    });
}

int64_t Profile::getUnroll(Memory memory) const {
  if (memory == Memory::Strided || hasLoops)
    return 1;
  int64_t vector = tile::kVectorBytes / elementBytes;
  int64_t wanted = memory == Memory::Aligned ? vector * (leaves.empty() ? 1 : 2)
                                             : std::min<int64_t>(2 * vector, 8);
  int64_t least = memory == Memory::Aligned ? vector : 1;
  if (!isColumnwise && leaves.size() == 1 && df::MapOp(leaves[0]).getRank() > 2)
    return getShortRow() / tile::kWarpSize;
  int64_t affordable = 640 / std::max<int64_t>(work, 1);
  return std::max<int64_t>(
      least, llvm::bit_floor<uint64_t>(std::min(wanted, affordable)));
}

/// Spreads `elements` over the last indices of a map, at most `first` on the
/// last one.
static void spread(df::MapOp map, int64_t first, int64_t elements) {
  unsigned axes = 0;
  for (BlockArgument index : llvm::reverse(map.getIndices())) {
    if (elements <= 1 || axes == 3)
      return;
    bool isOnly = map.getRank() == 1;
    elements /= fitWidth(index, axes++ || isOnly ? elements : first);
  }
}

/// Shares `elements` between each inner map, and the last index of the
/// outermost map around it that has any.
static void shareBlock(const Profile &profile, int64_t elements,
                       int64_t outer) {
  for (df::MapOp leaf : profile.leaves) {
    df::MapOp around;
    for (auto map = leaf->getParentOfType<df::MapOp>(); map;
         map = map->getParentOfType<df::MapOp>())
      around = map.getRank() ? map : around;
    int64_t rest =
        elements / (around ? fitWidth(around.getIndices().back(), outer) : 1);
    // The leaves share one layout, which suits them all only along one axis.
    if (profile.leaves.size() > 1)
      fitWidth(leaf.getIndices().back(), rest);
    else
      spread(leaf, rest, rest);
  }
}

static bool namesBlocks(df::MapOp kernel) {
  return kernel.getRank() == 1 &&
         llvm::any_of(kernel.getIndices()[0].getUsers(), [](Operation *user) {
           return isa<arith::DivUIOp>(user) &&
                  LinearExpr(user->getOperand(1)) == kSharedColumns;
         });
}

void tileflow::linearize(df::MapOp kernel) {
  Location loc = kernel.getLoc();
  OpBuilder host(kernel), builder = OpBuilder::atBlockBegin(kernel.getBody());
  unsigned rank = kernel.getRank();
  Value rest = kernel.getBody()->addArgument(host.getIndexType(), loc);
  Value zero = arith::ConstantIndexOp::create(host, loc, 0);
  Value points = arith::ConstantIndexOp::create(host, loc, 1);
  for (unsigned position : llvm::reverse(llvm::seq(rank))) {
    Value extent = kernel.getExtents()[position], index = rest;
    points = arith::MulIOp::create(
        host, loc, points, arith::MaxSIOp::create(host, loc, extent, zero));
    if (position > 0) {
      index = arith::RemUIOp::create(builder, loc, rest, extent);
      rest = arith::DivUIOp::create(builder, loc, rest, extent);
    }
    kernel.getIndices()[position].replaceAllUsesWith(index);
  }
  kernel.getBody()->eraseArguments(0, rank);
  kernel.getExtentsMutable().assign(points);
  kernel.setWidths(ArrayRef<int64_t>{kThreads});
}

static void chooseForGpu(df::MapOp kernel, Memory memory) {
  // No tile fits every small box of many dimensions.
  if (memory == Memory::Strided && kernel.getRank() > 2)
    return linearize(kernel);
  Profile profile(kernel);
  if (namesBlocks(kernel) && !profile.leaves.empty())
    return shareBlock(profile, kSharedColumns * kThreads / tile::kWarpSize,
                      kSharedColumns);
  bool transposes = profile.leaves.empty() && profile.contiguous.size() > 1 &&
                    memory != Memory::Strided;
  // Long loops in few threads are better spread over more multiprocessors.
  bool isSerial = profile.leaves.empty() && !transposes && profile.hasLoops &&
                  kernel.getRank() == 1;
  if (kernel.getRank() == 0 && profile.leaves.empty())
    return;
  int64_t warps =
      choose(kernel, Choice::Warps, isSerial ? 1 : kThreads / tile::kWarpSize);
  int64_t rows = profile.sharesSweep && profile.work < kLightWork &&
                         !profile.hasLoops && memory != Memory::Strided &&
                         !isRagged(kernel)
                     ? kRowsPerLoad
                     : 1;
  int64_t unroll =
      choose(kernel, Choice::Elements, rows * profile.getUnroll(memory));
  int64_t threads = warps * tile::kWarpSize, elements = threads * unroll;
  auto chooseWidth = [&](int64_t byDefault) {
    return std::min(
        elements, choose(kernel, Choice::Width, std::min(byDefault, elements)));
  };
  int64_t vector =
      memory == Memory::Aligned ? tile::kVectorBytes / profile.elementBytes : 1;

  // A transposition wants whole lines of memory along both indices.
  if (transposes) {
    // Writes that end inside a line cost most, so their side is the long one.
    int64_t side = fitWidth(profile.contiguous[0],
                            std::clamp(16 * unroll, kLeastSide, kLargestSide));
    fitWidth(profile.contiguous[1],
             std::min(chooseWidth(tile::kWarpSize), kMaxTransposed / side));
    return;
  }
  if (profile.leaves.empty()) {
    // The rows of a general tile are short, which suits narrow arrays too.
    int64_t row = memory == Memory::Strided ? 8
                  : kernel.getRank() > 2    ? profile.getShortRow()
                  : profile.isStencil ? threads
                                      : threads * std::max<int64_t>(vector, 1);
    return spread(kernel, kernel.getRank() > 1 ? chooseWidth(row) : row,
                  elements);
  }

  // Rows are short or strided here, and a box has enough points for all lanes.
  if (memory == Memory::Strided && kernel.getRank() > 1)
    return spread(kernel, chooseWidth(8), elements);
  shareBlock(profile, elements,
             chooseWidth(memory == Memory::Strided ? 16
                         : profile.isColumnwise
                             ? tile::kWarpSize * std::max<int64_t>(vector, 4)
                             : warps * rows));
}

void tileflow::chooseResidentWidths(df::MapOp kernel) {
  resetWidths(kernel);
  Profile profile(kernel);
  int64_t threads = tile::kResidentWarps * tile::kWarpSize;
  bool isLight = profile.work < kLightWork;
  if (profile.leaves.empty())
    return spread(kernel, tile::kWarpSize,
                  threads * (isLight && !profile.hasLoops ? 2 : 1));
  shareBlock(profile, threads * (isLight ? 4 : 1),
             profile.isColumnwise ? tile::kWarpSize : tile::kResidentWarps);
}

static void chooseForCpu(df::MapOp kernel, Memory memory) {
  Profile profile(kernel);
  int64_t width =
      memory == Memory::Strided
          ? 1
          : choose(kernel, Choice::Vectors, profile.work > kLightWork ? 1 : 2) *
                32 / std::max<int64_t>(profile.elementBytes, 2);
  if (!profile.leaves.empty()) {
    if (!profile.isColumnwise || isRagged(kernel))
      for (df::MapOp leaf : profile.leaves)
        fitWidth(leaf.getIndices().back(), width);
    else
      fitWidth(kernel.getIndices().back(), width == 1 ? 1 : 2 * width);
    return;
  }
  if (kernel.getRank() == 0)
    return;
  df::MapOp inner =
      profile.contiguous.size() > 1
          ? stripMine(kernel, {{profile.contiguous[1], 32},
                               {profile.contiguous[0], 64}})
          : stripMine(kernel, {{kernel.getIndices().back(),
                                profile.hasLoops ? 4 * width : kCpuStretch}});
  setWidth(inner.getIndices().back(), width);
}

void tileflow::chooseWidths(df::MapOp kernel, Memory memory, bool gpu) {
  resetWidths(kernel);
  (gpu ? chooseForGpu : chooseForCpu)(kernel, memory);
}

/// Inner maps share the outer indices, and the first one decides their widths.
/// A later one that widened any of the first `decided` would enlarge its tile.
static void assignWithin(df::MapOp map, SmallVector<BlockArgument> indices,
                         size_t decided, ArrayRef<int64_t> widths) {
  llvm::append_range(indices, map.getIndices());
  SmallVector<df::MapOp> inner = getOutermostMaps(map);
  for (df::MapOp next : inner)
    assignWithin(next, indices, std::exchange(decided, indices.size()), widths);
  if (!inner.empty())
    return;
  int64_t budget = computeProduct(widths);
  for (BlockArgument index : indices)
    budget /= getWidth(index);
  for (auto [index, width] :
       llvm::zip(llvm::reverse(ArrayRef(indices).drop_front(decided)),
                 llvm::reverse(widths)))
    if (width <= budget) {
      setWidth(index, width);
      budget /= width;
    }
}

static SmallVector<int64_t> fitForCpu(df::MapOp kernel,
                                      ArrayRef<int64_t> widths) {
  SmallVector<int64_t> fitted(widths);
  int64_t most = std::clamp<int64_t>(
      llvm::bit_floor<uint64_t>(kMaxCpuWork /
                                std::max<int64_t>(Profile(kernel).work, 1)),
      tile::kWarpSize, kMaxCpuTile);
  while (computeProduct(fitted) > most)
    *llvm::max_element(fitted) /= 2;
  if (ArrayRef(fitted) != widths)
    remarkMissed(kernel, "specialize",
                 "the widths were halved down to the " + Twine(most) +
                     " elements of a CPU tile");
  return fitted;
}

void tileflow::assignWidths(df::MapOp kernel, ArrayRef<int64_t> widths,
                            bool gpu) {
  auto fitted = gpu ? SmallVector<int64_t>(widths) : fitForCpu(kernel, widths);
  resetWidths(kernel);
  assignWithin(kernel, {}, 0, fitted);
}
