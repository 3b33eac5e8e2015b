//===- SinkLoops.cpp - Loops inside the thread ----------------------------===//
//
// A loop around one map, in which each point depends only on itself in earlier
// iterations, is a map around a loop. Scans, tridiagonal solves and fixed-point
// iterations become one kernel with no barrier.
//
//===----------------------------------------------------------------------===//

#include "../Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SINKLOOPSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// The map of a loop whose other ops only compute values for it.
static df::MapOp getSoleMap(scf::ForOp loop) {
  auto maps = loop.getOps<df::MapOp>();
  if (loop.getNumResults() || !llvm::hasSingleElement(maps))
    return nullptr;
  df::MapOp map = *maps.begin();
  AccessSummary summary(map);
  for (Operation &op : loop.getBody()->without_terminator()) {
    AccessSummary own(&op);
    if (&op != map && (own.writesAnything() || summary.mayChange(own) ||
                       holds<df::MapOp, df::TransientOp, df::AssertOp>(&op)))
      return nullptr;
  }
  bool isBox = llvm::all_of(map.getExtents(), [&](Value extent) {
    return !isDefinedInside(extent, loop);
  });
  return isBox && map.getRank() && !map.getNumResults() && !isScheduled(map)
             ? map
             : nullptr;
}

static void sink(scf::ForOp loop) {
  df::MapOp map = getSoleMap(loop);
  AccessSummary summary(loop);
  if (!map ||
      summary.anyHazard(
          summary,
          [&](const Access &a, const Access &b) {
            return map->isAncestor(a.op) && map->isAncestor(b.op) &&
                   llvm::any_of(map.getIndices(), [&](Value index) {
                     return mayDiffer(a, index, b, index);
                   });
          }) ||
      !choose(loop, Choice::Sink, 1))
    return;
  Block *body = map.getBody();
  loop.getBody()->getOperations().splice(map->getIterator(),
                                         body->getOperations(), body->begin(),
                                         map.getYield()->getIterator());
  map->moveBefore(loop);
  loop->moveBefore(map.getYield());
}

namespace {
struct SinkLoops : tileflow::impl::SinkLoopsPassBase<SinkLoops> {
  void runOnOperation() override {
    llvm::for_each(getHostOps<scf::ForOp>(getOperation()), sink);
  }
};
} // namespace
