//===- DataflowFolders.cpp - The canonical form of the df dialect ---------===//

#include "TileFlow/Dialect/Combiner.h"
#include "TileFlow/Dialect/Dataflow/LinearExpr.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::tileflow;
using namespace mlir::tileflow::df;

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

/// Whether `operand` is an atom, or the plain cast of one.
static bool isAtomic(Value operand) {
  if (auto cast = operand.getDefiningOp<arith::IndexCastOp>())
    if (cast.getIn().getType().isInteger(64))
      operand = cast.getIn();
  return LinearExpr(operand).getFactor(operand) == 1;
}

static LogicalResult foldSubscripts(AccessOpInterface access,
                                    PatternRewriter &rewriter) {
  OperandRange operands = access.getMapOperands();
  llvm::SmallDenseSet<Value> distinct(operands.begin(), operands.end());
  if (distinct.size() == operands.size() && llvm::all_of(operands, isAtomic) &&
      access.getMap().getNumSymbols() == 0)
    return failure();
  rewriter.modifyOpInPlace(access, [&] {
    setElement(rewriter, access, access.getArray(), getSubscripts(access));
  });
  return success();
}

LogicalResult ReadOp::canonicalize(ReadOp op, PatternRewriter &rewriter) {
  return foldSubscripts(op, rewriter);
}

LogicalResult WriteOp::canonicalize(WriteOp op, PatternRewriter &rewriter) {
  return foldSubscripts(op, rewriter);
}

LogicalResult UpdateOp::canonicalize(UpdateOp op, PatternRewriter &rewriter) {
  return foldSubscripts(op, rewriter);
}

/// Removes a transient that nothing reads, and the writes to it.
LogicalResult TransientOp::canonicalize(TransientOp op,
                                        PatternRewriter &rewriter) {
  if (!llvm::all_of(op->getUsers(), llvm::IsaPred<WriteOp, UpdateOp>))
    return failure();
  for (Operation *user : llvm::make_early_inc_range(op->getUsers()))
    rewriter.eraseOp(user);
  rewriter.eraseOp(op);
  return success();
}

