//===- RowVariant.cpp - A row kernel for one size of block ----------------===//
//
// Each sweep becomes two. One covers this block's share of the row's body, a
// vector for each thread at a time. The other covers the head and the tail, an
// element for each thread. A thread meets the same `j` in every sweep, so what
// it keeps in shared memory is its own.
//
// A persistent block also keeps the vectors and the sums. During the last sweep
// of a row, it replaces each piece that it is done with by that of the next.
//
//===----------------------------------------------------------------------===//

#include "RowPlan.h"

using namespace mlir;
using namespace mlir::tileflow;

namespace {
using Values = SmallVector<Value>;

/// A point of a sweep.
struct Point {
  /// The index in the row.
  Number index;
  /// The subscripts in a stash.
  Subscripts slot;
  /// The distance from the start of the body; none in the head or tail.
  std::optional<Number> offset;
};
using SweepBody = function_ref<Values(const Point &)>;

class VariantBuilder {
public:
  VariantBuilder(ImplicitLocOpBuilder &builder, const RowKernel &rows,
                 const RowViews &views, const RowPlan &plan)
      : builder(builder), loc(builder.getLoc()), kernel(rows.kernel),
        rows(rows), views(views), plan(plan),
        length(builder, rows.getLength()) {}

  df::MapOp build();

private:
  RowPosition locate(Number turn);
  RowPosition locateNext(Number turn);
  IRMapping mapIndices(const RowPosition &row);
  void divideRow(const RowPosition &row);
  Value getArray(const Stream &stream, const Point &point) const {
    return point.offset ? views.getView(stream) : views.getEdgeView(stream);
  }
  Subscripts getElement(const Stream &stream, const RowPosition &row,
                        const Point &point);

  Values createSweep(Value extent, int64_t width, ValueRange identities,
                     ArrayRef<Combiner> combiners,
                     function_ref<Values(Number)> body);
  Values createIf(Value condition, ValueRange otherwise,
                  function_ref<Values()> body);
  Values sweepBody(SweepBody body, ValueRange identities = {},
                   ArrayRef<Combiner> combiners = {});
  Values sweepEdges(SweepBody body, ValueRange identities = {},
                    ArrayRef<Combiner> combiners = {});
  void clearSums();
  void storeSums(const RowPosition &row);

  void declareStashes(Stream::Kind kind);
  Value getStash(const Stream &stream, const Point &point);
  void fetch(Stream::Kind kind, const RowPosition &row, const Point &point);
  void prefetch(Number turn);
  Values readEarly(const RowPosition &row);
  void redirect(const Stream &stream, df::AccessOpInterface original,
                df::AccessOpInterface access, const RowPosition &row,
                const Point &point);
  Values cloneSweep(df::MapOp sweep, IRMapping mapping, const RowPosition &row,
                    const Point &point);
  void emitSweep(df::MapOp sweep, IRMapping &mapping, Number turn,
                 const RowPosition &row);
  void emitRow(Number turn, const RowPosition &row);
  void emitTurn(Number turn);
  void emitAllTurns(Number first);

  /// Whether the last sweep of a row fetches the next.
  bool refills() const { return plan.isPersistent && plan.rowsAtOnce == 1; }

  ImplicitLocOpBuilder &builder;
  Location loc;
  df::MapOp kernel;
  const RowKernel &rows;
  const RowViews &views;
  const RowPlan &plan;
  Number length, edgeSlots;
  /// The row among those of a turn, and the block among those of a cluster.
  Number lane, part;
  /// The elements of the row's head, and the vectors of its body.
  Number head, vectors;
  /// This block's vectors of the body.
  Number firstVector;
  Value ownVectors;
  DenseMap<const Stream *, Value> stashes, edgeStashes;
  /// The scalars of a row that are read one turn early, and their values.
  Values earlyReads, earlyValues;
};
} // namespace

static Combiner getCombiner(const Stream &sums) {
  Operation *update = sums.accesses.front();
  return cast<df::UpdateOp>(update).getCombiner();
}

//===----------------------------------------------------------------------===//
// Positions
//===----------------------------------------------------------------------===//

