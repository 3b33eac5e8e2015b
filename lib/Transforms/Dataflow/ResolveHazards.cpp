//===- ResolveHazards.cpp - Make the points of a map independent ----------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_RESOLVEHAZARDSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Makes `reads` read a copy that is taken before the map. A dimension that
/// they all index alike throughout the map is not copied whole.
static void snapshot(df::MapOp map, ArrayRef<Access> reads) {
  OpBuilder builder(map);
  Location loc = reads.front().op->getLoc();
  Value array = reads.front().array;
  Subscripts source = reads.front().subscripts;

  SmallVector<unsigned> dims;
  SmallVector<Value> sizes;
  for (unsigned dim = 0; dim < source.size(); ++dim) {
    if (source[dim].isInvariantIn(map) &&
        llvm::all_of(reads, [&](const Access &read) {
          return read.subscripts[dim] == source[dim] && read.isUnconditional();
        }))
      continue;
    dims.push_back(dim);
    sizes.push_back(df::createSize(builder, loc, array, dim));
  }

  Value copy = df::createTransient(builder, loc, df::getUserName(array),
                                   getElementTypeOrSelf(array), sizes);
  // A fixed subscript may be out of range where the map is empty.
  if (dims.size() < source.size())
    builder.setInsertionPoint(
        scf::IfOp::create(builder, loc, createIsNonEmpty(builder, map))
            .thenYield());
  createMap(builder, loc, sizes, [&](ValueRange indices) {
    for (auto [dim, index] : llvm::zip(dims, indices))
      source[dim] = LinearExpr(index);
    df::createWrite(builder, loc, df::createRead(builder, loc, array, source),
                    copy, df::toSubscripts(indices));
  });
  for (const Access &read : reads)
    df::setElement(builder, cast<df::AccessOpInterface>(read.op), copy,
                   select(read.subscripts, dims));
}

static void snapshotCrossedReads(df::MapOp map) {
  for (const auto &[root, accesses] : AccessSummary(map)) {
    llvm::MapVector<Value, SmallVector<Access>> readsByView;
    for (const Access &read : accesses) {
      if (read.writes())
        continue;
      bool crossed = false, seesOwnWrite = false;
      for (const Access &write : accesses)
        if (write.writes()) {
          crossed |= mayCross(write, read, map.getRank());
          seesOwnWrite |= getReach(write, read).inOrder;
        }
      if (crossed && seesOwnWrite)
        remarkMissed(read.op, "resolve-hazards",
                     "the points of this map are taken to use separate parts "
                     "of '" +
                         df::getUserName(root) + "', which is not proved");
      else if (crossed)
        readsByView[read.array].push_back(read);
    }
    for (auto &[view, reads] : readsByView)
      snapshot(map, reads);
  }
}

/// The position of the current point of `map` in row-major order.
static Value createOrdinal(OpBuilder &builder, df::MapOp map) {
  Location loc = map.getLoc();
  Value ordinal = map.getIndices().front();
  for (auto [extent, index] :
       llvm::drop_begin(llvm::zip(map.getExtents(), map.getIndices())))
    ordinal = arith::AddIOp::create(
        builder, loc, arith::MulIOp::create(builder, loc, ordinal, extent),
        index);
  return arith::IndexCastOp::create(builder, loc, builder.getI64Type(),
                                    ordinal);
}

/// Lets only the last point write each element, as NumPy does. Two maps ahead
/// of the scatter clear the touched elements of a table, and vote in it.
static void orderScatter(df::MapOp map, const Access &write) {
  OpBuilder builder(map);
  Location loc = write.op->getLoc();
  SmallVector<Value> sizes;
  SmallVector<unsigned> dims;
  for (auto [dim, subscript] : llvm::enumerate(write.subscripts))
    if (!subscript.isInvariantIn(map)) {
      dims.push_back(dim);
      sizes.push_back(df::createSize(builder, loc, write.array, dim));
    }
  Value last = df::createTransient(builder, loc, df::getUserName(write.array),
                                   builder.getI64Type(), sizes);

  for (bool votes : {false, true}) {
    IRMapping mapping;
    df::MapOp copy = cloneForWrites(map, write, mapping);
    if (!copy)
      return remarkMissed(write.op, "resolve-hazards",
                          "where points write one element of '" +
                              df::getUserName(write.array) + "', any may win");
    auto original = cast<df::AccessOpInterface>(mapping.lookup(write.op));
    Subscripts element = select(df::getSubscripts(original), dims);
    builder.setInsertionPoint(original);
    if (votes)
      df::createUpdate(builder, loc, Combiner::maxs,
                       createOrdinal(builder, copy), last, element);
    else
      df::createWrite(builder, loc,
                      createZero(builder, loc, builder.getI64Type()), last,
                      element);
    original.erase();
  }

  builder.setInsertionPoint(write.op);
  Value winner =
      df::createRead(builder, loc, last, select(write.subscripts, dims));
  guardAccess(write.op,
              arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq,
                                    winner, createOrdinal(builder, map)));
}

/// Whether `value` depends on something that `map` reads.
static bool dependsOnData(Value value, df::MapOp map) {
  SetVector<Value> inputs;
  inputs.insert(value);
  for (size_t next = 0; next < inputs.size(); ++next) {
    Operation *op = inputs[next].getDefiningOp();
    if (!op || !map->isProperAncestor(op))
      continue;
    if (!isMemoryEffectFree(op))
      return true;
    inputs.insert_range(getInputs(op));
  }
  return false;
}

static void orderScatters(df::MapOp map) {
  for (const auto &[root, accesses] : AccessSummary(map))
    for (const Access &access : accesses) {
      auto write = dyn_cast<df::WriteOp>(access.op);
      if (write && isDefinedInside(write.getValue(), map) &&
          llvm::any_of(
              write.getMapOperands(),
              [&](Value index) { return dependsOnData(index, map); }) &&
          mayCross(access, access, map.getRank()))
        orderScatter(map, access);
    }
}

namespace {
struct ResolveHazards : tileflow::impl::ResolveHazardsPassBase<ResolveHazards> {
  void runOnOperation() override {
    SmallVector<df::MapOp> maps;
    getOperation().walk<WalkOrder::PreOrder>(
        [&](df::MapOp map) { maps.push_back(map); });
    llvm::for_each(maps, snapshotCrossedReads);
    llvm::for_each(llvm::reverse(maps), orderScatters);
  }
};
} // namespace
