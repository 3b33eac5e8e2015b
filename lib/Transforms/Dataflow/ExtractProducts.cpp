//===- ExtractProducts.cpp - Leave matrix products to CuPy ----------------===//

#include "Rewriting.h"

#include "TileFlow/Analysis/Contraction.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_EXTRACTPRODUCTSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static bool isPlain(const Contraction::Operand &operand) {
  return operand.slice.size() == 1 && operand.reads.size() == 1;
}

/// Whether a kernel only writes the sum of one product and of scaled arrays.
static bool isScaledProduct(df::MapOp kernel, const Contraction &contraction) {
  df::MapOp reduction = contraction.getReduction();
  auto write = dyn_cast<df::WriteOp>(kernel.getYield()->getPrevNode());
  if (!write || contraction.products.size() != 1 ||
      !isPlain(contraction.products[0].left) ||
      !isPlain(contraction.products[0].right) ||
      getOutermostMaps(kernel).size() != 1 ||
      reduction->getParentOp() != kernel ||
      !llvm::hasSingleElement(kernel.getOps<df::WriteOp>()))
    return false;
  return llvm::all_of(expandSum(write.getValue(), kernel),
                      [&](const Monomial &term) {
                        return llvm::all_of(term.factors, [&](Value factor) {
                          return factor == contraction.sum ||
                                 factor.getDefiningOp<df::ReadOp>();
                        });
                      });
}

/// The indices of the maps around a reduction, from the outermost.
static SmallVector<Value> getOuterIndices(df::MapOp map) {
  SmallVector<Value> indices;
  while ((map = map->getParentOfType<df::MapOp>()))
    indices.insert(indices.begin(), map.getIndices().begin(),
                   map.getIndices().end());
  return indices;
}

/// Gives the operand as a function of its indices. Unless it is a plain read,
/// a kernel first writes it to a transient.
static std::function<Value(IRMapping &)>
prepare(ImplicitLocOpBuilder &builder, df::MapOp kernel,
        const Contraction::Operand &operand, ArrayRef<Value> indices,
        Value hasPoints) {
  auto compute = [&builder, &operand, kernel](IRMapping &mapping) {
    for (Operation *op : operand.slice)
      if (isa<df::AssertOp>(op))
        cloneWithInputs(builder, op, kernel, mapping);
    Value product;
    for (Value factor : operand.factors)
      product = createProduct(builder, product,
                              recompute(builder, factor, kernel, mapping));
    return product;
  };
  if (isPlain(operand))
    return compute;

  Location loc = builder.getLoc();
  SmallVector<Value> extents = llvm::map_to_vector(indices, getExtent);
  Value packed = df::createTransient(builder, loc, "operand",
                                     operand.factors[0].getType(), extents);
  // Subscripts have been checked only for a product that has points.
  scf::IfOp::create(builder, hasPoints, [&](OpBuilder &, Location) {
    createMap(builder, loc, extents, [&](ValueRange point) {
      IRMapping mapping;
      mapping.map(indices, point);
      df::createWrite(builder, loc, compute(mapping), packed,
                      df::toSubscripts(point));
    });
    scf::YieldOp::create(builder);
  });
  return
      [&builder, packed, own = llvm::to_vector(indices)](IRMapping &mapping) {
        auto point = llvm::map_to_vector(
            own, [&](Value index) { return mapping.lookup(index); });
        return df::createRead(builder, builder.getLoc(), packed,
                              df::toSubscripts(point));
      };
}

/// Computes one term of a sum at the point that `mapping` gives, in `map`.
static Value createTerm(ImplicitLocOpBuilder &builder, df::MapOp kernel,
                        df::MapOp map, const Contraction &contraction,
                        const Contraction::Product &product,
                        IRMapping mapping) {
  auto join = [&](ArrayRef<Value> first, ArrayRef<Value> second) {
    return llvm::to_vector_of<Value>(
        llvm::concat<const Value>(contraction.batch, first, second));
  };
  builder.setInsertionPoint(map);
  Value hasPoints = createIsNonEmpty(builder, map);
  auto left = prepare(builder, kernel, product.left,
                      join(contraction.rows, contraction.depth), hasPoints);
  auto right = prepare(builder, kernel, product.right,
                       join(contraction.depth, contraction.columns), hasPoints);

  Type type = contraction.sum.getType();
  builder.setInsertionPoint(map.getYield());
  auto sum = df::MapOp::create(
      builder, llvm::map_to_vector(contraction.depth, getExtent),
      createZero(builder, builder.getLoc(), type), Combiner::addf);
  mapping.map(contraction.depth, sum.getIndices());
  builder.setInsertionPoint(sum.getYield());
  Value first = left(mapping);
  sum.getYield()->setOperands(createProduct(builder, first, right(mapping)));

  builder.setInsertionPointAfter(sum);
  Value total = sum.getResult(0);
  for (Value scale : product.term.scales)
    total = createProduct(builder, scale, total);
  if (!product.term.negated)
    return total;
  if (isa<ComplexType>(type))
    return complex::NegOp::create(builder, total);
  return arith::NegFOp::create(builder, total);
}

/// Fills a transient ahead of the kernel, which then reads the sum from it.
static void extract(df::MapOp kernel, const Contraction &contraction) {
  df::MapOp reduction = contraction.getReduction();
  Location loc = reduction.getLoc();
  ImplicitLocOpBuilder builder(loc, kernel);
  SmallVector<Value> indices = getOuterIndices(reduction);
  SmallVector<Value> extents = llvm::map_to_vector(indices, getExtent);
  Value sums = df::createTransient(builder, loc, "product",
                                   contraction.sum.getType(), extents);
  auto map = df::MapOp::create(builder, extents);
  IRMapping mapping;
  mapping.map(indices, map.getIndices());
  Value sum;
  for (const Contraction::Product &product : contraction.products) {
    Value term =
        createTerm(builder, kernel, map, contraction, product, mapping);
    sum =
        sum ? createCombination(builder, loc, Combiner::addf, sum, term) : term;
  }
  df::createWrite(builder, loc, sum, sums, df::toSubscripts(map.getIndices()));
  map->setAttr(df::kLibraryAttr, builder.getUnitAttr());

  builder.setInsertionPoint(reduction);
  Value(contraction.sum)
      .replaceAllUsesWith(createCombination(
          builder, loc, Combiner::addf,
          reduction.getInits()[contraction.sum.getResultNumber()],
          df::createRead(builder, loc, sums, df::toSubscripts(indices))));
}

namespace {
struct ExtractProducts
    : tileflow::impl::ExtractProductsPassBase<ExtractProducts> {
  void runOnOperation() override {
    for (df::MapOp kernel : getOutermostMaps(getOperation())) {
      if (kernel.getWidths() || kernel.getNumResults() ||
          kernel->hasAttr(df::kLibraryAttr))
        continue;
      SmallVector<Contraction, 1> contractions = findContractions(kernel);
      if (contractions.size() == 1 &&
          isScaledProduct(kernel, contractions.front())) {
        kernel->setAttr(df::kLibraryAttr, UnitAttr::get(&getContext()));
        continue;
      }
      SetVector<Operation *> reductions;
      for (const Contraction &contraction : contractions) {
        extract(kernel, contraction);
        reductions.insert(contraction.getReduction());
      }
      for (Operation *reduction : reductions)
        reduction->erase();
    }
  }
};
} // namespace
