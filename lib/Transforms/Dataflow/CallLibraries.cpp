//===- CallLibraries.cpp - Hand matrix products to BLAS -------------------===//
//
// A kernel that holds matrix products becomes
//
//   done = if the products are large:
//            write each operand that is no plain read to a transient
//            df.gemm, into the kernel's output or else a transient
//            if that was done: the rest of the kernel, reading the transient
//   if not done: the kernel
//
// A df.gemm may decline, so until the last one nothing is changed that would
// make the kernel compute something else.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "TileFlow/Analysis/Contiguity.h"
#include "TileFlow/Analysis/Contraction.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_CALLLIBRARIESPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// The multiplications that a generated kernel does in the time that it takes
/// to call the library.
static constexpr int64_t kMinWorkOnGpu = 1 << 20, kMinWorkOnCpu = 1 << 15;
/// A shallower product is bound by memory, and wastes most of a library's tile.
static constexpr int64_t kMinDepth = 4;
/// The most elements to store of a product that its kernel only reduces.
static constexpr int64_t kMaxReducedElements = 1 << 28;

using Indices = SmallVector<Value>;
/// A real number, or the two parts of a complex one.
using ScaleParts = SmallVector<Value, 2>;

static Indices join(ArrayRef<Value> a, ArrayRef<Value> b,
                    ArrayRef<Value> c = {}) {
  return llvm::to_vector_of<Value>(llvm::concat<const Value>(a, b, c));
}

namespace {
/// The element of an array that each point of a box stands for.
struct Matrix {
  Value array;
  Subscripts subscripts;
};

/// The indices of one of the three matrices of a product.
struct Axes {
  Indices all() const { return join(batch, first, second); }
  ArrayRef<Value> batch, first, second;
};

/// A kernel that does nothing but `C = alpha * sum + beta * C`.
struct Update {
  df::WriteOp write;
  Monomial alpha;
  std::optional<Monomial> beta;
};

class LibraryCalls {
public:
  LibraryCalls(df::MapOp kernel, ArrayRef<Contraction> contractions, bool gpu)
      : builder(kernel.getLoc(), kernel), kernel(kernel),
        contractions(contractions), gpu(gpu) {}

  void create();

private:
  std::optional<Matrix> asMatrix(df::AccessOpInterface access, Axes axes);
  std::optional<Matrix> asMatrix(const Contraction::Operand &operand, Axes axes,
                                 bool narrow);
  std::array<std::optional<Matrix>, 2>
  getPlainOperands(const Contraction &contraction,
                   const Contraction::Product &product);
  std::optional<Update> matchUpdate();

  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  }
  Value count(ValueRange sizes);
  Value countPoints(ArrayRef<Value> indices) {
    return count(llvm::map_to_vector(indices, getExtent));
  }
  Value both(Value a, Value b) {
    return a ? builder.createOrFold<arith::AndIOp>(a, b) : b;
  }
  void require(Value condition) { guard = both(guard, condition); }
  void requireAtLeast(Value lhs, Value rhs) {
    require(builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sge, lhs,
                                                rhs));
  }
  void requireGain(const Contraction &contraction);

  ScaleParts createNumber(Type type, double value);
  ScaleParts createScale(Type type, ArrayRef<Monomial> terms);
  Value isNonZero(ArrayRef<Value> parts);

  Matrix createMatrix(const Twine &name, Type type, const Indices &indices);
  Matrix pack(const Contraction::Operand &operand, Axes axes);
  Value createView(const Matrix &matrix, Axes axes);
  Value createGemm(const Contraction &contraction,
                   const Contraction::Product &product, const Matrix &result,
                   ValueRange alpha, ValueRange beta);
  Value createUpdate(const Update &update, ValueRange alpha);
  Value createThroughTransients(ArrayRef<ScaleParts> alphas);

  ImplicitLocOpBuilder builder;
  df::MapOp kernel;
  ArrayRef<Contraction> contractions;
  bool gpu;
  Value guard;
};
} // namespace

static Axes getLeftAxes(const Contraction &c) {
  return {c.batch, c.rows, c.depth};
}
static Axes getRightAxes(const Contraction &c) {
  return {c.batch, c.depth, c.columns};
}
static Axes getResultAxes(const Contraction &c) {
  return {c.batch, c.rows, c.columns};
}

//===----------------------------------------------------------------------===//
// What the library can use in place
//===----------------------------------------------------------------------===//

