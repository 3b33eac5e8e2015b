//===- Contraction.cpp - Matrix products in a kernel ----------------------===//

#include "TileFlow/Analysis/Contraction.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tileflow;

bool Contraction::isSymmetric(const Product &product) const {
  if (!llvm::equal(llvm::map_range(rows, getExtent),
                   llvm::map_range(columns, getExtent)))
    return false;
  DenseSet<std::pair<Value, Value>> twins;
  for (auto [row, column] : llvm::zip(rows, columns))
    twins.insert({row, column});
  // Neither side depends on the other's indices, so a shared value has none.
  auto areTwins = [&](Value a, Value b) {
    return a == b || twins.contains({a, b});
  };
  for (Operation *left : product.left.slice)
    for (Operation *right : product.right.slice)
      if (!left->getNumRegions() &&
          OperationEquivalence::isEquivalentTo(
              left, right,
              [&](Value a, Value b) { return success(areTwins(a, b)); },
              /*markEquivalent=*/nullptr,
              OperationEquivalence::IgnoreLocations))
        for (auto [a, b] : llvm::zip(left->getResults(), right->getResults()))
          twins.insert({a, b});
  return llvm::equal(product.left.factors, product.right.factors, areTwins);
}

Value tileflow::getExtent(Value index) {
  auto argument = cast<BlockArgument>(index);
  return cast<df::MapOp>(argument.getOwner()->getParentOp())
      .getExtents()[argument.getArgNumber()];
}

//===----------------------------------------------------------------------===//
// Sums of products
//===----------------------------------------------------------------------===//

/// Bounds the work on an expression that shares its subexpressions.
static constexpr unsigned kMaxDepth = 8;

static Value lookThroughTasklets(Value value, df::MapOp kernel) {
  for (df::TaskletOp tasklet; isDefinedInside(value, kernel) &&
                              (tasklet = value.getDefiningOp<df::TaskletOp>());)
    value = tasklet.getBody()->getTerminator()->getOperand(
        cast<OpResult>(value).getResultNumber());
  return value;
}

static bool isZero(Value value) {
  if (auto pair = value.getDefiningOp<complex::CreateOp>())
    return llvm::all_of(pair->getOperands(), isZero);
  if (auto pair = value.getDefiningOp<complex::ConstantOp>())
    return llvm::all_of(pair.getValue(), [](Attribute part) {
      return matchPattern(part, m_AnyZeroFloat());
    });
  return matchPattern(value, m_AnyZeroFloat());
}

static SmallVector<Monomial, 2> expand(Value value, df::MapOp kernel,
                                       unsigned depth) {
  value = lookThroughTasklets(value, kernel);
  if (!isDefinedInside(value, kernel))
    return {Monomial{{}, {value}}};
  Operation *op = value.getDefiningOp();
  if (depth == kMaxDepth ||
      !isa_and_present<arith::AddFOp, arith::SubFOp, arith::NegFOp,
                       arith::MulFOp, complex::AddOp, complex::SubOp,
                       complex::NegOp, complex::MulOp>(op))
    return {Monomial{{value}, {}}};

  SmallVector<Monomial, 2> last =
      expand(op->getOperands().back(), kernel, depth + 1);
  if (isa<arith::SubFOp, arith::NegFOp, complex::SubOp, complex::NegOp>(op))
    for (Monomial &term : last)
      term.negated = !term.negated;
  if (op->getNumOperands() == 1)
    return last;
  SmallVector<Monomial, 2> first = expand(op->getOperand(0), kernel, depth + 1);
  if (!isa<arith::MulFOp, complex::MulOp>(op)) {
    if (isZero(op->getOperand(0)))
      return last;
    if (!isZero(op->getOperand(1)))
      first.append(last);
    return first;
  }

  auto isScale = [](ArrayRef<Monomial> terms) {
    return terms.size() == 1 && terms.front().factors.empty();
  };
  if (first.size() > 1 && !isScale(last))
    first = {Monomial{{op->getOperand(0)}, {}}};
  if (last.size() > 1 && !isScale(first))
    last = {Monomial{{op->getOperand(1)}, {}}};
  if (first.size() == 1)
    std::swap(first, last);
  for (Monomial &term : first) {
    term.factors.append(last.front().factors);
    term.scales.append(last.front().scales);
    term.negated ^= last.front().negated;
  }
  return first;
}

