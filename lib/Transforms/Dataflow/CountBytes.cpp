//===- CountBytes.cpp - The least traffic of each kernel ------------------===//
//
// A kernel must load each element that it reads, and store each that it writes,
// once. An access stands for a box of elements, and of boxes that may overlap
// only the largest counts. A gather is taken to reach all that it could.
//
//===----------------------------------------------------------------------===//

#include "Gathers.h"

#include "TileFlow/Analysis/Facts.h"
#include "TileFlow/Dialect/Tile/Tile.h"

#include "llvm/Support/CheckedArithmetic.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_COUNTBYTESPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

using Count = llvm::json::Value;

/// Applies an op of CAPI.h's sizes. What is unknown stays so.
static Count join(StringRef op, const Count &a, const Count &b) {
  if (a == nullptr || b == nullptr)
    return nullptr;
  if (op == "add" && a == b)
    return join("mul", 2, a);
  if (op == "mul" && a.getAsInteger() && b.getAsInteger())
    return llvm::checkedMul(*a.getAsInteger(), *b.getAsInteger());
  Count neutral = op == "mul" ? 1 : 0;
  if (op != "min" && (a == neutral || b == neutral))
    return a == neutral ? b : a;
  if (a == b && (op == "max" || op == "min"))
    return a;
  return {op, a, b};
}

static Count countValues(Value index) {
  std::optional<IndexRange> range = getIndexRange(index);
  if (!range || !range->dense)
    return nullptr;
  LinearExpr extent = range->end - range->begin;
  Count sum = 0;
  for (auto [atom, factor] : extent.getTerms())
    sum = join("add", sum, join("mul", factor, describeSize(atom)));
  return join("add", sum, extent.getConstant());
}

static Count countElements(const Access &access) {
  SmallVector<Value> indices = access.getIndices();
  llvm::SmallDenseSet<Value> counted;
  Count elements = 1;
  for (auto [dim, subscript] : llvm::enumerate(access.subscripts)) {
    Count points = 1;
    unsigned used = 0;
    bool isDirect = true;
    for (Value index : indices) {
      if (!variesWith(subscript, index))
        continue;
      isDirect &= subscript.getFactor(index) != 0;
      if (!subscript.getFactor(index) || counted.insert(index).second) {
        points = join("mul", points, countValues(index));
        ++used;
      }
    }
    if (!isDirect || used > 1)
      points = join("min", points,
                    describeSize(df::getDeclaredSize(access.array, dim)));
    elements = join("mul", elements, points);
  }
  return elements;
}

/// Sums over the groups of accesses whose first ones are proved to be apart.
static Count countDistinct(ArrayRef<Access> accesses, bool writes) {
  SmallVector<std::pair<const Access *, Count>> groups;
  for (const Access &access : accesses) {
    if (!(writes ? access.writes() : access.reads()))
      continue;
    auto *group = llvm::find_if(groups, [&](const auto &earlier) {
      return mayOverlap(*earlier.first, access);
    });
    if (group == groups.end())
      groups.emplace_back(&access, countElements(access));
    else
      group->second = join("max", group->second, countElements(access));
  }
  Count total = 0;
  for (const Count &elements : llvm::make_second_range(groups))
    total = join("add", total, elements);
  return total;
}

static Count countBytes(df::MapOp kernel) {
  Count bytes = 0;
  for (const auto &[array, accesses] : AccessSummary(kernel))
    bytes = join("add", bytes,
                 join("mul", tile::getElementBytes(array.getType()),
                      join("add", countDistinct(accesses, /*writes=*/false),
                           countDistinct(accesses, /*writes=*/true))));
  return bytes;
}

namespace {
struct CountBytes : tileflow::impl::CountBytesPassBase<CountBytes> {
  void runOnOperation() override {
    nameKernels(getOperation());
    for (df::MapOp kernel : getOutermostMaps(getOperation()))
      remarkFact(kernel.getLoc(), df::getVariantName(kernel), "bytes",
                 countBytes(kernel));
  }
};
} // namespace
