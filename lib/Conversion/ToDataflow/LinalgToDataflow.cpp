//===- LinalgToDataflow.cpp - Structured ops as maps ----------------------===//

#include "Foreign.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_LINALGTODATAFLOWPASS
#include "TileFlow/Conversion/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Converts between a 16-bit float and f32, unless the value has the type.
static Value resize(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (type.isF32())
    return arith::ExtFOp::create(builder, type, value);
  return arith::TruncFOp::create(builder, type, value);
}

/// Creates a map that stores each element of `from` in `to`, in another width.
static void createResizedCopy(ImplicitLocOpBuilder &builder, Value from,
                              Value to) {
  Location loc = builder.getLoc();
  auto map = df::MapOp::create(builder, createExtents(builder, loc, from));
  auto inside = ImplicitLocOpBuilder::atBlockBegin(loc, map.getBody());
  Subscripts element = df::toSubscripts(map.getIndices());
  Value value = df::createRead(inside, loc, from, element);
  df::createWrite(inside, loc, resize(inside, value, getElementTypeOrSelf(to)),
                  to, element);
}

namespace {
class StructuredConversion {
public:
  explicit StructuredConversion(linalg::LinalgOp op)
      : op(op), builder(op.getLoc(), op), loc(op.getLoc()) {}

  void run();

private:
  SmallVector<Value> createLoopExtents();
  void findCombiners();
  void openLoops(ArrayRef<Value> extents);
  Subscripts getElement(OpOperand &operand);
  Value createWideTerm(BlockArgument total);
  void emitBody();

  linalg::LinalgOp op;
  ImplicitLocOpBuilder builder;
  Location loc;
  /// One for each output; or none, if the reduced dimensions must go in order.
  SmallVector<Combiner> combiners;
  /// The outputs, but with an array of f32 for each sum of 16-bit floats.
  SmallVector<Value> destinations;
  SmallVector<Value> indices;
  IRMapping mapping;
};
} // namespace

SmallVector<Value> StructuredConversion::createLoopExtents() {
  SmallVector<Value> extents(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [dim, subscript] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(subscript)) {
        Value size = createExtent(builder, loc, operand.get(), dim);
        Value &extent = extents[loop.getPosition()];
        if (extent)
          requireEqual(builder, loc, extent, size);
        if (!extent || LinearExpr(size).isConstant())
          extent = size;
      }
  return extents;
}

void StructuredConversion::findCombiners() {
  if (!op.getNumReductionLoops())
    return;
  for (auto [total, end] :
       llvm::zip(op.getRegionOutputArgs(),
                 op.getBlock()->getTerminator()->getOpOperands())) {
    std::optional<Combiner> combiner = matchCombiner(total, end);
    if (!combiner)
      return combiners.clear();
    combiners.push_back(*combiner);
  }
}