RowPosition VariantBuilder::locate(Number turn) {
  RowPosition row;
  row.leading.resize(kernel.getRank() - 1);
  Number inner = turn;
  if (!row.leading.empty()) {
    Number rest = turn / plan.innerTurns;
    inner = turn - rest * plan.innerTurns;
    for (size_t dim = row.leading.size() - 1; dim > 0; --dim) {
      Number outer = rest / kernel.getExtents()[dim];
      row.leading[dim] = rest - outer * kernel.getExtents()[dim];
      rest = outer;
    }
    row.leading.front() = rest;
  }
  row.quotient = (inner >> views.periodBits) * plan.rowsAtOnce + lane;
  row.remainder = inner & (views.period - 1);
  return row;
}

/// After its last turn a block takes that row for the next, which spares a
/// branch.
RowPosition VariantBuilder::locateNext(Number turn) {
  Number next = turn + plan.clusters;
  return locate((next < plan.turns).choose(next, turn));
}

IRMapping VariantBuilder::mapIndices(const RowPosition &row) {
  IRMapping mapping;
  for (auto [index, value] : llvm::zip(kernel.getIndices(), row.leading))
    mapping.map(Value(index), Value(value));
  mapping.map(Value(kernel.getIndices().back()),
              Value(row.quotient * views.period + row.remainder));
  return mapping;
}

void VariantBuilder::divideRow(const RowPosition &row) {
  head = views.getHead(row);
  vectors = (length - head) / rows.vector;
  firstVector = part * plan.share;
  // The guard shows that the count fits 32 bits, and so will the loops.
  Value count =
      plan.isCluster ? (vectors - firstVector).min(plan.share) : vectors;
  ownVectors = createIndexCast(
      builder, createIndexCast(builder, count, builder.getI32Type()),
      builder.getIndexType());
}

/// The subscripts of a point in the stream's view.
Subscripts VariantBuilder::getElement(const Stream &stream,
                                      const RowPosition &row,
                                      const Point &point) {
  if (stream.kind == Stream::Vector)
    return df::toSubscripts({head, *point.offset});
  Number start = views.getStart(stream, row);
  // Rounding changes nothing, but shows that the body is aligned.
  return df::toSubscripts(
      {row.quotient, point.offset
                         ? ((start + head) & -rows.vector) + *point.offset
                         : start + point.index});
}

//===----------------------------------------------------------------------===//
// Sweeps
//===----------------------------------------------------------------------===//

Values VariantBuilder::createSweep(Value extent, int64_t width,
                                   ValueRange identities,
                                   ArrayRef<Combiner> combiners,
                                   function_ref<Values(Number)> body) {
  auto map = df::MapOp::create(builder, extent, identities, combiners);
  map.setWidths(ArrayRef(width));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(map.getYield());
  map.getYield().getValuesMutable().assign(
      body(Number(builder, map.getIndices()[0])));
  return map.getResults();
}

Values VariantBuilder::createIf(Value condition, ValueRange otherwise,
                                function_ref<Values()> body) {
  auto branch = scf::IfOp::create(builder, otherwise.getTypes(), condition,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, body());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, otherwise);
  return branch.getResults();
}

Values VariantBuilder::sweepBody(SweepBody body, ValueRange identities,
                                 ArrayRef<Combiner> combiners) {
  return createSweep(
      ownVectors, plan.threads, identities, combiners, [&](Number vector) {
        return createSweep(
            Number(builder, rows.vector), rows.vector, identities, combiners,
            [&](Number element) {
              Number offset = (firstVector + vector) * rows.vector + element;
              return body(
                  {head + offset, df::toSubscripts({vector, element}), offset});
            });
      });
}

/// The first block of a cluster takes the head and the tail.
Values VariantBuilder::sweepEdges(SweepBody body, ValueRange identities,
                                  ArrayRef<Combiner> combiners) {
  int64_t width = 2 * rows.vector;
  return createIf(views.haveEdges & (part == 0), identities, [&] {
    return createSweep(
        Number(builder, width), width, identities, combiners, [&](Number slot) {
          Number index =
              (slot < head).choose(slot, slot + vectors * rows.vector);
          return createIf(index < length, identities, [&] {
            return body({index, df::toSubscripts(Value(slot)), std::nullopt});
          });
        });
  });
}

