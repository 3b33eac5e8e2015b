//===- LowerUpdates.cpp - Conflicting writes to reductions ----------------===//
//
// For each map, from the outside in, and each array that it updates:
//
// - If the subscripts use some of the map's indices and omit the others, the
//   omitted ones move to an inner map that updates a private scalar.
// - If they also use indices of inner loops, each point gets a private copy of
//   the array, and a later map combines the copies in a fixed order.
//
// An update that no two points share is then a read and a write.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_LOWERUPDATESPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Such a transient keeps its updates, which df-promote-scalars makes into
/// reductions.
static bool isPrivateScalar(Value array) {
  return cast<MemRefType>(array.getType()).getRank() == 0 &&
         array.getParentRegion()->getParentOfType<df::MapOp>();
}

namespace {
/// The updates in a map that have the same subscripts, which omit some of its
/// indices.
struct Reduction {
  /// Whether the kept indices alone determine the element.
  bool hasOneElement();

  df::MapOp reduceInInnerMap();
  void reduceFromCopies();

  df::MapOp map;
  SmallVector<Access, 1> updates;
  SmallVector<unsigned> kept = {}, omitted = {};
};
} // namespace

/// Whether an update commutes with all that may touch its element, even if it
/// is made where its conditions fail.
static bool commutes(df::MapOp map, Access update, ArrayRef<Access> accesses) {
  Combiner combiner = getCombiner(update);
  if (!update.isUnconditional())
    update.op = map.getYield();
  return llvm::all_of(accesses, [&](const Access &other) {
    return (isa<df::UpdateOp>(other.op) && other.array == update.array &&
            getCombiner(other) == combiner) ||
           !mayOverlap(update, other);
  });
}

/// Adds the reductions among the accesses of `map` to one array.
static void findReductions(df::MapOp map, ArrayRef<Access> accesses,
                           SmallVectorImpl<Reduction> &reductions) {
  for (const Access &update : accesses) {
    if (!isa<df::UpdateOp>(update.op) || isPrivateScalar(update.array) ||
        !commutes(map, update, accesses))
      continue;
    auto *same = llvm::find_if(reductions, [&](const Reduction &reduction) {
      return reduction.updates[0].array == update.array &&
             reduction.updates[0].subscripts == update.subscripts &&
             getCombiner(reduction.updates[0]) == getCombiner(update);
    });
    if (same != reductions.end()) {
      same->updates.push_back(update);
      continue;
    }
    Reduction reduction{map, {update}};
    for (auto [position, index] : llvm::enumerate(map.getIndices()))
      (update.uses(index) ? reduction.kept : reduction.omitted)
          .push_back(position);
    if (!reduction.omitted.empty() && !update.isIndirect())
      reductions.push_back(reduction);
  }
}

bool Reduction::hasOneElement() {
  const Access &first = updates.front();
  for (const LinearExpr &subscript : first.subscripts) {
    if (!subscript.withoutAll(map.getIndices()).isInvariantIn(map))
      return false;
  }
  // The element will be updated even if every point skips it.
  return map.getNumResults() == 0 &&
         (first.isUnconditional() || isProvablyInBounds(first, map.getYield()));
}

df::MapOp Reduction::reduceInInnerMap() {
  auto [outer, inner] = nestMap(map, kept, omitted);
  auto first = cast<df::UpdateOp>(updates.front().op);
  Location loc = first.getLoc();
  Value array = first.getArray();
  Subscripts element = df::getSubscripts(first);

  OpBuilder builder(inner);
  Value slot = df::createTransient(builder, loc, df::getUserName(array),
                                   getElementTypeOrSelf(array));
  df::createWrite(builder, loc,
                  createIdentity(builder, loc, first.getCombiner(),
                                 getElementTypeOrSelf(array)),
                  slot);
  builder.setInsertionPointAfter(inner);
  df::UpdateOp total =
      df::createUpdate(builder, loc, first.getCombiner(),
                       df::createRead(builder, loc, slot), array, element);
  // The element may be out of range where there is nothing to add to it.
  if (!isProvablyInBounds({total, total}, total)) {
    builder.setInsertionPoint(total);
    guardAccess(total, createIsNonEmpty(builder, inner));
  }
  for (const Access &update : updates)
    df::setElement(builder, cast<df::AccessOpInterface>(update.op), slot, {});
  return outer;
}