/// The access as a matrix, if its strides can be expected to suit BLAS.
std::optional<Matrix> LibraryCalls::asMatrix(df::AccessOpInterface access,
                                             Axes axes) {
  Matrix matrix{access.getArray(), df::getSubscripts(access)};
  Indices indices = axes.all();
  SetVector<Value> used;
  for (const LinearExpr &subscript : matrix.subscripts)
    for (auto [atom, factor] : subscript.getTerms())
      if (isDefinedInside(atom, kernel)) {
        if (factor < 0 || !llvm::is_contained(indices, atom) ||
            !used.insert(atom))
          return std::nullopt;
      }
  if (used.size() != indices.size() || isDefinedInside(matrix.array, kernel))
    return std::nullopt;
  const LinearExpr &unit = matrix.subscripts[getUnitDim(matrix.array)];
  if (llvm::none_of(join(axes.first, axes.second),
                    [&](Value index) { return unit.getFactor(index) == 1; }))
    return std::nullopt;
  return matrix;
}

/// If `narrow`, looks for a read of 16-bit floats that is only widened.
std::optional<Matrix>
LibraryCalls::asMatrix(const Contraction::Operand &operand, Axes axes,
                       bool narrow) {
  if (operand.factors.size() != 1 ||
      llvm::any_of(operand.slice, llvm::IsaPred<df::AssertOp>))
    return std::nullopt;
  Value factor = operand.factors.front();
  if (narrow) {
    auto widened = factor.getDefiningOp<arith::ExtFOp>();
    if (!widened || !factor.getType().isF32())
      return std::nullopt;
    factor = widened.getIn();
  }
  auto read = factor.getDefiningOp<df::ReadOp>();
  return read ? asMatrix(read, axes) : std::nullopt;
}

std::array<std::optional<Matrix>, 2>
LibraryCalls::getPlainOperands(const Contraction &contraction,
                               const Contraction::Product &product) {
  auto find = [&](bool narrow) {
    return std::array{
        asMatrix(product.left, getLeftAxes(contraction), narrow),
        asMatrix(product.right, getRightAxes(contraction), narrow)};
  };
  auto [left, right] = find(/*narrow=*/true);
  return find(gpu && left && right &&
              getElementTypeOrSelf(left->array) ==
                  getElementTypeOrSelf(right->array));
}

std::optional<Update> LibraryCalls::matchUpdate() {
  const Contraction &contraction = contractions.front();
  df::MapOp reduction = contraction.getReduction();
  if (contractions.size() != 1 || contraction.products.size() != 1 ||
      reduction->getParentOp() != kernel ||
      getResultAxes(contraction).all().size() != kernel.getRank())
    return std::nullopt;
  df::WriteOp write;
  for (Operation &op : kernel.getBody()->without_terminator()) {
    if (&op == reduction || wouldOpBeTriviallyDead(&op))
      continue;
    if (write || !(write = dyn_cast<df::WriteOp>(op)))
      return std::nullopt;
  }
  if (!write || !asMatrix(write, getResultAxes(contraction)))
    return std::nullopt;

  Access output(write, kernel);
  const Contraction::Product &product = contraction.products.front();
  for (df::ReadOp read :
       llvm::concat<const df::ReadOp>(product.left.reads, product.right.reads))
    if (mayOverlap(output, {read, kernel}))
      return std::nullopt;

  SmallVector<Monomial, 2> terms = expandSum(write.getValue(), kernel);
  auto *scaled = llvm::find_if(terms, [&](const Monomial &term) {
    return term.factors.size() == 1 && term.factors[0] == contraction.sum;
  });
  if (scaled == terms.end())
    return std::nullopt;
  Update update{write, *scaled, std::nullopt};
  terms.erase(scaled);
  for (Monomial term : expandSum(reduction.getInits().front(), kernel)) {
    term.scales.append(update.alpha.scales);
    term.negated ^= update.alpha.negated;
    terms.push_back(term);
  }
  if (terms.empty())
    return update;
  if (terms.size() > 1 || terms.front().factors.size() != 1)
    return std::nullopt;
  auto old = terms.front().factors.front().getDefiningOp<df::ReadOp>();
  if (!old || old.getArray() != output.array ||
      df::getSubscripts(old) != output.subscripts)
    return std::nullopt;
  update.beta = terms.front();
  return update;
}

//===----------------------------------------------------------------------===//
// The guard and the scales
//===----------------------------------------------------------------------===//

Value LibraryCalls::count(ValueRange sizes) {
  Value total = constant(1);
  for (Value size : sizes)
    total = builder.createOrFold<arith::MulIOp>(total, size);
  return total;
}

