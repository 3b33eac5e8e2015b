//===- CountBytes.cpp - The least traffic of each kernel ------------------===//
//
// A kernel must load each element that it reads, and store each that it writes,
// once. An access stands for a box of elements, and an array counts with its
// largest box in each direction. A gather is taken to reach all that it could.
//
//===----------------------------------------------------------------------===//

#include "Gathers.h"

#include "TileFlow/Analysis/Facts.h"
#include "TileFlow/Dialect/Tile/Tile.h"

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

static Count countBytes(df::MapOp kernel) {
  Count bytes = 0;
  for (const auto &[array, accesses] : AccessSummary(kernel)) {
    Count read = 0, written = 0;
    for (const Access &access : accesses) {
      Count elements = countElements(access);
      read = access.reads() ? join("max", read, elements) : read;
      written = access.writes() ? join("max", written, elements) : written;
    }
    bytes = join("add", bytes,
                 join("mul", tile::getElementBytes(array.getType()),
                      join("add", read, written)));
  }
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