void Reduction::reduceFromCopies() {
  OpBuilder builder(map);
  const Access &first = updates.front();
  Location loc = first.op->getLoc();
  Type type = getElementTypeOrSelf(first.array);

  SmallVector<Value> sizes, owners;
  for (unsigned position : omitted) {
    sizes.push_back(map.getExtents()[position]);
    owners.push_back(map.getIndices()[position]);
  }
  // A copy leaves out the dimensions that are fixed.
  SmallVector<unsigned> dims;
  for (auto [dim, subscript] : llvm::enumerate(first.subscripts))
    if (!subscript.isInvariantIn(map) || !first.isUnconditional()) {
      dims.push_back(dim);
      sizes.push_back(df::createSize(builder, loc, first.array, dim));
    }
  Value copies = df::createTransient(builder, loc, df::getUserName(first.array),
                                     type, sizes);
  Value identity = createIdentity(builder, loc, getCombiner(first), type);
  createMap(builder, loc, sizes, [&](ValueRange indices) {
    df::createWrite(builder, loc, identity, copies, df::toSubscripts(indices));
  });

  builder.setInsertionPointAfter(map);
  createMap(builder, loc, sizes, [&](ValueRange indices) {
    Subscripts copy = df::toSubscripts(indices), element = first.subscripts;
    for (auto [dim, index] :
         llvm::zip(dims, llvm::drop_begin(copy, owners.size())))
      element[dim] = index;
    df::createUpdate(builder, loc, getCombiner(first),
                     df::createRead(builder, loc, copies, copy), first.array,
                     element);
  });
  for (const Access &update : updates) {
    Subscripts element = df::toSubscripts(owners);
    element.append(select(update.subscripts, dims));
    df::setElement(builder, cast<df::AccessOpInterface>(update.op), copies,
                   element);
  }
}

static void lowerReductions(df::MapOp map) {
  AccessSummary summary(map);
  SmallVector<Reduction, 1> reductions;
  for (const auto &[array, accesses] : summary)
    findReductions(map, accesses, reductions);

  // Reductions along different axes want different nests, so maps of their own.
  for (Reduction &other : reductions) {
    IRMapping mapping;
    if (other.kept == reductions.front().kept)
      continue;
    if (df::MapOp copy = cloneForWrites(map, other.updates, mapping)) {
      for (const Access &update : other.updates)
        update.op->erase();
      lowerReductions(copy);
      return lowerReductions(map);
    }
  }

  for (Reduction &reduction : reductions)
    if (reduction.hasOneElement())
      return lowerReductions(reduction.reduceInInnerMap());

  // Atomics on integers give the same result in any order. Inside a kernel, the
  // last step would touch elements that belong to other points. A copy for each
  // window would be mostly idle.
  for (Reduction &reduction : reductions)
    if (isa<FloatType, ComplexType>(
            getElementTypeOrSelf(reduction.updates.front().array)) &&
        !map->getParentOfType<df::MapOp>() &&
        !reduction.updates.front().isInWindow()) {
      reduction.reduceFromCopies();
      lowerReductions(cast<df::MapOp>(map->getNextNode()));
    }
  llvm::for_each(getOutermostMaps(map), lowerReductions);
}

/// Whether another point may touch the element of an update.
static bool isShared(df::UpdateOp update) {
  Value root = df::getRootArray(update.getArray());
  for (auto map = update->getParentOfType<df::MapOp>();
       map && !isDefinedInside(root, map);
       map = map->getParentOfType<df::MapOp>()) {
    AccessSummary summary(map);
    for (const Access &other : summary.of(root))
      if (other.writes() && mayCross({update, map}, other, map.getRank()))
        return true;
  }
  return false;
}

namespace {
struct LowerUpdates : tileflow::impl::LowerUpdatesPassBase<LowerUpdates> {
  void runOnOperation() override {
    llvm::for_each(getOutermostMaps(getOperation()), lowerReductions);

    getOperation().walk([](df::UpdateOp update) {
      Value array = update.getArray();
      if (isPrivateScalar(array) || isShared(update))
        return;
      OpBuilder builder(update);
      Location loc = update.getLoc();
      Subscripts element = df::getSubscripts(update);
      Value value = createCombination(
          builder, loc, update.getCombiner(),
          df::createRead(builder, loc, array, element), update.getValue());
      df::createWrite(builder, loc, value, array, element);
      update.erase();
    });
  }
};
} // namespace