void LibraryCalls::requireGain(const Contraction &contraction) {
  Value results = countPoints(getResultAxes(contraction).all());
  // Subscripts have been checked only for maps that have points.
  for (df::MapOp map = contraction.getReduction(); map;
       map = map->getParentOfType<df::MapOp>()) {
    for (Value extent : map.getExtents())
      requireAtLeast(extent, constant(1));
    if (map != contraction.getReduction() && map.getNumResults())
      requireAtLeast(constant(kMaxReducedElements), results);
  }
  Value work = countPoints(
      join(contraction.rows, contraction.columns, contraction.depth));
  requireAtLeast(work, constant(kMinMatrixWork));
  requireAtLeast(countPoints(contraction.depth), constant(kMinDepth));
  requireAtLeast(count({work, countPoints(contraction.batch)}),
                 constant(gpu ? kMinWorkOnGpu : kMinWorkOnCpu));

  // No operand is written out that is larger than all the arrays involved.
  for (const Contraction::Product &product : contraction.products) {
    auto [left, right] = getPlainOperands(contraction, product);
    if (left && right)
      continue;
    Value largest = results;
    for (df::ReadOp read : llvm::concat<const df::ReadOp>(
             product.left.reads, product.right.reads)) {
      SmallVector<Value> sizes =
          df::createSizes(builder, builder.getLoc(), read.getArray());
      largest = builder.createOrFold<arith::MaxSIOp>(largest, count(sizes));
    }
    if (!left)
      requireAtLeast(largest, countPoints(getLeftAxes(contraction).all()));
    if (!right)
      requireAtLeast(largest, countPoints(getRightAxes(contraction).all()));
  }
}

ScaleParts LibraryCalls::createNumber(Type type, double value) {
  auto pair = dyn_cast<ComplexType>(type);
  if (!pair)
    return {
        arith::ConstantOp::create(builder, builder.getFloatAttr(type, value))};
  return {createNumber(pair.getElementType(), value).front(),
          createNumber(pair.getElementType(), 0).front()};
}

/// The product of the scales and signs of `terms`.
ScaleParts LibraryCalls::createScale(Type type, ArrayRef<Monomial> terms) {
  Value product;
  bool negated = false;
  for (const Monomial &term : terms) {
    negated ^= term.negated;
    for (Value scale : term.scales)
      product = createProduct(builder, product, scale);
  }
  if (!product)
    return createNumber(type, negated ? -1 : 1);
  ScaleParts parts{product};
  if (isa<ComplexType>(type))
    parts = {complex::ReOp::create(builder, product),
             complex::ImOp::create(builder, product)};
  for (Value &part : parts)
    part = negated ? builder.createOrFold<arith::NegFOp>(part) : part;
  return parts;
}

Value LibraryCalls::isNonZero(ArrayRef<Value> parts) {
  Value any;
  for (Value part : parts) {
    Value own = builder.createOrFold<arith::CmpFOp>(
        arith::CmpFPredicate::UNE, part,
        createNumber(part.getType(), 0).front());
    any = any ? builder.createOrFold<arith::OrIOp>(any, own) : own;
  }
  return any;
}

//===----------------------------------------------------------------------===//
// The calls
//===----------------------------------------------------------------------===//

Matrix LibraryCalls::createMatrix(const Twine &name, Type type,
                                  const Indices &indices) {
  return {df::createTransient(builder, builder.getLoc(), name, type,
                              llvm::map_to_vector(indices, getExtent)),
          df::toSubscripts(indices)};
}

/// Creates a map over the same box as `indices`, which it maps to its own.
static void sweep(ImplicitLocOpBuilder &builder, const Indices &indices,
                  function_ref<void(IRMapping &, ValueRange)> fill) {
  createMap(builder, builder.getLoc(), llvm::map_to_vector(indices, getExtent),
            [&](ValueRange point) {
              IRMapping mapping;
              mapping.map(indices, point);
              fill(mapping, point);
            });
}

static Subscripts remap(Subscripts subscripts, const IRMapping &mapping) {
  for (LinearExpr &subscript : subscripts) {
    LinearExpr old = subscript;
    for (const LinearExpr::Term &term : old.getTerms())
      subscript = subscript.substitute(
          term.atom, LinearExpr(mapping.lookupOrDefault(term.atom)));
  }
  return subscripts;
}

