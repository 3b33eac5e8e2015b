//===- Padding.cpp - A common domain for two maps -------------------------===//

#include "Padding.h"

#include "Gathers.h"

using namespace mlir;
using namespace mlir::tileflow;

/// An extent that is not constant is taken to be this long.
static constexpr int64_t kAssumedExtent = 32;
/// At most one point in this many may be idle along an index.
static constexpr int64_t kIdleShare = 4;

/// How far `aIndex` is ahead of `bIndex` where two accesses meet.
static std::optional<int64_t> findLead(const Access &a, Value aIndex,
                                       const Access &b, Value bIndex) {
  if (a.array == b.array)
    for (auto [ours, theirs] : llvm::zip(a.subscripts, b.subscripts)) {
      LinearExpr lead = theirs.without(bIndex) - ours.without(aIndex);
      if (ours.getFactor(aIndex) == 1 && theirs.getFactor(bIndex) == 1 &&
          lead.isConstant())
        return lead.getConstant();
    }
  return std::nullopt;
}

static bool isLarge(const Access &access) {
  return llvm::all_of(cast<df::MapOp>(access.scope).getIndices(),
                      [&](Value index) { return variesWith(access, index); });
}

std::optional<std::pair<Padding, Padding>>
tileflow::findPaddings(df::MapOp first, const AccessSummary &ours,
                       df::MapOp second, const AccessSummary &theirs) {
  SmallVector<std::pair<const Access *, const Access *>> pairs;
  for (const auto &[array, accesses] : ours)
    for (const Access &a : accesses)
      for (const Access &b : theirs.of(array))
        pairs.emplace_back(&a, &b);
  if (llvm::none_of(pairs, [](auto pair) {
        return isLarge(*pair.first) && isLarge(*pair.second);
      }))
    return std::nullopt;
  // Reads only gain from meeting in one point. With a write, they must.
  std::stable_partition(pairs.begin(), pairs.end(), [](auto pair) {
    return pair.first->writes() || pair.second->writes();
  });

  std::pair<Padding, Padding> paddings;
  for (unsigned position : llvm::seq(first.getRank())) {
    std::optional<int64_t> lead;
    for (auto [a, b] : pairs)
      if ((lead = findLead(*a, first.getIndices()[position], *b,
                           second.getIndices()[position])))
        break;
    LinearExpr extent(first.getExtents()[position]);
    LinearExpr longer = LinearExpr(second.getExtents()[position]) - extent;
    if (!lead || !longer.isConstant())
      return std::nullopt;
    int64_t trail = *lead + longer.getConstant();
    if ((std::abs(*lead) + std::abs(trail)) * kIdleShare >
        (extent.isConstant() ? extent.getConstant() : kAssumedExtent))
      return std::nullopt;
    auto atLeastZero = [](int64_t n) { return std::max<int64_t>(n, 0); };
    paddings.first.emplace_back(atLeastZero(-*lead), atLeastZero(trail));
    paddings.second.emplace_back(atLeastZero(*lead), atLeastZero(-trail));
  }
  return paddings;
}

void tileflow::pad(df::MapOp map, const Padding &padding) {
  Location loc = map.getLoc();
  Operation *firstOp = &map.getBody()->front();
  OpBuilder host(map), builder(firstOp);
  Value isOwn;
  auto require = [&](arith::CmpIPredicate predicate, Value index,
                     const LinearExpr &bound) {
    Value holds = arith::CmpIOp::create(builder, loc, predicate, index,
                                        bound.materialize(builder, loc));
    isOwn = isOwn ? arith::AndIOp::create(builder, loc, isOwn, holds) : holds;
  };
  for (auto [index, extent, idle] :
       llvm::zip(map.getIndices(), map.getExtentsMutable(), padding)) {
    auto [before, after] = idle;
    LinearExpr end = LinearExpr(extent.get()) + before;
    if (before) {
      Value own = (LinearExpr(index) - before).materialize(builder, loc);
      index.replaceAllUsesExcept(own, own.getDefiningOp());
      require(arith::CmpIPredicate::sge, index, before);
    }
    if (after)
      require(arith::CmpIPredicate::slt, index, end);
    if (before || after)
      extent.set((end + after).materialize(host, loc));
  }
  if (!isOwn)
    return;
  Block *guarded = scf::IfOp::create(builder, loc, isOwn).thenBlock();
  guarded->getOperations().splice(
      guarded->begin(), map.getBody()->getOperations(), firstOp->getIterator(),
      map.getYield()->getIterator());
}
