//===- Reductions.cpp - Steps that cut a reduction into parts -------------===//

#include "Reductions.h"

#include "TileFlow/Analysis/AccessSummary.h"

using namespace mlir;
using namespace mlir::tileflow;

df::MapOp tileflow::getLeadingReduction(df::MapOp kernel) {
  SmallVector<df::MapOp> inner = getOutermostMaps(kernel);
  if (inner.size() != 1 || inner[0]->getParentOp() != kernel ||
      inner[0].getNumResults() == 0 || inner[0].getRank() == 0 ||
      isDefinedInside(inner[0].getExtents()[0], kernel))
    return nullptr;
  AccessSummary summary(inner[0]);
  for (Operation *op = inner[0]->getPrevNode(); op; op = op->getPrevNode()) {
    AccessSummary earlier(op);
    if (earlier.writesAnything() || earlier.conflictsWith(summary))
      return nullptr;
  }
  return inner[0];
}

void tileflow::widenAccumulators(df::MapOp map) {
  OpBuilder builder(map);
  for (auto [result, init, term] :
       llvm::zip(map.getResults(), map.getInitsMutable(),
                 map.getYield().getValuesMutable())) {
    Type narrow = result.getType(), wide = builder.getF32Type();
    if (!narrow.isF16() && !narrow.isBF16())
      continue;
    for (OpOperand *operand : {&init, &term}) {
      builder.setInsertionPoint(operand->getOwner());
      operand->set(
          arith::ExtFOp::create(builder, map.getLoc(), wide, operand->get()));
    }
    result.setType(wide);
    builder.setInsertionPointAfter(map);
    auto rounded =
        arith::TruncFOp::create(builder, map.getLoc(), narrow, result);
    result.replaceAllUsesExcept(rounded, rounded);
  }
}

df::MapOp tileflow::separateTerms(df::MapOp kernel, Operation *scope) {
  df::MapOp reduction = getLeadingReduction(kernel);
  if (kernel.getRank() || !reduction || reduction.getRank() != 1 ||
      getOutermostMaps(reduction).empty() || holds<df::TransientOp>(kernel) ||
      !getUpperBound(LinearExpr(reduction.getExtents()[0]), scope))
    return nullptr;
  OpBuilder builder(kernel);
  Location loc = reduction.getLoc();
  Value count = reduction.getExtents()[0];
  auto partials =
      llvm::map_to_vector(reduction.getResultTypes(), [&](Type type) {
        return df::createTransient(builder, loc, "partial", type, count);
      });
  df::MapOp terms = createMap(builder, loc, count, [&](ValueRange indices) {
    IRMapping mapping;
    mapping.map(reduction.getIndices(), indices);
    for (Operation &op : reduction.getBody()->without_terminator())
      cloneWithInputs(builder, &op, kernel, mapping);
    for (auto [term, partial] :
         llvm::zip(reduction.getYield().getValues(), partials))
      df::createWrite(builder, loc, recompute(builder, term, kernel, mapping),
                      partial, df::toSubscripts(indices));
  });
  reduceFromPartials(reduction, count, partials, {});
  return terms;
}

void tileflow::reduceFromPartials(df::MapOp reduction, Value parts,
                                  ValueRange partials, ValueRange indices) {
  OpBuilder builder(reduction);
  Location loc = reduction.getLoc();
  auto combined = df::MapOp::create(builder, loc, parts, reduction.getInits(),
                                    reduction.getCombinerKinds());
  builder.setInsertionPoint(combined.getYield());
  Subscripts element = df::toSubscripts(combined.getIndices());
  llvm::append_range(element, df::toSubscripts(indices));
  for (Value partial : partials)
    combined.getYield().getValuesMutable().append(
        df::createRead(builder, loc, partial, element));
  reduction->replaceAllUsesWith(combined);
  reduction.erase();
}