/// Writes an operand to a transient, in the order in which its data lie.
Matrix LibraryCalls::pack(const Contraction::Operand &operand, Axes axes) {
  auto runsAlong = [&](ArrayRef<Value> indices) {
    return llvm::any_of(operand.reads, [&](df::ReadOp read) {
      Access access(read, kernel);
      return access.subscripts.size() > 1 &&
             llvm::is_contained(indices, getContiguousIndex(access));
    });
  };
  if (runsAlong(axes.first) && !runsAlong(axes.second))
    std::swap(axes.first, axes.second);
  Matrix packed =
      createMatrix("operand", operand.factors.front().getType(), axes.all());
  sweep(builder, axes.all(), [&](IRMapping &mapping, ValueRange point) {
    for (Operation *op : operand.slice) {
      // The slice may hold both a tasklet and an op of its body.
      IRMapping own;
      for (Value input : getInputs(op))
        own.map(input, mapping.lookupOrDefault(input));
      mapping.map(op->getResults(), builder.clone(*op, own)->getResults());
    }
    Value product;
    for (Value factor : operand.factors)
      product =
          createProduct(builder, product, mapping.lookupOrDefault(factor));
    df::createWrite(builder, builder.getLoc(), product, packed.array,
                    df::toSubscripts(point));
  });
  return packed;
}

/// A view with one dimension for each index.
Value LibraryCalls::createView(const Matrix &matrix, Axes axes) {
  auto layout = memref::ExtractStridedMetadataOp::create(builder, matrix.array);
  auto linearize = [&](function_ref<LinearExpr(LinearExpr)> getSteps) {
    Value total = constant(0);
    for (auto [subscript, stride] :
         llvm::zip(matrix.subscripts, layout.getStrides()))
      if (LinearExpr steps = getSteps(subscript); steps != 0)
        total = builder.createOrFold<arith::AddIOp>(
            total,
            count({steps.materialize(builder, builder.getLoc()), stride}));
    return total;
  };
  Indices indices = axes.all();
  Value origin = linearize([&](const LinearExpr &subscript) {
    return subscript.withoutAll(indices);
  });
  SmallVector<Value> strides = llvm::map_to_vector(indices, [&](Value index) {
    return linearize([&](const LinearExpr &s) { return s.getFactor(index); });
  });
  SmallVector<int64_t> unknown(indices.size(), ShapedType::kDynamic);
  auto type = MemRefType::get(
      unknown, getElementTypeOrSelf(matrix.array),
      builder.getAttr<StridedLayoutAttr>(ShapedType::kDynamic, unknown));
  return memref::ReinterpretCastOp::create(
      builder, type, matrix.array,
      builder.createOrFold<arith::AddIOp>(layout.getOffset(), origin),
      ValueRange(llvm::map_to_vector(indices, getExtent)), ValueRange(strides));
}

Value LibraryCalls::createGemm(const Contraction &contraction,
                               const Contraction::Product &product,
                               const Matrix &result, ValueRange alpha,
                               ValueRange beta) {
  auto [left, right] = getPlainOperands(contraction, product);
  Axes leftAxes = getLeftAxes(contraction);
  Axes rightAxes = getRightAxes(contraction);
  if (!left)
    left = pack(product.left, leftAxes);
  if (!right && contraction.isSymmetric(product)) {
    IRMapping transposed;
    transposed.map(contraction.rows, contraction.columns);
    right = {left->array, remap(left->subscripts, transposed)};
  }
  Value a = createView(*left, leftAxes);
  Value b =
      createView(right ? *right : pack(product.right, rightAxes), rightAxes);
  Value c = createView(result, getResultAxes(contraction));
  return df::GemmOp::create(builder, contraction.getReduction().getLoc(),
                            builder.getI1Type(), a, b, c,
                            contraction.batch.size(), alpha, beta)
      .getDone();
}

Value LibraryCalls::createUpdate(const Update &update, ValueRange alpha) {
  const Contraction &contraction = contractions.front();
  Type type = contraction.sum.getType();
  df::WriteOp write = update.write;
  Matrix result{write.getArray(), df::getSubscripts(write)};
  ScaleParts beta =
      update.beta ? createScale(type, *update.beta) : createNumber(type, 0);

  // With a beta of 0, BLAS would drop a NaN or an infinity of the old values.
  if (Value isUsual = update.beta ? isNonZero(beta) : nullptr;
      isUsual && !matchPattern(isUsual, m_One())) {
    auto branch = scf::IfOp::create(builder, isUsual, /*withElseRegion=*/true);
    builder.setInsertionPointToStart(branch.elseBlock());
    sweep(builder, Indices(kernel.getIndices()),
          [&](IRMapping &mapping, ValueRange) {
            Location loc = builder.getLoc();
            Subscripts element = remap(result.subscripts, mapping);
            Value old = df::createRead(builder, loc, result.array, element);
            Value cleared =
                createProduct(builder, old, createZero(builder, loc, type));
            df::createWrite(builder, loc, cleared, result.array, element);
          });
    builder.setInsertionPointAfter(branch);
    beta.front() = arith::SelectOp::create(builder, isUsual, beta.front(),
                                           createNumber(type, 1).front());
  }
  return createGemm(contraction, contraction.products.front(), result, alpha,
                    beta);
}

