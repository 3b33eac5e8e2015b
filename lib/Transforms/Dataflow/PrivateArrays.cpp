//===- PrivateArrays.cpp - Transients inside maps -------------------------===//

#include "PrivateArrays.h"

#include "TileFlow/Dialect/Tile/Tile.h"

using namespace mlir;
using namespace mlir::tileflow;

/// Enough to keep a GPU busy for much longer than a launch takes.
static constexpr int64_t kBudgetBytes = 64 << 20;

/// The indices of the maps around a transient, up to `scope` and with it.
static SmallVector<Value> getOwners(df::TransientOp transient,
                                    Operation *scope) {
  SmallVector<Value> owners;
  for (auto map = transient->getParentOfType<df::MapOp>();
       map && scope->isAncestor(map); map = map->getParentOfType<df::MapOp>())
    owners.insert(owners.begin(), map.getIndices().begin(),
                  map.getIndices().end());
  return owners;
}

std::optional<Subscripts> tileflow::getExpandedSizes(df::TransientOp transient,
                                                     Operation *scope) {
  Subscripts sizes;
  for (Value index : getOwners(transient, scope))
    sizes.push_back(getIndexRange(index)->end);
  for (unsigned dim = 0; dim < transient.getType().getRank(); ++dim)
    sizes.emplace_back(df::getDeclaredSize(transient, dim));
  for (LinearExpr &size : sizes) {
    std::optional<LinearExpr> bound = getUpperBound(size, scope);
    if (!bound)
      return std::nullopt;
    size = *bound;
  }
  return sizes;
}

/// Puts loops around a map, in which it takes at most `points` at a time.
/// Returns the offset of each index, which is yet to be added.
static SmallVector<Value> runInParts(df::MapOp map, Value points) {
  ImplicitLocOpBuilder builder(map.getLoc(), map);
  Value zero = arith::ConstantIndexOp::create(builder, 0),
        one = arith::ConstantIndexOp::create(builder, 1);
  SmallVector<Value> steps(map.getRank()), starts;
  for (auto [step, extent] :
       llvm::reverse(llvm::zip_equal(steps, map.getExtents()))) {
    step = arith::MaxSIOp::create(
        builder, arith::MinSIOp::create(builder, points, extent), one);
    points = arith::DivUIOp::create(builder, points, step);
  }
  for (auto [step, extent] : llvm::zip(steps, map.getExtentsMutable())) {
    auto loop = scf::ForOp::create(builder, zero, extent.get(), step);
    loop->setAttr(kPartsAttr, builder.getUnitAttr());
    starts.push_back(loop.getInductionVar());
    map->moveBefore(loop.getBody()->getTerminator());
    builder.setInsertionPoint(map);
    extent.set(arith::MinSIOp::create(
        builder, step,
        arith::SubIOp::create(builder, extent.get(), starts.back())));
  }
  return starts;
}

void tileflow::expandPrivateArrays(df::MapOp map,
                                   ArrayRef<df::TransientOp> transients) {
  if (transients.empty())
    return;
  ImplicitLocOpBuilder builder(map.getLoc(), map);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  SmallVector<SmallVector<Value>> sizesForPoint;
  Value bytes = constant(0);
  for (df::TransientOp transient : transients) {
    SmallVector<Value> &sizes = sizesForPoint.emplace_back();
    Value product = constant(tile::getElementBytes(transient.getType()));
    Subscripts expanded = *getExpandedSizes(transient, map);
    for (const LinearExpr &size : llvm::drop_begin(expanded, map.getRank())) {
      sizes.push_back(size.materialize(builder, map.getLoc()));
      product = builder.createOrFold<arith::MulIOp>(
          product,
          builder.createOrFold<arith::MaxSIOp>(sizes.back(), constant(1)));
    }
    bytes = builder.createOrFold<arith::AddIOp>(bytes, product);
  }

  // A scalar for each point of a line is no larger than the arrays along it.
  SmallVector<Value> starts;
  if (map.getRank() > 1 ||
      !llvm::all_of(sizesForPoint, [](auto &sizes) { return sizes.empty(); }))
    starts = runInParts(map, builder.createOrFold<arith::DivUIOp>(
                                 constant(kBudgetBytes), bytes));
  builder.setInsertionPointToStart(map.getBody());
  for (auto [index, start] : llvm::zip(map.getIndices(), starts)) {
    auto whole = arith::AddIOp::create(builder, start, index);
    Value(index).replaceAllUsesExcept(whole, whole);
  }

  builder.setInsertionPoint(map);
  for (auto [op, ownSizes] : llvm::zip(transients, sizesForPoint)) {
    df::TransientOp transient = op;
    SmallVector<Value> sizes = map.getExtents();
    sizes.append(ownSizes);
    Value shared =
        df::createTransient(builder, transient.getLoc(), transient.getName(),
                            transient.getType().getElementType(), sizes);
    Subscripts owners = df::toSubscripts(getOwners(transient, map));
    for (Operation *user : llvm::make_early_inc_range(transient->getUsers())) {
      auto access = cast<df::AccessOpInterface>(user);
      Subscripts element = owners;
      element.append(df::getSubscripts(access));
      df::setElement(builder, access, shared, element);
    }
    transient.erase();
  }
}