SmallVector<Monomial, 2> tileflow::expandSum(Value value, df::MapOp kernel) {
  SmallVector<Monomial, 2> terms = expand(value, kernel, 0);
  llvm::erase_if(terms, [](const Monomial &term) {
    return term.factors.empty() && llvm::all_of(term.scales, isZero);
  });
  return terms;
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

namespace {
/// A bit for each index around a sum's terms, outermost first.
using IndexSet = uint64_t;

/// What some values are computed from.
struct Slice {
  SetVector<Operation *> ops;
  IndexSet indices = 0;
};

class Recognizer {
public:
  Recognizer(df::MapOp kernel, df::MapOp reduction)
      : kernel(kernel), reduction(reduction) {}

  /// A contraction for each result of the reduction, or none.
  SmallVector<Contraction, 1> run();

private:
  bool findIndices();
  bool findChecks();
  bool keepsMostPoints(Value condition, unsigned &numDiagonals);
  void extend(Slice &slice, Value value);
  IndexSet getIndices(Value value);
  SmallVector<Value> list(IndexSet set);

  bool isWindow(const LinearExpr &subscript);
  bool canReadEarly(df::ReadOp read);
  bool complete(Contraction::Operand &operand, IndexSet own);
  std::optional<Contraction> recognize(OpResult sum);

  df::MapOp kernel, reduction;
  SmallVector<Value> indices;
  /// Whether some points of the box skip the reduction.
  bool isConditional = false;
  /// The reduction's checks, and those that an operand has taken over.
  SmallVector<df::AssertOp> checks;
  DenseSet<Operation *> takenChecks;
};
} // namespace

/// Whether a condition at most cuts the box along one diagonal. The whole
/// product would be a waste for a band, or for points that data select.
bool Recognizer::keepsMostPoints(Value condition, unsigned &numDiagonals) {
  Operation *op = lookThroughTasklets(condition, kernel).getDefiningOp();
  if (isa_and_present<arith::AndIOp>(op))
    return keepsMostPoints(op->getOperand(0), numDiagonals) &&
           keepsMostPoints(op->getOperand(1), numDiagonals);
  auto compare = dyn_cast_if_present<arith::CmpIOp>(op);
  if (!compare || compare.getPredicate() == arith::CmpIPredicate::eq ||
      !isWideInteger(compare.getLhs().getType()))
    return false;
  LinearExpr margin =
      LinearExpr(compare.getLhs()) - LinearExpr(compare.getRhs());
  unsigned varying = 0;
  for (const LinearExpr::Term &term : margin.getTerms()) {
    if (!isDefinedInside(term.atom, kernel))
      continue;
    if (!getIndexRange(term.atom))
      return false;
    ++varying;
  }
  numDiagonals += varying > 1;
  return numDiagonals <= 1;
}

/// Fails unless the indices around the terms form a box.
bool Recognizer::findIndices() {
  unsigned numDiagonals = 0;
  for (Operation *op = reduction, *inner = nullptr; inner != kernel;
       inner = op, op = op->getParentOp()) {
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      isConditional = true;
      if (inner->getBlock() != branch.thenBlock() ||
          !keepsMostPoints(branch.getCondition(), numDiagonals))
        return false;
      continue;
    }
    auto map = dyn_cast<df::MapOp>(op);
    if (!map || llvm::any_of(map.getExtents(), [&](Value extent) {
          return isDefinedInside(extent, kernel);
        }))
      return false;
    indices.insert(indices.begin(), map.getIndices().begin(),
                   map.getIndices().end());
  }
  return indices.size() >= reduction.getRank() + 2 && indices.size() < 64;
}

/// Fails if the reduction does more than read arrays and check subscripts.
bool Recognizer::findChecks() {
  for (Operation &op : reduction.getBody()->without_terminator()) {
    if (auto check = dyn_cast<df::AssertOp>(op))
      checks.push_back(check);
    else if (!wouldOpBeTriviallyDead(&op))
      return false;
  }
  return checks.empty() || !isConditional;
}

void Recognizer::extend(Slice &slice, Value value) {
  if (!isDefinedInside(value, kernel))
    return;
  Operation *op = value.getDefiningOp();
  if (!op) {
    slice.indices |= IndexSet(1)
                     << (llvm::find(indices, value) - indices.begin());
    return;
  }
  if (slice.ops.contains(op))
    return;
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  for (Value input : inputs)
    extend(slice, input);
  slice.ops.insert(op);
}

IndexSet Recognizer::getIndices(Value value) {
  Slice slice;
  extend(slice, value);
  return slice.indices;
}

SmallVector<Value> Recognizer::list(IndexSet set) {
  SmallVector<Value> members;
  for (auto [position, index] : llvm::enumerate(indices))
    if (set >> position & 1)
      members.push_back(index);
  return members;
}

/// Whether two indices may slide over the same elements, as in a convolution.
bool Recognizer::isWindow(const LinearExpr &subscript) {
  for (Value fine : indices)
    for (Value coarse : indices) {
      int64_t step = std::abs(subscript.getFactor(fine));
      int64_t stride = std::abs(subscript.getFactor(coarse));
      LinearExpr extent(getExtent(fine));
      if (fine != coarse && step != 0 && step <= stride &&
          (!extent.isConstant() || extent.getConstant() > stride / step))
        return true;
    }
  return false;
}

/// Whether the read is in range, and gives the same, ahead of the kernel.
bool Recognizer::canReadEarly(df::ReadOp read) {
  Access access(read, kernel);
  for (auto [dim, subscript] : llvm::enumerate(access.subscripts)) {
    OpFoldResult size = df::getDeclaredSize(access.array, dim);
    if (isWindow(subscript) ||
        (isConditional &&
         (!size || !isProvablyWithin(subscript, LinearExpr(size), kernel))))
      return false;
  }
  AccessSummary summary(kernel);
  return llvm::none_of(summary.of(access.array), [&](const Access &write) {
    Reach reach = write.writes() ? getReach(write, access) : Reach();
    return reach.inOrder || reach.acrossPoints;
  });
}

