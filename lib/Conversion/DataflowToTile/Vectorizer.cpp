//===- Vectorizer.cpp - Values, masks and accesses for a tile -------------===//

#include "Vectorizer.h"

#include "TileFlow/Analysis/AccessSummary.h"
#include "TileFlow/Analysis/Divisibility.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tileflow;

SmallVector<int64_t> tileflow::getWidths(df::MapOp map) {
  if (std::optional<ArrayRef<int64_t>> widths = map.getWidths())
    return SmallVector<int64_t>(*widths);
  return SmallVector<int64_t>(map.getRank(), 1);
}

/// The most axes that are in use at once. Sibling maps share theirs.
static unsigned countAxes(df::MapOp map) {
  unsigned inner = 0;
  for (df::MapOp child : getOutermostMaps(map))
    inner = std::max(inner, countAxes(child));
  return inner + map.getRank() - llvm::count(getWidths(map), 1);
}

Vectorizer::Vectorizer(df::MapOp root, tile::KernelOp kernel, bool isPlain)
    : root(root), kernel(kernel), isPlain(isPlain),
      builder(root.getLoc(), root.getContext()) {
  builder.setInsertionPointToStart(&kernel.front());
  lanes.shape.assign(countAxes(root), 1);
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

/// Computes a size of the host's again, from what it is a sum of.
Value Vectorizer::recompute(const LinearExpr &size) {
  LinearExpr own = size.getConstant();
  for (auto [atom, factor] : size.getTerms())
    own = own + LinearExpr(lookup(atom)) * factor;
  return own.materialize(builder, builder.getLoc());
}

/// Passes a value of the host as an argument, with what is known of it.
Value Vectorizer::capture(Value outside) {
  if (auto constant = outside.getDefiningOp<arith::ConstantOp>())
    return OpBuilder::atBlockBegin(&kernel.front())
        .clone(*constant)
        ->getResult(0);

  NamedAttrList facts;
  if (isa<MemRefType>(outside.getType())) {
    facts.set(df::kNameAttr, builder.getStringAttr(df::getUserName(outside)));
    if (int64_t bytes = getRowAlignment(outside);
        bytes > tile::getElementBytes(outside.getType()))
      facts.set(tile::kAlignmentAttr, builder.getI64IntegerAttr(bytes));
  } else if (outside.getType().isIndex() && getDivisor(outside) > 1) {
    facts.set(tile::kMultipleOfAttr,
              builder.getI64IntegerAttr(getDivisor(outside)));
  }
  inputs.push_back(outside);
  (void)kernel.insertArgument(kernel.getNumArguments(), outside.getType(),
                              facts.getDictionary(builder.getContext()),
                              outside.getLoc());
  return kernel.getArguments().back();
}

Value Vectorizer::lookup(Value value) {
  if (Value known = values.lookup(value))
    return known;
  assert(!isDefinedInside(value, root) && "a use precedes its definition");
  if (isPlain && value.getType().isIndex())
    if (LinearExpr size(value); !size.getFactor(value))
      return recompute(size);
  return values[value] = capture(value);
}

Vectorizer::Values Vectorizer::lookup(ValueRange range) {
  return llvm::map_to_vector(range, [&](Value value) { return lookup(value); });
}

void Vectorizer::bind(ValueRange from, ValueRange to) {
  for (auto [old, replacement] : llvm::zip_equal(from, to))
    values[old] = replacement;
}

Type Vectorizer::getTileType(ArrayRef<int64_t> shape, Type element) {
  if (llvm::all_of(shape, [](int64_t size) { return size == 1; }))
    return element;
  return RankedTensorType::get(shape, element);
}

Vectorizer::Shape Vectorizer::joinShapes(ValueRange range) {
  Shape joined(lanes.shape.size(), 1);
  for (Value value : range)
    if (value)
      for (auto [size, own] :
           llvm::zip(joined, tile::getShape(value.getType())))
        size = std::max(size, own);
  return joined;
}

Value Vectorizer::broadcast(Value value, ArrayRef<int64_t> shape) {
  Type type = getTileType(shape, getElementTypeOrSelf(value));
  if (type == value.getType())
    return value;
  return builder.createOrFold<tile::BroadcastOp>(type, value);
}

Vectorizer::Values Vectorizer::broadcastToLanes(ValueRange range) {
  return llvm::map_to_vector(
      range, [&](Value value) { return broadcast(value, lanes.shape); });
}

Value Vectorizer::constant(int64_t value) {
  return arith::ConstantIndexOp::create(builder, value);
}

Value Vectorizer::select(Value condition, Value ifTrue, Value ifFalse) {
  if (!condition)
    return ifTrue;
  Shape shape = joinShapes({condition, ifTrue, ifFalse});
  return arith::SelectOp::create(builder, broadcast(condition, shape),
                                 broadcast(ifTrue, shape),
                                 broadcast(ifFalse, shape));
}

Value Vectorizer::combine(Combiner combiner, Value lhs, Value rhs) {
  Shape shape = joinShapes({lhs, rhs});
  return arith::getReductionOp(combiner, builder, builder.getLoc(),
                               broadcast(lhs, shape), broadcast(rhs, shape));
}

/// Reduces along every axis from `firstAxis` on.
Value Vectorizer::reduce(Combiner combiner, Value tile, unsigned firstAxis) {
  Shape shape = joinShapes(tile);
  std::fill(shape.begin() + firstAxis, shape.end(), 1);
  return reduceTo(combiner, tile, shape);
}

Value Vectorizer::reduceTo(Combiner combiner, Value tile,
                           ArrayRef<int64_t> shape) {
  Shape reduced;
  for (auto [axis, from, to] : llvm::enumerate(joinShapes(tile), shape))
    if (from > to)
      reduced.push_back(int64_t(axis));
  if (reduced.empty())
    return tile;
  return tile::ReduceOp::create(builder,
                                getTileType(shape, getElementTypeOrSelf(tile)),
                                combiner, tile, reduced);
}

//===----------------------------------------------------------------------===//
// Masks
//===----------------------------------------------------------------------===//

/// The conjunction of masks, of which a null one is true.
Value Vectorizer::both(Value first, Value second) {
  if (!first || !second)
    return first ? first : second;
  return compute<arith::AndIOp>(first, second);
}

Value Vectorizer::negate(Value condition) {
  return compute<arith::XOrIOp>(
      condition, arith::ConstantOp::create(builder, builder.getBoolAttr(true)));
}

/// The mask for an op on tiles of `shape`, which covers the condition. An edge
/// along another axis does not matter: the first lane there is always real.
Value Vectorizer::getMask(ArrayRef<int64_t> shape) {
  Value mask;
  for (auto [edge, size] : llvm::zip(lanes.edges, shape))
    if (size > 1)
      mask = both(mask, edge);
  mask = both(mask, lanes.condition);
  return mask ? broadcast(mask, shape) : nullptr;
}

/// The greatest of an integer over the live lanes, as an index of at least 0.
Value Vectorizer::getGreatest(Value count) {
  Type wide = tile::withElementType(count.getType(), builder.getI64Type());
  if (getElementTypeOrSelf(count).isIndex())
    count = arith::IndexCastOp::create(builder, wide, count);
  else if (count.getType() != wide)
    count = arith::ExtSIOp::create(builder, wide, count);
  Value live = select(getMask(joinShapes({count, lanes.condition})), count,
                      arith::ConstantIntOp::create(builder, 0, 64));
  return arith::IndexCastOp::create(builder, builder.getIndexType(),
                                    reduce(Combiner::maxs, live, 0));
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// Returns the operands of the terminator.
Vectorizer::Values Vectorizer::emitBlock(Block &block) {
  Location outer = builder.getLoc();
  for (Operation &op : block.without_terminator()) {
    // A name is that of the result, and not of the masks that it takes.
    auto named = dyn_cast<NameLoc>(op.getLoc());
    builder.setLoc(named ? named.getChildLoc() : op.getLoc());
    bind(op.getResults(), emit(&op));
  }
  builder.setLoc(outer);
  return lookup(block.getTerminator()->getOperands());
}

Vectorizer::Values Vectorizer::emit(Operation *op) {
  return TypeSwitch<Operation *, Values>(op)
      .Case([&](df::AccessOpInterface access) {
        return isDefinedInside(access.getArray(), root)
                   ? emitStashAccess(access)
                   : emitAccess(access);
      })
      .Case([&](df::TransientOp transient) { return emitStash(transient); })
      .Case([&](df::MapOp map) { return emitInnerMap(map); })
      .Case([&](scf::IfOp branch) { return emitIf(branch); })
      .Case([&](scf::ForOp loop) { return emitFor(loop); })
      .Case([&](scf::WhileOp loop) { return emitWhile(loop); })
      .Case<df::TaskletOp, df::ScopeOp>(
          [&](auto group) { return emitBlock(*group.getBody()); })
      .Case([&](df::AssertOp check) {
        emitAssert(check);
        return Values();
      })
      .Case([&](tile::PrefetchOp prefetch) {
        Values operands = lookup(prefetch.getOperands());
        builder.clone(*prefetch)->setOperands(operands);
        return Values();
      })
      .Case([&](arith::DivUIOp quotient) { return emitQuotient(quotient); })
      .Default([&](Operation *) { return emitElementwise(op); });
}

Vectorizer::Values Vectorizer::emitElementwise(Operation *op) {
  Values operands = lookup(op->getOperands());
  Shape shape = joinShapes(operands);
  for (Value &operand : operands)
    operand = broadcast(operand, shape);
  Operation *tiled = builder.insert(op->clone());
  tiled->setOperands(operands);
  for (Value result : tiled->getResults())
    result.setType(getTileType(shape, result.getType()));
  return tiled->getResults();
}

/// An index divided by a multiple of its width is the same for a whole tile.
Vectorizer::Values Vectorizer::emitQuotient(arith::DivUIOp quotient) {
  auto axis = axes.find(quotient.getLhs());
  std::optional<int64_t> divisor = getConstantIntValue(quotient.getRhs());
  if (axis == axes.end() || divisor.value_or(0) <= 0 ||
      *divisor % lanes.shape[axis->second.number] != 0)
    return emitElementwise(quotient);
  return {compute<arith::DivUIOp>(axis->second.origin, constant(*divisor))};
}

Vectorizer::Values Vectorizer::emitAccess(df::AccessOpInterface access) {
  // Each subscript splits into steps along the axes, and an origin.
  Shape shape = joinShapes({});
  Values origin;
  SmallVector<AffineExpr> steps;
  for (const LinearExpr &subscript : df::getSubscripts(access)) {
    Value start = constant(0);
    AffineExpr step = builder.getAffineConstantExpr(0);
    for (auto [atom, factor] : subscript.getTerms()) {
      Value term = lookup(atom);
      if (auto axis = axes.find(atom); axis != axes.end()) {
        unsigned number = axis->second.number;
        term = axis->second.origin;
        step = step + builder.getAffineDimExpr(number) * factor;
        shape[number] = lanes.shape[number];
      } else if (!atom.getType().isIndex()) {
        term = arith::IndexCastOp::create(
            builder,
            tile::withElementType(term.getType(), builder.getIndexType()),
            term);
      }
      start = compute<arith::AddIOp>(
          start, compute<arith::MulIOp>(term, constant(factor)));
    }
    origin.push_back(
        compute<arith::AddIOp>(start, constant(subscript.getConstant())));
    steps.push_back(step);
  }

  Value value =
      isa<df::ReadOp>(access) ? nullptr : lookup(access->getOperand(0));
  for (auto [size, ofOrigin] : llvm::zip(shape, joinShapes(origin)))
    size = std::max(size, ofOrigin);
  Value mask;
  if (auto update = dyn_cast<df::UpdateOp>(*access)) {
    // The lanes that update one element combine their terms first.
    Combiner combiner = update.getCombiner();
    mask = getMask(lanes.shape);
    value = select(mask, broadcast(value, lanes.shape),
                   createIdentity(builder, builder.getLoc(), combiner,
                                  getElementTypeOrSelf(value)));
    value = reduceTo(combiner, value, shape);
    mask =
        lanes.condition ? reduceTo(Combiner::ori, mask, shape) : getMask(shape);
  } else {
    for (auto [size, ofCondition, ofValue] :
         llvm::zip(shape, joinShapes(lanes.condition), joinShapes(value)))
      size = std::max({size, ofCondition, ofValue});
    mask = getMask(shape);
  }

  Value array = lookup(access.getArray());
  Type type = getTileType(shape, getElementTypeOrSelf(array));
  auto map = AffineMap::get(tile::getShape(type).size(), 0, steps,
                            builder.getContext());
  AffineMapAttr stepsAttr;
  if (map.getNumDims() && !map.isIdentity())
    stepsAttr = AffineMapAttr::get(map);
  bool isIndirect = llvm::any_of(
      origin, [](Value index) { return isa<TensorType>(index.getType()); });

  if (!value && isIndirect)
    return {
        tile::GatherOp::create(builder, type, array, origin, stepsAttr, mask)};
  if (!value)
    return {
        tile::LoadOp::create(builder, type, array, origin, stepsAttr, mask)};
  value = broadcast(value, shape);
  if (auto update = dyn_cast<df::UpdateOp>(*access))
    tile::AtomicOp::create(builder, update.getCombiner(), value, array, origin,
                           stepsAttr, mask);
  else if (access->hasAttr(tile::kExclusiveAttr) && !isIndirect)
    tile::StoreOp::create(builder, value, array, origin, stepsAttr, mask)
        ->setAttr(tile::kExclusiveAttr, builder.getUnitAttr());
  else if (isIndirect || mayCollide(access))
    tile::ScatterOp::create(builder, value, array, origin, stepsAttr, mask);
  else
    tile::StoreOp::create(builder, value, array, origin, stepsAttr, mask);
  return {};
}

void Vectorizer::emitAssert(df::AssertOp check) {
  std::string message = df::atSourceLine(check.getLoc(), check.getMessage());
  Value &flag = faultFlags[message];
  if (!flag) {
    OpBuilder host(root);
    flag = capture(tile::FaultFlagOp::create(
        host, check.getLoc(), MemRefType::get({}, host.getI32Type()), message));
  }
  Value fails = negate(lookup(check.getCondition()));
  Shape shape = joinShapes({fails, lanes.condition});
  Value one = broadcast(arith::ConstantIntOp::create(builder, 1, 32), shape);
  auto steps = AffineMap::get(tile::getShape(one.getType()).size(), 0,
                              builder.getContext());
  tile::ScatterOp::create(builder, one, flag, ValueRange(),
                          AffineMapAttr::get(steps),
                          both(getMask(shape), fails));
}