LogicalResult AssertOp::canonicalize(AssertOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

//===----------------------------------------------------------------------===//
// Regions
//===----------------------------------------------------------------------===//

LogicalResult ScopeOp::canonicalize(ScopeOp op, PatternRewriter &rewriter) {
  rewriter.eraseOp(op.getBody()->getTerminator());
  rewriter.inlineBlockBefore(op.getBody(), op);
  rewriter.eraseOp(op);
  return success();
}

/// A tasklet that only passes on values from outside is those values.
LogicalResult TaskletOp::fold(FoldAdaptor,
                              SmallVectorImpl<OpFoldResult> &results) {
  OperandRange yielded = getBody()->getTerminator()->getOperands();
  if (llvm::any_of(yielded, [&](Value v) { return isDefinedInside(v, *this); }))
    return failure();
  llvm::append_range(results, yielded);
  return success(!results.empty());
}

void df::inlineTasklets(Operation *op) {
  op->walk([](TaskletOp tasklet) {
    IRRewriter rewriter(tasklet);
    Operation *yield = tasklet.getBody()->getTerminator();
    rewriter.inlineBlockBefore(tasklet.getBody(), tasklet);
    rewriter.replaceOp(tasklet, yield->getOperands());
    yield->erase();
  });
}

/// Moves the body of `from` into the empty map `to`.
static void moveBody(PatternRewriter &rewriter, MapOp from, MapOp to,
                     ValueRange indices) {
  to->setDiscardableAttrs(from->getDiscardableAttrDictionary());
  rewriter.eraseOp(to.getYield());
  rewriter.mergeBlocks(from.getBody(), to.getBody(), indices);
}

static bool hasExtent(MapOp map, function_ref<bool(int64_t)> predicate) {
  return llvm::any_of(map.getExtents(), [&](Value extent) {
    LinearExpr size(extent);
    return size.isConstant() && predicate(size.getConstant());
  });
}

static LogicalResult eraseEmptyMap(MapOp map, PatternRewriter &rewriter) {
  if (!hasExtent(map, [](int64_t size) { return size < 1; }))
    return failure();
  rewriter.replaceOp(map, map.getInits());
  return success();
}

static LogicalResult dropUnitExtents(MapOp map, PatternRewriter &rewriter) {
  if (map.getWidths() || !hasExtent(map, [](int64_t n) { return n == 1; }))
    return failure();
  auto isKept = [](Value extent) { return LinearExpr(extent) != 1; };
  Value zero = arith::ConstantIndexOp::create(rewriter, map.getLoc(), 0);
  auto smaller = MapOp::create(rewriter, map.getLoc(),
                               llvm::filter_to_vector(map.getExtents(), isKept),
                               map.getInits(), map.getCombinerKinds());
  SmallVector<Value> indices;
  unsigned next = 0;
  for (Value extent : map.getExtents())
    indices.push_back(isKept(extent) ? smaller.getIndices()[next++] : zero);
  moveBody(rewriter, map, smaller, indices);
  rewriter.replaceOp(map, smaller);
  return success();
}

/// Inside another map, a map with no index is its body. Outside, it is what
/// makes that body a kernel.
static LogicalResult inlineSinglePoint(MapOp map, PatternRewriter &rewriter) {
  if (map.getRank() != 0 || !map->getParentOfType<MapOp>())
    return failure();
  YieldOp yield = map.getYield();
  rewriter.inlineBlockBefore(map.getBody(), map);
  SmallVector<Value> results;
  for (auto [combiner, init, term] :
       llvm::zip(map.getCombinerKinds(), map.getInits(), yield.getValues()))
    results.push_back(
        createCombination(rewriter, map.getLoc(), combiner, init, term));
  rewriter.eraseOp(yield);
  rewriter.replaceOp(map, results);
  return success();
}

static LogicalResult joinPerfectNest(MapOp outer, PatternRewriter &rewriter) {
  auto inner = dyn_cast<MapOp>(outer.getBody()->front());
  if (!inner || inner->getNextNode() != outer.getYield() ||
      outer.getNumResults() || inner.getNumResults() || outer.getWidths() ||
      inner.getWidths() || llvm::any_of(inner.getExtents(), [&](Value extent) {
        return isDefinedInside(extent, outer);
      }))
    return failure();
  SmallVector<Value> extents = outer.getExtents();
  llvm::append_range(extents, inner.getExtents());
  auto joined = MapOp::create(rewriter, outer.getLoc(), extents);
  ValueRange indices = joined.getIndices();
  moveBody(rewriter, inner, joined, indices.drop_front(outer.getRank()));
  joined->setDiscardableAttrs(outer->getDiscardableAttrDictionary());
  rewriter.replaceAllUsesWith(outer.getIndices(),
                              indices.take_front(outer.getRank()));
  rewriter.eraseOp(outer);
  return success();
}

static LogicalResult dropUnusedReductions(MapOp map,
                                          PatternRewriter &rewriter) {
  SmallVector<Value> inits, terms, used;
  SmallVector<Combiner> combiners;
  for (auto [result, combiner, init, term] :
       llvm::zip(map.getResults(), map.getCombinerKinds(), map.getInits(),
                 map.getYield().getValues())) {
    if (result.use_empty())
      continue;
    used.push_back(result);
    combiners.push_back(combiner);
    inits.push_back(init);
    terms.push_back(term);
  }
  if (used.size() == map.getNumResults())
    return failure();
  auto smaller =
      MapOp::create(rewriter, map.getLoc(), map.getExtents(), inits, combiners);
  smaller.setWidths(map.getWidths());
  map.getYield()->setOperands(terms);
  moveBody(rewriter, map, smaller, smaller.getIndices());
  rewriter.replaceAllUsesWith(used, smaller.getResults());
  rewriter.eraseOp(map);
  return success();
}

/// Leaves unused a reduction that repeats an earlier one.
static LogicalResult shareEqualReductions(MapOp map,
                                          PatternRewriter &rewriter) {
  SmallVector<Combiner> combiners = map.getCombinerKinds();
  ValueRange inits = map.getInits(), terms = map.getYield().getValues();
  for (unsigned later : llvm::seq(map.getNumResults()))
    for (unsigned first : llvm::seq(later))
      if (terms[first] == terms[later] && inits[first] == inits[later] &&
          combiners[first] == combiners[later] &&
          !map.getResult(later).use_empty()) {
        rewriter.replaceAllUsesWith(map.getResult(later), map.getResult(first));
        return success();
      }
  return failure();
}

void MapOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                        MLIRContext *) {
  for (auto *pattern :
       {eraseEmptyMap, dropUnitExtents, inlineSinglePoint, joinPerfectNest,
        shareEqualReductions, dropUnusedReductions})
    patterns.add(pattern);
}
