//===- Stashes.cpp - Private arrays as stashes of tiles -------------------===//
//
// A transient that is left inside a kernel holds one element for each point of
// some inner maps. Its first subscript is the index that those maps loop over,
// so each iteration has a slot, and the others span one tile.
//
//===----------------------------------------------------------------------===//

#include "Vectorizer.h"

#include "TileFlow/Analysis/AccessSummary.h"

using namespace mlir;
using namespace mlir::tileflow;

/// The width of the map index that a subscript consists of, or else 0.
static int64_t getIndexWidth(const LinearExpr &subscript) {
  ArrayRef<LinearExpr::Term> terms = subscript.getTerms();
  auto index = terms.empty() ? nullptr : dyn_cast<BlockArgument>(terms[0].atom);
  auto map =
      index ? dyn_cast<df::MapOp>(index.getOwner()->getParentOp()) : nullptr;
  return map && subscript == LinearExpr(index)
             ? getWidths(map)[index.getArgNumber()]
             : 0;
}

static SmallVector<int64_t> getIndexWidths(Operation *access) {
  return llvm::map_to_vector(
      df::getSubscripts(cast<df::AccessOpInterface>(access)), getIndexWidth);
}

bool tileflow::isStash(df::TransientOp transient) {
  auto kernel = transient->getParentOfType<df::MapOp>();
  ArrayRef<int64_t> shape = transient.getType().getShape();
  if (!kernel->hasAttr(df::kBlockAttr) || transient.use_empty() ||
      transient.getSizes().size() != 1 || ShapedType::isStatic(shape[0]) ||
      isDefinedInside(transient.getSizes()[0], kernel) ||
      !llvm::all_of(transient->getUsers(),
                    llvm::IsaPred<df::ReadOp, df::WriteOp>))
    return false;
  SmallVector<int64_t> widths = getIndexWidths(*transient->user_begin());
  return widths[0] > 1 && ArrayRef(widths).drop_front() == shape.drop_front() &&
         llvm::all_of(transient->getUsers(), [&](Operation *user) {
           return getIndexWidths(user) == widths;
         });
}

Vectorizer::Values Vectorizer::emitStash(df::TransientOp transient) {
  ImplicitLocOpBuilder host(transient.getLoc(), root);
  Value slots = host.createOrFold<arith::CeilDivSIOp>(
      transient.getSizes()[0],
      arith::ConstantIndexOp::create(
          host, getIndexWidths(*transient->user_begin()).front()));
  stashConditions[transient] = lanes.condition;
  return {tile::StashOp::create(
      builder,
      MemRefType::get(ShapedType::kDynamic,
                      transient.getType().getElementType()),
      lookup(slots))};
}

Vectorizer::Values Vectorizer::emitStashAccess(df::AccessOpInterface access) {
  Axis axis = axes.at(df::getSubscripts(access)[0].getTerms()[0].atom);
  Value slot =
      compute<arith::DivUIOp>(axis.origin, constant(lanes.shape[axis.number]));
  Value stash = lookup(access.getArray());
  auto recall = [&]() -> Value {
    return tile::RecallOp::create(
        builder, getTileType(lanes.shape, getElementTypeOrSelf(stash)), stash,
        slot);
  };
  auto write = dyn_cast<df::WriteOp>(*access);
  if (!write)
    return {recall()};
  // Lanes past an edge have elements of their own, so they need no mask.
  Value value = broadcast(lookup(write.getValue()), lanes.shape);
  if (lanes.condition != stashConditions.at(access.getArray()))
    value = select(lanes.condition, value, recall());
  tile::KeepOp::create(builder, value, stash, slot,
                       write->hasAttr(tile::kAsyncAttr));
  return {};
}