void VariantBuilder::clearSums() {
  auto clear = [&](const DenseMap<const Stream *, Value> &arrays,
                   ArrayRef<LinearExpr> slot) {
    for (const Stream &sums : rows.streams)
      if (sums.kind == Stream::Sums)
        df::createWrite(builder, loc,
                        createIdentity(builder, loc, getCombiner(sums),
                                       sums.getElementType()),
                        arrays.at(&sums), slot);
    return Values();
  };
  sweepBody([&](const Point &point) { return clear(stashes, point.slot); });
  createSweep(edgeSlots, 2 * rows.vector, {}, {}, [&](Number slot) {
    return clear(edgeStashes, df::toSubscripts(Value(slot)));
  });
}

/// Leaves the sums in one row of the partial results.
void VariantBuilder::storeSums(const RowPosition &row) {
  auto store = [&](const Point &point) {
    for (const Stream &sums : rows.streams)
      if (sums.kind == Stream::Sums)
        df::createWrite(
            builder, loc,
            df::createRead(builder, loc, getStash(sums, point), point.slot),
            getArray(sums, point), getElement(sums, row, point));
    return Values();
  };
  sweepBody(store);
  sweepEdges(store);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

void VariantBuilder::declareStashes(Stream::Kind kind) {
  for (const Stream &stream : rows.streams) {
    if (stream.kind != kind || !plan.keeps(stream))
      continue;
    auto declare = [&](ArrayRef<int64_t> shape, Value size) -> Value {
      return df::TransientOp::create(
          builder, MemRefType::get(shape, stream.getElementType()),
          df::getUserName(stream.array), size);
    };
    stashes[&stream] = declare({ShapedType::kDynamic, rows.vector}, plan.share);
    if (kind == Stream::Sums)
      edgeStashes[&stream] = declare(ShapedType::kDynamic, edgeSlots);
  }
}

/// Null if the stream is not kept there.
Value VariantBuilder::getStash(const Stream &stream, const Point &point) {
  return (point.offset ? stashes : edgeStashes).lookup(&stream);
}

/// Starts to copy the kept inputs of one kind.
void VariantBuilder::fetch(Stream::Kind kind, const RowPosition &row,
                           const Point &point) {
  for (const Stream &stream : rows.streams)
    if (stream.kind == kind && stream.isInput && plan.keeps(stream))
      df::createWrite(builder, loc,
                      df::createRead(builder, stream.accesses.front()->getLoc(),
                                     views.getView(stream),
                                     getElement(stream, row, point)),
                      stashes.at(&stream), point.slot)
          ->setAttr(tile::kAsyncAttr, builder.getUnitAttr());
}

/// Asks for this block's part of a later row, so that memory is kept busy
/// whatever the blocks are waiting for.
void VariantBuilder::prefetch(Number turn) {
  if (!plan.prefetches)
    return;
  Number later = turn + plan.distance;
  createIf(later < plan.turns, {}, [&] {
    RowPosition row = locate(later);
    Number first = firstVector * rows.vector;
    Number count = (length - first).min((plan.share + 1) * rows.vector);
    for (const Stream &stream : rows.streams)
      if (stream.kind == Stream::Matrix && stream.isInput && stream.isWhole)
        tile::PrefetchOp::create(
            builder, views.getView(stream),
            ValueRange{row.quotient, views.getStart(stream, row) + first},
            count);
    return Values();
  });
}

/// The reads in the scalar code that need nothing but the row's indices.
static Values findEarlyReads(df::MapOp kernel) {
  AccessSummary summary(kernel);
  Values reads;
  for (auto read : kernel.getBody()->getOps<df::ReadOp>())
    if (!summary.writes(read.getArray()) &&
        llvm::none_of(read.getMapOperands(), [&](Value operand) {
          return operand.getDefiningOp() && isDefinedInside(operand, kernel);
        }))
      reads.push_back(read);
  return reads;
}

Values VariantBuilder::readEarly(const RowPosition &row) {
  IRMapping mapping = mapIndices(row);
  return llvm::map_to_vector(earlyReads, [&](Value read) -> Value {
    return builder.clone(*read.getDefiningOp(), mapping)->getResult(0);
  });
}

/// Whether a write to a kept stream must reach global memory too.
static bool isFinal(const Stream &stream, Operation *write) {
  return stream.isOutput &&
         std::none_of(llvm::find(stream.accesses, write) + 1,
                      stream.accesses.end(), [](Operation *later) {
                        return isa<df::WriteOp>(later) &&
                               isa<df::MapOp>(later->getParentOp());
                      });
}

/// Points the copy `access` of `original` at the view or the stash.
void VariantBuilder::redirect(const Stream &stream,
                              df::AccessOpInterface original,
                              df::AccessOpInterface access,
                              const RowPosition &row, const Point &point) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(access);
  Value stash = getStash(stream, point);
  if (stream.kind == Stream::Sums) {
    if (stash)
      df::createWrite(
          builder, loc,
          createCombination(builder, loc, getCombiner(stream),
                            df::createRead(builder, loc, stash, point.slot),
                            access->getOperand(0)),
          stash, point.slot);
    return access.erase();
  }
  if (stash && isa<df::ReadOp>(access))
    return df::setElement(builder, access, stash, point.slot);
  bool isLast = original == stream.accesses.back() &&
                isa<df::MapOp>(original->getParentOp());
  if (stash && !isLast)
    df::createWrite(builder, loc, access->getOperand(0), stash, point.slot);
  if (stash && !isFinal(stream, original))
    return access.erase();
  if (point.offset || stream.kind == Stream::Matrix)
    df::setElement(builder, access, getArray(stream, point),
                   getElement(stream, row, point));
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

/// Copies the body of a sweep for one point, and returns its terms.
Values VariantBuilder::cloneSweep(df::MapOp sweep, IRMapping mapping,
                                  const RowPosition &row, const Point &point) {
  mapping.map(Value(sweep.getIndices()[0]), Value(point.index));
  for (Operation &op : sweep.getBody()->without_terminator())
    builder.clone(op, mapping);
  for (const Stream &stream : rows.streams)
    for (df::AccessOpInterface access : stream.accesses)
      if (sweep->isAncestor(access))
        redirect(stream, access,
                 cast<df::AccessOpInterface>(mapping.lookup(&*access)), row,
                 point);
  return llvm::map_to_vector(sweep.getYield().getValues(), [&](Value term) {
    return mapping.lookupOrDefault(term);
  });
}

void VariantBuilder::emitSweep(df::MapOp sweep, IRMapping &mapping, Number turn,
                               const RowPosition &row) {
  SmallVector<Combiner> combiners = sweep.getCombinerKinds();
  Values identities;
  for (auto [combiner, type] : llvm::zip(combiners, sweep.getResultTypes()))
    identities.push_back(createIdentity(builder, loc, combiner, type));
  auto combine = [&](ValueRange ours, ValueRange theirs) {
    Values totals;
    for (auto [combiner, our, their] : llvm::zip(combiners, ours, theirs))
      totals.push_back(createCombination(builder, loc, combiner,
                                         mapping.lookupOrDefault(our), their));
    return totals;
  };

  // The edges come from global memory, while the copies are under way.
  Values edges = sweepEdges(
      [&](const Point &point) {
        return cloneSweep(sweep, mapping, row, point);
      },
      identities, combiners);
  if (sweep == rows.sweeps.front() && !plan.isStreamed) {
    tile::AwaitOp::create(builder);
    if (plan.isPersistent)
      prefetch(turn);
  }
  std::optional<RowPosition> next;
  if (refills() && sweep == rows.sweeps.back())
    next = locateNext(turn);
  Values totals = combine(edges, sweepBody(
                                     [&](const Point &point) {
                                       Values terms = cloneSweep(sweep, mapping,
                                                                 row, point);
                                       if (next)
                                         fetch(Stream::Matrix, *next, point);
                                       return terms;
                                     },
                                     identities, combiners));
  if (plan.isCluster && !totals.empty())
    totals = tile::ClusterReduceOp::create(builder, sweep.getResultTypes(),
                                           sweep.getCombiners(), totals)
                 .getTotals();
  mapping.map(sweep.getResults(), combine(sweep.getInits(), totals));
}

void VariantBuilder::emitRow(Number turn, const RowPosition &row) {
  if (!refills()) {
    declareStashes(Stream::Matrix);
    sweepBody([&](const Point &point) {
      fetch(Stream::Matrix, row, point);
      return Values();
    });
  }
  if (!plan.isPersistent)
    prefetch(turn);

  IRMapping mapping = mapIndices(row);
  mapping.map(earlyReads, earlyValues);
  for (Operation &op : kernel.getBody()->without_terminator()) {
    if (isa<df::ReadOp>(op) && mapping.contains(op.getResult(0)))
      continue;
    if (auto sweep = dyn_cast<df::MapOp>(op)) {
      emitSweep(sweep, mapping, turn, row);
      continue;
    }
    Value isFirst = part == 0;
    builder.clone(op, mapping)->walk([&](df::WriteOp write) {
      if (plan.isCluster)
        guardAccess(write, isFirst);
    });
  }
}

void VariantBuilder::emitTurn(Number turn) {
  RowPosition row = locate(turn);
  if (!plan.isPersistent)
    divideRow(row);
  if (plan.rowsAtOnce == 1)
    return emitRow(turn, row);
  createIf(row.quotient * views.period + row.remainder <
               kernel.getExtents().back(),
           {}, [&] {
             emitRow(turn, row);
             return Values();
           });
}

void VariantBuilder::emitAllTurns(Number first) {
  // The number of clusters is a multiple of the period, so all the rows of a
  // block have one head.
  RowPosition row = locate(first);
  divideRow(row);
  declareStashes(Stream::Vector);
  declareStashes(Stream::Sums);
  if (refills())
    declareStashes(Stream::Matrix);
  sweepBody([&](const Point &point) {
    fetch(Stream::Vector, row, point);
    if (refills())
      fetch(Stream::Matrix, row, point);
    return Values();
  });
  clearSums();

  if (refills())
    earlyReads = findEarlyReads(kernel);
  scf::ForOp::create(
      builder, first, plan.turns, plan.clusters, readEarly(row),
      [&](OpBuilder &, Location, Value index, ValueRange carried) {
        Number turn(builder, index);
        earlyValues = carried;
        Values next = readEarly(locateNext(turn));
        emitTurn(turn);
        scf::YieldOp::create(builder, next);
      });
  tile::AwaitOp::create(builder);

  storeSums({{},
             (first >> views.periodBits) * plan.rowsAtOnce + lane,
             row.remainder});
}

df::MapOp VariantBuilder::build() {
  edgeSlots = views.haveEdges.choose(2 * rows.vector, 0);
  Values extents{plan.clusters * plan.rowsAtOnce};
  SmallVector<int64_t> widths{plan.rowsAtOnce};
  int64_t threads = plan.getBlockSize();
  NamedAttrList block;
  block.set("warps", builder.getI64IntegerAttr(threads / tile::kWarpSize));
  if (plan.isPersistent)
    block.set("occupancy",
              builder.getI64IntegerAttr(kPersistentThreads / threads));
  if (plan.isCluster) {
    block.set("cluster", builder.getUnitAttr());
    extents.push_back(plan.parts);
    widths.push_back(1);
  }

  df::MapOp variant = createMap(builder, loc, extents, [&](ValueRange indices) {
    Number index(builder, indices[0]), cluster = index / plan.rowsAtOnce;
    lane = index - cluster * plan.rowsAtOnce;
    part = plan.isCluster ? Number(builder, indices[1]) : Number(builder, 0);
    if (plan.isPersistent)
      emitAllTurns(cluster);
    else
      emitTurn(cluster);
  });
  variant.setWidths(widths);
  variant->setAttr(df::kBlockAttr, block.getDictionary(builder.getContext()));
  variant.walk([&](df::WriteOp write) {
    if (views.isBodyView(write.getArray()))
      write->setAttr(tile::kExclusiveAttr, builder.getUnitAttr());
  });
  return variant;
}

df::MapOp tileflow::createRowVariant(ImplicitLocOpBuilder &builder,
                                     const RowKernel &rows,
                                     const RowViews &views,
                                     const RowPlan &plan) {
  return VariantBuilder(builder, rows, views, plan).build();
}