/// Fills in the slice of an operand that depends on the indices `own`.
bool Recognizer::complete(Contraction::Operand &operand, IndexSet own) {
  Slice slice;
  for (Value factor : operand.factors)
    extend(slice, factor);
  for (df::AssertOp check : checks)
    if ((getIndices(check.getCondition()) & ~own) == 0) {
      extend(slice, check.getCondition());
      slice.ops.insert(check);
      takenChecks.insert(check);
    }
  operand.slice.assign(slice.ops.begin(), slice.ops.end());

  auto visit = [&](Operation *op) {
    if (auto read = dyn_cast<df::ReadOp>(op)) {
      operand.reads.push_back(read);
      return canReadEarly(read);
    }
    // A loop or a map would be repeated for each element of the operand.
    return isa<df::AssertOp>(op)
               ? llvm::is_contained(checks, cast<df::AssertOp>(op))
               : isa<scf::IfOp, df::TaskletOp>(op) ||
                     (op->getNumRegions() == 0 && isMemoryEffectFree(op));
  };
  return llvm::none_of(operand.slice, [&](Operation *root) {
    return root
        ->walk([&](Operation *op) {
          return visit(op) ? WalkResult::advance() : WalkResult::interrupt();
        })
        .wasInterrupted();
  });
}

std::optional<Contraction> Recognizer::recognize(OpResult sum) {
  unsigned position = sum.getResultNumber();
  if (reduction.getCombinerKinds()[position] != arith::AtomicRMWKind::addf ||
      !isa<Float32Type, Float64Type, ComplexType>(sum.getType()))
    return std::nullopt;

  Contraction contraction;
  contraction.sum = sum;
  std::optional<std::pair<IndexSet, IndexSet>> sides;
  for (const Monomial &term :
       expandSum(reduction.getYield().getValues()[position], kernel)) {
    // The factor with the most indices draws in all that it covers.
    IndexSet left = 0, right = 0;
    for (Value factor : term.factors)
      if (IndexSet own = getIndices(factor);
          llvm::popcount(own) > llvm::popcount(left))
        left = own;
    Contraction::Product product{{}, {}, term};
    for (Value factor : term.factors) {
      IndexSet own = getIndices(factor);
      (own & ~left ? product.right : product.left).factors.push_back(factor);
      right |= own & ~left ? own : 0;
    }
    // The columns hold the innermost of the indices that only one side has.
    if (left > right) {
      std::swap(left, right);
      std::swap(product.left, product.right);
    }
    if (sides.value_or(std::pair(left, right)) != std::pair(left, right))
      return std::nullopt;
    sides = {left, right};
    contraction.products.push_back(std::move(product));
  }
  if (!sides)
    return std::nullopt;

  auto [left, right] = *sides;
  IndexSet outer = (IndexSet(1) << (indices.size() - reduction.getRank())) - 1;
  contraction.batch = list(left & right & outer);
  contraction.rows = list(left & ~right);
  contraction.columns = list(right & ~left);
  contraction.depth = list(left & right & ~outer);
  if (contraction.rows.empty() || contraction.columns.empty() ||
      contraction.depth.empty() ||
      contraction.depth.size() != reduction.getRank())
    return std::nullopt;

  int64_t mostWork = 1;
  for (Value index : list((left ^ right) | ~outer)) {
    LinearExpr extent(getExtent(index));
    int64_t most = extent.isConstant() ? extent.getConstant() : kMinMatrixWork;
    mostWork = std::min(mostWork * std::clamp<int64_t>(most, 0, kMinMatrixWork),
                        kMinMatrixWork);
  }
  if (mostWork < kMinMatrixWork)
    return std::nullopt;
  for (Contraction::Product &product : contraction.products)
    if (!complete(product.left, left) || !complete(product.right, right))
      return std::nullopt;
  return contraction;
}

SmallVector<Contraction, 1> Recognizer::run() {
  if (!findIndices() || !findChecks())
    return {};
  SmallVector<Contraction, 1> found;
  for (OpResult sum : reduction.getResults()) {
    std::optional<Contraction> contraction = recognize(sum);
    if (!contraction)
      return {};
    found.push_back(std::move(*contraction));
  }
  if (takenChecks.size() != checks.size())
    return {};
  return found;
}

SmallVector<Contraction, 1> tileflow::findContractions(df::MapOp kernel) {
  SmallVector<Contraction, 1> found;
  kernel.walk([&](df::MapOp map) {
    if (map != kernel && map.getNumResults())
      found.append(Recognizer(kernel, map).run());
  });
  return found;
}

bool tileflow::isMatrixProduct(df::MapOp kernel) {
  return !findContractions(kernel).empty();
}
