//===- BlockLevels.cpp - A thread takes many levels of one column ---------===//
//
//   map (k, e) {              map (e, part) {
//     v = table[e]              v = table[e]
//     B[k, e] = A[k, v]   =>    map (k) in part { B[k, e] = A[k, v] }
//   }                         }
//
// The parts of a column are consecutive blocks, so that all but the first find
// its indices and coefficients in the cache.
//
//===----------------------------------------------------------------------===//

#include "Gathers.h"
#include "Tiling.h"

#include "TileFlow/Dialect/Tile/Tile.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_BLOCKLEVELSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
struct Blocking {
  /// The columns of a block, and the levels that it has in flight.
  int64_t columns, levels;
  /// Columns are cut into parts until there are this many blocks, but a part
  /// keeps at least `leastLevels`.
  int64_t wantedBlocks, leastLevels;
};

/// Moves what is the same on every level out of the map over the levels.
class Hoister {
public:
  explicit Hoister(df::MapOp levels)
      : levels(levels), summary(levels->getParentOp()) {}

  void hoistFrom(Block &block);

private:
  bool isShared(Operation *op);

  df::MapOp levels;
  AccessSummary summary;
  int64_t registers = 0;
};
} // namespace

bool Hoister::isShared(Operation *op) {
  return llvm::none_of(getInputs(op), [&](Value input) {
    return isDefinedInside(input, levels);
  });
}

void Hoister::hoistFrom(Block &block) {
  // No part is empty, so what the body always does is done at least once.
  bool isSure = &block == levels.getBody();
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    for (Region &side : op.getRegions())
      for (Block &inner : side)
        hoistFrom(inner);
    if (!isShared(&op))
      continue;
    if (auto read = dyn_cast<df::ReadOp>(op)) {
      if (summary.writes(read.getArray()) || registers >= kMaxHeldRegisters)
        continue;
      registers += countRegisters(read.getType());
      read->moveBefore(levels);
      // Outside its branch, only the bounds of its array can guard it.
      if (Value isInRange = isSure ? nullptr : createIsInRange(read))
        guardAccess(read, isInRange);
    } else if (isPure(&op) ||
               (isSure && (isMemoryEffectFree(&op) || isa<df::AssertOp>(op)))) {
      op.moveBefore(levels);
    }
  }
}

/// Moves writes and checks behind the reads that they do not affect. No array
/// is known to be distinct in the machine code, so a load would wait for them.
static void delayWrites(Block &block) {
  Operation *limit = block.getTerminator();
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(block.without_terminator()))) {
    for (Region &side : op.getRegions())
      llvm::for_each(side, delayWrites);
    if (!isa<df::WriteOp, df::AssertOp>(op))
      continue;
    AccessSummary summary(&op);
    Operation *next = op.getNextNode();
    while (next != limit && !summary.conflictsWith(AccessSummary(next)))
      next = next->getNextNode();
    op.moveBefore(next);
    if (next == limit)
      limit = &op;
  }
}

/// The length of a part, as a multiple of the levels in flight.
static Value createPartLength(OpBuilder &host, df::MapOp kernel,
                              BlockArgument level, const Blocking &blocking) {
  Location loc = kernel.getLoc();
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(host, loc, value);
  };
  auto divide = [&](Value dividend, Value divisor) {
    return host.createOrFold<arith::CeilDivUIOp>(
        loc, host.createOrFold<arith::MaxSIOp>(loc, dividend, number(1)),
        divisor);
  };
  Value parts = number(blocking.wantedBlocks);
  for (auto [index, extent] :
       llvm::zip(kernel.getIndices(), kernel.getExtents())) {
    bool isColumn = index == kernel.getIndices().back();
    if (index != level)
      parts = divide(parts,
                     divide(extent, number(isColumn ? blocking.columns : 1)));
  }
  Value height = kernel.getExtents()[level.getArgNumber()];
  parts = host.createOrFold<arith::MinUIOp>(
      loc, parts, divide(height, number(blocking.leastLevels)));
  Value step = number(blocking.levels);
  return host.createOrFold<arith::MulIOp>(
      loc, divide(divide(height, parts), step), step);
}

static void blockLevels(df::MapOp kernel, BlockArgument level,
                        const Blocking &blocking) {
  OpBuilder host(kernel);
  Value length = createPartLength(host, kernel, level, blocking);
  BlockArgument column = kernel.getIndices().back();
  df::MapOp levels = stripMine(kernel, {{level, LinearExpr(length)}});
  levels.setWidths(ArrayRef(blocking.levels));

  auto order = llvm::to_vector(llvm::seq(kernel.getRank()));
  std::rotate(order.begin() + level.getArgNumber(),
              order.begin() + level.getArgNumber() + 1, order.end());
  kernel.setWidths(llvm::map_to_vector(order, [&](unsigned position) {
    return position == column.getArgNumber() ? blocking.columns : 1;
  }));
  permuteIndices(kernel, order);
  Hoister(levels).hoistFrom(*levels.getBody());
  delayWrites(*levels.getBody());
}

/// The level of a kernel whose columns lie side by side in memory, or null.
static BlockArgument findLevelToBlock(df::MapOp kernel) {
  if (kernel.getWidths() || kernel.getNumResults() ||
      !getOutermostMaps(kernel).empty() ||
      holds<LoopLikeOpInterface, df::TransientOp>(kernel))
    return nullptr;
  BlockArgument level = findLevel(kernel);
  return level && level != kernel.getIndices().back() ? level : nullptr;
}

static Blocking chooseBlocking(df::MapOp kernel, BlockArgument level,
                               bool gpu) {
  constexpr int64_t kAllParts = 1 << 30;
  int64_t length = choose(kernel, Choice::Levels, 0);
  int64_t least = length ? length : 8;
  if (!gpu)
    return {/*columns=*/8, /*levels=*/1, kAllParts, least};
  // A light body takes several levels at once, to have enough loads in flight.
  int64_t reads = 0;
  kernel.walk(
      [&](df::ReadOp read) { reads += variesWith(read.getResult(), level); });
  int64_t levels =
      llvm::bit_floor<uint64_t>(std::clamp<int64_t>(48 / reads, 1, 4));
  return {/*columns=*/choose(kernel, Choice::Warps, 4) * tile::kWarpSize,
          choose(kernel, Choice::InFlight, levels),
          /*wantedBlocks=*/length ? kAllParts : 4096, least};
}

/// Unless it is told that one resident block will do, ptxas saves registers by
/// having some loads wait for others.
static void allowAllRegisters(df::MapOp kernel, const Blocking &blocking) {
  Builder builder(kernel);
  NamedAttrList block;
  block.set("warps",
            builder.getI64IntegerAttr(blocking.columns / tile::kWarpSize));
  block.set("occupancy", builder.getI64IntegerAttr(1));
  kernel->setAttr(df::kBlockAttr, block.getDictionary(builder.getContext()));
}

namespace {
struct BlockLevels : tileflow::impl::BlockLevelsPassBase<BlockLevels> {
  using Base::Base;

  void runOnOperation() override {
    for (df::MapOp kernel : getOutermostMaps(getOperation())) {
      BlockArgument level = findLevelToBlock(kernel);
      if (!level)
        continue;
      Blocking blocking = chooseBlocking(kernel, level, gpu);
      blockLevels(kernel, level, blocking);
      if (gpu && !kernel->getParentOfType<df::ResidentOp>())
        allowAllRegisters(kernel, blocking);
    }
  }
};
} // namespace
