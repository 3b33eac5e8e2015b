//===- ResolveHazards.cpp - Make the points of a map independent ----------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_RESOLVEHAZARDSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// The least and the greatest value of a subscript in a map; null if unknown.
static std::pair<Value, Value> createLimits(OpBuilder &builder, df::MapOp map,
                                            const LinearExpr &subscript) {
  Location loc = map.getLoc();
  std::optional<LinearExpr> last = getUpperBound(subscript, map),
                            first = getLowerBound(subscript, map);
  if (last && first)
    return {first->materialize(builder, loc), last->materialize(builder, loc)};
  // The row of an element that a reshape has numbered.
  auto row = subscript.getTerms().front().atom.getDefiningOp<arith::DivUIOp>();
  if (!row || subscript != LinearExpr(row.getResult()) ||
      isDefinedInside(row.getRhs(), map) ||
      !isProvablyNonNegative(LinearExpr(row.getLhs()), row) ||
      !(last = getUpperBound(LinearExpr(row.getLhs()), map)))
    return {};
  Value length = arith::MaxSIOp::create(
      builder, loc, LinearExpr(row.getRhs()).materialize(builder, loc),
      LinearExpr(1).materialize(builder, loc));
  return {LinearExpr().materialize(builder, loc),
          arith::FloorDivSIOp::create(builder, loc,
                                      last->materialize(builder, loc), length)};
}

/// The start and the length of the part of a dimension that `reads` may touch.
static std::pair<Value, Value> createSpan(OpBuilder &builder, df::MapOp map,
                                          ArrayRef<Access> reads, unsigned dim,
                                          Value size) {
  Location loc = map.getLoc();
  Value zero = createZero(builder, loc, size.getType());
  Value begin = size, end = zero;
  for (const Access &read : reads) {
    auto [first, last] = createLimits(builder, map, read.subscripts[dim]);
    if (!first)
      return {zero, size};
    begin = arith::MinSIOp::create(builder, loc, begin, first);
    end = arith::MaxSIOp::create(
        builder, loc, end, (LinearExpr(last) + 1).materialize(builder, loc));
  }
  begin = arith::MaxSIOp::create(builder, loc, begin, zero);
  end = arith::MinSIOp::create(builder, loc, end, size);
  return {begin, arith::SubIOp::create(builder, loc, end, begin)};
}

/// Makes `reads` read a copy that is taken before the map. It leaves out the
/// dimensions that they all index alike throughout the map, and is filled only
/// where they may read.
static void snapshot(df::MapOp map, ArrayRef<Access> reads) {
  OpBuilder builder(map);
  Location loc = reads.front().op->getLoc();
  Value array = reads.front().array;
  Subscripts source = reads.front().subscripts;

  SmallVector<unsigned> dims;
  SmallVector<Value> sizes, starts, lengths;
  for (unsigned dim = 0; dim < source.size(); ++dim) {
    if (source[dim].isInvariantIn(map) &&
        llvm::all_of(reads, [&](const Access &read) {
          return read.subscripts[dim] == source[dim] && read.isUnconditional();
        }))
      continue;
    dims.push_back(dim);
    sizes.push_back(df::createSize(builder, loc, array, dim));
    auto [start, length] = createSpan(builder, map, reads, dim, sizes.back());
    starts.push_back(start);
    lengths.push_back(length);
  }

  Value copy = df::createTransient(builder, loc, df::getUserName(array),
                                   getElementTypeOrSelf(array), sizes);
  // A fixed subscript may be out of range where the map is empty.
  if (dims.size() < source.size())
    builder.setInsertionPoint(
        scf::IfOp::create(builder, loc, createIsNonEmpty(builder, map))
            .thenYield());
  createMap(builder, loc, lengths, [&](ValueRange indices) {
    for (auto [dim, start, index] : llvm::zip(dims, starts, indices))
      source[dim] = LinearExpr(start) + LinearExpr(index);
    df::createWrite(builder, loc, df::createRead(builder, loc, array, source),
                    copy, select(source, dims));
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

static void orderScatters(df::MapOp map, SetVector<Operation *> &ordered) {
  for (const auto &[root, accesses] : AccessSummary(map))
    for (const Access &access : accesses) {
      auto write = dyn_cast<df::WriteOp>(access.op);
      if (write && !write->hasAttr(kOrderedAttr) &&
          isDefinedInside(write.getValue(), map) && access.dependsOnData() &&
          mayCross(access, access, map.getRank())) {
        orderScatter(map, access);
        ordered.insert(write);
      }
    }
}

namespace {
struct ResolveHazards : tileflow::impl::ResolveHazardsPassBase<ResolveHazards> {
  void runOnOperation() override {
    SmallVector<df::MapOp> maps;
    getOperation().walk<WalkOrder::PreOrder>(
        [&](df::MapOp map) { maps.push_back(map); });
    llvm::for_each(maps, snapshotCrossedReads);
    SetVector<Operation *> ordered;
    for (df::MapOp map : llvm::reverse(maps))
      orderScatters(map, ordered);
    for (Operation *write : ordered)
      write->setAttr(kOrderedAttr, UnitAttr::get(&getContext()));
  }
};
} // namespace