void StructuredConversion::openLoops(ArrayRef<Value> extents) {
  SmallVector<unsigned> parallel, ordered;
  for (auto [dim, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    (kind == utils::IteratorType::reduction && combiners.empty() ? ordered
                                                                 : parallel)
        .push_back(dim);
  auto map = df::MapOp::create(
      builder, llvm::map_to_vector(parallel,
                                   [&](unsigned dim) { return extents[dim]; }));
  builder.setInsertionPointToStart(map.getBody());
  indices.resize(extents.size());
  for (auto [dim, index] : llvm::zip(parallel, map.getIndices()))
    indices[dim] = index;
  for (unsigned dim : ordered) {
    Value zero = arith::ConstantIndexOp::create(builder, 0);
    auto loop = scf::ForOp::create(builder, zero, extents[dim],
                                   arith::ConstantIndexOp::create(builder, 1));
    indices[dim] = loop.getInductionVar();
    builder.setInsertionPointToStart(loop.getBody());
  }
}

Subscripts StructuredConversion::getElement(OpOperand &operand) {
  return df::toSubscripts(*affine::expandAffineMap(
      builder, loc, op.getMatchingIndexingMap(&operand), indices));
}

/// What a point adds to a sum of 16-bit floats, in f32. A product is not
/// rounded first, as in a fused multiply-add, so that a library can take it.
Value StructuredConversion::createWideTerm(BlockArgument total) {
  OpOperand &use = *total.use_begin();
  Value term = mapping.lookupOrDefault(
      use.getOwner()->getOperand(1 - use.getOperandNumber()));
  Type wide = builder.getF32Type();
  auto product = term.getDefiningOp<arith::MulFOp>();
  if (!product)
    return resize(builder, term, wide);
  Value left = resize(builder, product.getLhs(), wide);
  return arith::MulFOp::create(builder, left,
                               resize(builder, product.getRhs(), wide));
}

void StructuredConversion::emitBody() {
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    BlockArgument argument = op.getMatchingBlockArgument(operand);
    Value value = operand->get();
    if (op.isDpsInit(operand) && !combiners.empty())
      value = createIdentity(
          builder, loc,
          combiners[operand->getOperandNumber() - op.getNumDpsInputs()],
          argument.getType());
    else if (isa<MemRefType>(value.getType()) && !argument.use_empty())
      value = df::createRead(builder, loc, value, getElement(*operand));
    mapping.map(argument, value);
  }
  op.getBlock()->walk([&](linalg::IndexOp index) {
    index.replaceAllUsesWith(indices[index.getDim()]);
    index.erase();
  });
  for (Operation &inner : op.getBlock()->without_terminator())
    builder.clone(inner, mapping);

  for (auto [position, output] : llvm::enumerate(op.getDpsInitsMutable())) {
    Value value = mapping.lookupOrDefault(
        op.getBlock()->getTerminator()->getOperand(position));
    Value array = destinations[position];
    if (array != output.get())
      value = createWideTerm(op.getRegionOutputArgs()[position]);
    if (combiners.empty())
      df::createWrite(builder, loc, value, array, getElement(output));
    else
      df::createUpdate(builder, loc, combiners[position], value, array,
                       getElement(output));
  }
}

void StructuredConversion::run() {
  SmallVector<Value> extents = createLoopExtents();
  findCombiners();
  destinations = op.getDpsInits();
  for (auto [position, array] : llvm::enumerate(destinations))
    if (!combiners.empty() && isShortFloat(getElementTypeOrSelf(array)) &&
        isa<arith::AddFOp>(*op.getRegionOutputArgs()[position].user_begin())) {
      Value wide =
          df::createTransient(builder, loc, "sum", builder.getF32Type(),
                              createExtents(builder, loc, array));
      createResizedCopy(builder, array, wide);
      array = wide;
    }

  openLoops(extents);
  emitBody();
  convertAccesses(builder.getInsertionBlock()->getParentOp());
  builder.setInsertionPoint(op);
  for (auto [array, output] : llvm::zip(destinations, op.getDpsInits()))
    if (array != output)
      createResizedCopy(builder, array, output);
  op.erase();
}

static bool hasOneFloatType(linalg::SoftmaxOp op) {
  Type type = getElementTypeOrSelf(op.getInput());
  return isa<FloatType>(type) && type == getElementTypeOrSelf(op.getOutput());
}

/// Upstream decomposes a softmax only on tensors, and then rounds each step.
static void convertSoftmax(linalg::SoftmaxOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Location loc = op.getLoc();
  SmallVector<Value> extents = createExtents(builder, loc, op.getInput());
  for (auto [dim, extent] : llvm::enumerate(extents))
    requireEqual(builder, loc, extent,
                 createExtent(builder, loc, op.getOutput(), dim));
  Value length = extents[op.getDimension()];
  extents.erase(extents.begin() + op.getDimension());
  auto rows = df::MapOp::create(builder, extents);
  builder.setInsertionPointToStart(rows.getBody());

  Type stored = getElementTypeOrSelf(op.getInput());
  Type type = isShortFloat(stored) ? builder.getF32Type() : stored;
  Subscripts element;
  // Gives the reduction of what `body` makes of each element of the row.
  auto sweep = [&](ArrayRef<Combiner> combiner,
                   function_ref<Value(Value)> body) {
    SmallVector<Value> start = llvm::map_to_vector(combiner, [&](Combiner c) {
      return createIdentity(builder, loc, c, type);
    });
    auto map = df::MapOp::create(builder, length, start, combiner);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(map.getBody());
    element = df::toSubscripts(rows.getIndices());
    element.insert(element.begin() + op.getDimension(),
                   LinearExpr(Value(map.getIndices()[0])));
    Value x = df::createRead(builder, loc, op.getInput(), element);
    if (Value term = body(resize(builder, x, type)))
      map.getYield().getValuesMutable().assign(term);
    return map.getResults();
  };
  Value peak = sweep(Combiner::maximumf, [](Value x) { return x; })[0];
  auto power = [&](Value x) -> Value {
    return math::ExpOp::create(builder, arith::SubFOp::create(builder, x, peak),
                               isShortFloat(stored)
                                   ? arith::FastMathFlags::afn
                                   : arith::FastMathFlags::none);
  };
  Value total = sweep(Combiner::addf, power)[0];
  Value share = arith::DivFOp::create(
      builder,
      arith::ConstantOp::create(builder, builder.getFloatAttr(type, 1)), total);
  sweep({}, [&](Value x) {
    Value y = arith::MulFOp::create(builder, power(x), share);
    df::createWrite(builder, loc, resize(builder, y, stored), op.getOutput(),
                    element);
    return Value();
  });
  op.erase();
}

namespace {
struct LinalgToDataflow
    : tileflow::impl::LinalgToDataflowPassBase<LinalgToDataflow> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (auto structured = dyn_cast<linalg::LinalgOp>(op);
          structured && isConvertible(op) &&
          !structured.getLoopsToShapesMap().getNumSymbols())
        StructuredConversion(structured).run();
      else if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op);
               softmax && isConvertible(op) && hasOneFloatType(softmax))
        convertSoftmax(softmax);
    });
  }
};
} // namespace