Value LibraryCalls::createThroughTransients(ArrayRef<ScaleParts> alphas) {
  Value done;
  SmallVector<Matrix> results;
  for (const Contraction &contraction : contractions) {
    Type type = contraction.sum.getType();
    results.push_back(
        createMatrix("product", type, getResultAxes(contraction).all()));
    for (auto [position, product] : llvm::enumerate(contraction.products))
      done = both(done, createGemm(contraction, product, results.back(),
                                   alphas.consume_front(),
                                   createNumber(type, position > 0)));
  }

  OpBuilder::InsertionGuard restore(builder);
  auto branch = scf::IfOp::create(builder, done, /*withElseRegion=*/false);
  builder.setInsertionPointToStart(branch.thenBlock());
  IRMapping mapping;
  Operation *rest = builder.clone(*kernel, mapping);
  SetVector<Operation *> reductions;
  for (auto [contraction, result] : llvm::zip(contractions, results)) {
    Value sum = mapping.lookup(Value(contraction.sum));
    auto reduction = sum.getDefiningOp<df::MapOp>();
    reductions.insert(reduction);
    builder.setInsertionPoint(reduction);
    Location loc = reduction.getLoc();
    sum.replaceAllUsesWith(createCombination(
        builder, loc, Combiner::addf,
        reduction.getInits()[contraction.sum.getResultNumber()],
        df::createRead(builder, loc, result.array,
                       remap(result.subscripts, mapping))));
  }
  for (Operation *reduction : reductions)
    reduction->erase();
  rest->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != rest && isOpTriviallyDead(op))
      op->erase();
  });
  return done;
}

void LibraryCalls::create() {
  std::optional<Update> update = matchUpdate();
  SmallVector<ScaleParts> alphas;
  for (const Contraction &contraction : contractions) {
    requireGain(contraction);
    for (const Contraction::Product &product : contraction.products) {
      alphas.push_back(
          createScale(contraction.sum.getType(),
                      {product.term, update ? update->alpha : Monomial()}));
      // With an alpha of 0, BLAS would drop a NaN or an infinity too.
      require(isNonZero(alphas.back()));
    }
  }
  if (matchPattern(guard, m_Zero()))
    return;

  for (const Contraction &contraction : contractions)
    remarkDone(contraction.getReduction(), "call-libraries",
               std::string("this matrix product calls ") +
                   (gpu ? "cuBLAS" : "BLAS") +
                   " if it is large and its strides suit");

  auto attempt = scf::IfOp::create(builder, builder.getI1Type(), guard,
                                   /*withElseRegion=*/true);
  attempt->setAttr(kProductAttr, builder.getUnitAttr());
  builder.setInsertionPointToStart(attempt.thenBlock());
  scf::YieldOp::create(builder, update ? createUpdate(*update, alphas.front())
                                       : createThroughTransients(alphas));
  builder.setInsertionPointToStart(attempt.elseBlock());
  scf::YieldOp::create(
      builder, createZero(builder, builder.getLoc(), builder.getI1Type()));
  builder.setInsertionPointAfter(attempt);
  auto fallback =
      scf::IfOp::create(builder, attempt.getResult(0), /*withElseRegion=*/true);
  kernel->moveBefore(fallback.elseYield());
}

namespace {
struct CallLibraries : tileflow::impl::CallLibrariesPassBase<CallLibraries> {
  using Base::Base;

  void runOnOperation() override {
    for (df::MapOp kernel : getOutermostMaps(getOperation())) {
      kernel->removeAttr(df::kLibraryAttr);
      if (kernel.getWidths() || kernel.getNumResults())
        continue;
      SmallVector<Contraction, 1> contractions = findContractions(kernel);
      if (!contractions.empty())
        LibraryCalls(kernel, contractions, gpu).create();
    }
  }
};
} // namespace
