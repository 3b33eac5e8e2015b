//===- ShareSweeps.cpp - One pass over a matrix for two kernels -----------===//
//
// A kernel that reduces the columns of a matrix visits each element once. If
// its neighbour visits the same elements, it can do that work along the way:
// all of an elementwise map, or the terms of a reduction along the rows.
//
// A row then lies across several blocks. Each adds up its own part, into an
// element of its own, and the neighbour is left to combine those in order.
//
//===----------------------------------------------------------------------===//

#include "Tiling.h"

#include "TileFlow/Analysis/Contiguity.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SHARESWEEPSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
/// A kernel whose innermost map visits the points of a matrix.
struct Sweep {
  static std::optional<Sweep> match(Operation *op);

  bool isBox() const { return inner == kernel; }
  bool reducesColumns() const { return !isBox() && getOwner(column) == kernel; }

  df::MapOp kernel, inner;
  /// `column` runs along memory.
  BlockArgument row, column;
};
} // namespace

std::optional<Sweep> Sweep::match(Operation *op) {
  auto kernel = dyn_cast<df::MapOp>(op);
  if (!kernel || kernel.getWidths() || holds<LoopLikeOpInterface>(op))
    return std::nullopt;
  SmallVector<df::MapOp> nested = getOutermostMaps(kernel);
  SmallVector<BlockArgument> indices(kernel.getIndices());
  df::MapOp inner = kernel;
  if (!nested.empty()) {
    inner = nested.front();
    if (nested.size() > 1 || inner->getParentOp() != kernel ||
        inner.getRank() != 1 || inner.getNumResults() == 0 ||
        !getOutermostMaps(inner).empty() ||
        isDefinedInside(inner.getExtents()[0], kernel) ||
        std::any_of(kernel.getBody()->begin(), inner->getIterator(),
                    [](Operation &earlier) {
                      return AccessSummary(&earlier).writesAnything();
                    }))
      return std::nullopt;
    indices.push_back(inner.getIndices()[0]);
  }
  SmallVector<BlockArgument, 2> contiguous = getContiguousIndices(kernel);
  if (indices.size() != 2 || contiguous.size() != 1)
    return std::nullopt;
  return Sweep{kernel, inner, indices[indices[0] == contiguous[0]],
               contiguous[0]};
}

/// Whether both visit the same elements of some matrix, at the same points.
static bool shareMatrix(const Sweep &columns, const Sweep &other) {
  auto end = [](Value index) { return getIndexRange(index)->end; };
  if (end(columns.row) != end(other.row) ||
      end(columns.column) != end(other.column))
    return false;
  AccessSummary theirs(other.kernel);
  for (const auto &[array, accesses] : AccessSummary(columns.kernel))
    for (const Access &our : accesses)
      for (Access their : theirs.of(array)) {
        for (LinearExpr &subscript : their.subscripts)
          subscript = subscript.substitute(other.row, LinearExpr(columns.row))
                          .substitute(other.column, LinearExpr(columns.column));
        if (our.subscripts == their.subscripts && our.uses(columns.row) &&
            our.uses(columns.column))
          return true;
      }
  return false;
}

static bool canJoin(const Sweep &columns, const Sweep &other) {
  if (!other.isBox() &&
      (other.reducesColumns() || AccessSummary(other.inner).writesAnything() ||
       llvm::any_of(other.inner->getResultTypes(), isShortFloat)))
    return false;
  return CodeSize({columns.kernel, other.kernel}).isWithinLimits() &&
         !AccessSummary(columns.kernel)
              .anyHazard(AccessSummary(other.kernel), [&](const Access &our,
                                                          const Access &their) {
                if (!other.isBox() || !columns.inner->isAncestor(our.op))
                  return mayOverlap(our, their);
                return mayDiffer(our, columns.row, their, other.row) ||
                       mayDiffer(our, columns.column, their, other.column);
              });
}

/// Makes `columns` store a part of each row's reduction for each of its blocks,
/// and `rows` reduce those instead.
static void reduceFromParts(Sweep columns, Sweep rows, OpBuilder &builder,
                            IRMapping &mapping) {
  Location loc = rows.inner.getLoc();
  OpBuilder host(columns.kernel);
  Value width = arith::ConstantIndexOp::create(host, loc, kSharedColumns);
  Value blocks =
      arith::CeilDivSIOp::create(host, loc, rows.inner.getExtents()[0], width);
  SmallVector<Value> sizes{rows.kernel.getExtents()[0], blocks};
  Value block = arith::DivUIOp::create(builder, loc, columns.column, width);

  OpBuilder finisher(rows.inner);
  auto combined =
      df::MapOp::create(finisher, loc, blocks, rows.inner.getInits(),
                        rows.inner.getCombinerKinds());
  finisher.setInsertionPoint(combined.getYield());
  for (auto [combiner, term] : llvm::zip(rows.inner.getCombinerKinds(),
                                         rows.inner.getYield().getValues())) {
    Value parts =
        df::createTransient(host, loc, "partial", term.getType(), sizes);
    Value identity = createIdentity(host, loc, combiner, term.getType());
    createMap(host, loc, sizes, [&](ValueRange indices) {
      df::createWrite(host, loc, identity, parts, df::toSubscripts(indices));
    });
    df::createUpdate(builder, loc, combiner,
                     recompute(builder, term, rows.kernel, mapping), parts,
                     df::toSubscripts({columns.row, block}));
    combined.getYield().getValuesMutable().append(
        df::createRead(finisher, loc, parts,
                       df::toSubscripts({rows.row, combined.getIndices()[0]})));
  }
  rows.inner->replaceAllUsesWith(combined);
  rows.inner.erase();
}

static void joinSweeps(Operation *first, Operation *second) {
  std::optional<Sweep> columns = Sweep::match(first),
                       other = Sweep::match(second);
  if (!columns || !other)
    return;
  if (!columns->reducesColumns())
    std::swap(columns, other);
  if (!columns->reducesColumns() || !shareMatrix(*columns, *other) ||
      !canJoin(*columns, *other))
    return;

  first->moveBefore(second);
  first->getParentOfType<func::FuncOp>()->setAttr(
      df::kReorderedAttr, UnitAttr::get(first->getContext()));
  Block *body = columns->inner.getBody();
  OpBuilder builder(other->kernel == first ? &body->front() : &body->back());
  IRMapping mapping;
  mapping.map(Value(other->row), Value(columns->row));
  mapping.map(Value(other->column), Value(columns->column));
  for (Operation &op : other->inner.getBody()->without_terminator())
    cloneWithInputs(builder, &op, other->kernel, mapping);
  if (other->isBox())
    return other->kernel.erase();
  other->kernel->moveAfter(columns->kernel);
  reduceFromParts(*columns, *other, builder, mapping);
}

namespace {
struct ShareSweeps : tileflow::impl::ShareSweepsPassBase<ShareSweeps> {
  void runOnOperation() override {
    for (df::MapOp kernel : getOutermostMaps(getOperation())) {
      Operation *earlier = kernel->getPrevNode();
      while (earlier && isPreparation(earlier))
        earlier = earlier->getPrevNode();
      if (earlier)
        joinSweeps(earlier, kernel);
    }
  }
};
} // namespace
