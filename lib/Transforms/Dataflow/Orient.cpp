//===- Orient.cpp - Put contiguous dimensions last ------------------------===//
//
// Later passes then deal with row-major order alone. An argument is viewed
// transposed, a transient takes the order of its first writer, and a map the
// order of its traffic.
//
//===----------------------------------------------------------------------===//

#include "Tiling.h"

#include "TileFlow/Analysis/Contiguity.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_ORIENTPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// An order that ends in `unit`. Column-major order is reversed as a whole.
static SmallVector<unsigned> getOrder(unsigned rank, unsigned unit) {
  auto order = llvm::to_vector_of<unsigned>(llvm::seq(rank));
  if (unit == 0)
    std::reverse(order.begin(), order.end());
  else
    std::rotate(order.begin() + unit, order.begin() + unit + 1, order.end());
  return order;
}

static void redirect(Value from, Value to, ArrayRef<unsigned> order) {
  OpBuilder builder(from.getContext());
  for (Operation *user : llvm::make_early_inc_range(from.getUsers()))
    if (auto access = dyn_cast<df::AccessOpInterface>(user))
      df::setElement(builder, access, to,
                     select(df::getSubscripts(access), order));
}

static void orientArgument(BlockArgument argument) {
  auto type = dyn_cast<MemRefType>(argument.getType());
  if (!type || type.getRank() < 2 || getUnitDim(argument) == type.getRank() - 1)
    return;
  auto builder = OpBuilder::atBlockBegin(argument.getOwner());
  SmallVector<unsigned> order = getOrder(type.getRank(), getUnitDim(argument));
  Value view = memref::TransposeOp::create(
      builder, argument.getLoc(), argument,
      AffineMapAttr::get(
          AffineMap::getPermutationMap(order, builder.getContext())));
  redirect(argument, view, order);
}

/// The index that is contiguous for the arrays whose order is settled.
static Value getLeadingIndex(const AccessSummary &summary,
                             const DenseSet<Value> &settled) {
  Value leading;
  size_t rank = 0;
  for (const auto &[array, accesses] : summary) {
    const Access &access = accesses.front();
    if ((isa<BlockArgument>(array) || settled.contains(array)) &&
        access.subscripts.size() > rank && getContiguousIndex(access)) {
      leading = getContiguousIndex(access);
      rank = access.subscripts.size();
    }
  }
  return rank > 1 ? leading : nullptr;
}

static void orientTransients(df::MapOp kernel, DenseSet<Value> &settled) {
  AccessSummary summary(kernel);
  Value leading = getLeadingIndex(summary, settled);
  for (const auto &[array, accesses] : summary) {
    auto transient = array.getDefiningOp<df::TransientOp>();
    if (!transient || !settled.insert(array).second ||
        !llvm::all_of(transient->getUsers(),
                      llvm::IsaPred<df::AccessOpInterface>))
      continue;
    const Subscripts &subscripts = accesses.front().subscripts;
    const auto *unit = llvm::find_if(subscripts, [&](const LinearExpr &s) {
      return s.getFactor(leading) != 0;
    });
    if (unit == subscripts.end() || subscripts.back().getFactor(leading) != 0)
      continue;
    OpBuilder builder(transient);
    Location loc = transient.getLoc();
    SmallVector<unsigned> order =
        getOrder(subscripts.size(), unit - subscripts.begin());
    SmallVector<Value> sizes = llvm::map_to_vector(order, [&](unsigned dim) {
      return df::createSize(builder, loc, transient, dim);
    });
    Value oriented = df::createTransient(builder, loc, transient.getName(),
                                         getElementTypeOrSelf(array), sizes);
    settled.insert(oriented);
    redirect(transient, oriented, order);
  }
}

static void orientMap(df::MapOp kernel) {
  SmallVector<BlockArgument, 2> indices = getContiguousIndices(kernel);
  if (indices.empty())
    return;
  auto map = cast<df::MapOp>(indices.front().getOwner()->getParentOp());
  if (!map.getWidths())
    permuteIndices(map,
                   getOrder(map.getRank(), indices.front().getArgNumber()));
}

namespace {
struct Orient : tileflow::impl::OrientPassBase<Orient> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getArguments(), orientArgument);
    DenseSet<Value> settled;
    for (df::MapOp kernel : getOutermostMaps(getOperation())) {
      orientTransients(kernel, settled);
      orientMap(kernel);
    }
  }
};
} // namespace
