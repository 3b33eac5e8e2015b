//===- Reshapes.cpp - Indices behind reshaped subscripts ------------------===//
//
// A reshape by symbolic sizes is not linear, but it is one to one. If x / n and
// x % n are equal for two accesses, so is x. If i * n + j is equal, and j lies
// in [0, n) for both, so are i and j.
//
//===----------------------------------------------------------------------===//

#include "Reshapes.h"

using namespace mlir;
using namespace mlir::tileflow;

using Pair = std::pair<LinearExpr, LinearExpr>;

/// The op of which `expr` is exactly the result, or null.
template <typename Op>
static Op getAs(const LinearExpr &expr) {
  if (expr.getTerms().size() != 1)
    return nullptr;
  Value atom = expr.getTerms().front().atom;
  return expr == LinearExpr(atom) ? atom.getDefiningOp<Op>() : nullptr;
}

static bool isShared(Value value, const Access &a, const Access &b) {
  return !isDefinedInside(value, a.scope) && !isDefinedInside(value, b.scope);
}

/// The dividends of a pair of quotients whose remainders are among `equal`.
static std::optional<Pair> getDividends(const Pair &pair, ArrayRef<Pair> equal,
                                        const Access &a, const Access &b) {
  auto ours = getAs<arith::DivUIOp>(pair.first),
       theirs = getAs<arith::DivUIOp>(pair.second);
  if (!ours || !theirs || ours.getRhs() != theirs.getRhs() ||
      !isShared(ours.getRhs(), a, b))
    return std::nullopt;
  auto isRemainder = [](const LinearExpr &expr, arith::DivUIOp quotient) {
    auto remainder = getAs<arith::RemUIOp>(expr);
    return remainder && remainder->getOperands() == quotient->getOperands();
  };
  if (llvm::none_of(equal, [&](const Pair &other) {
        return isRemainder(other.first, ours) &&
               isRemainder(other.second, theirs);
      }))
    return std::nullopt;
  return Pair(LinearExpr(ours.getLhs()), LinearExpr(theirs.getLhs()));
}

namespace {
/// A constant times values.
struct Product {
  int64_t scale;
  SmallVector<Value, 3> factors;
};
using Polynomial = SmallVector<Product>;
} // namespace

static void addFactors(Value value, SmallVectorImpl<Value> &factors) {
  auto product = value.getDefiningOp<arith::MulIOp>();
  if (!product || LinearExpr(value).getFactor(value) != 1)
    return factors.push_back(value);
  addFactors(product.getLhs(), factors);
  addFactors(product.getRhs(), factors);
}

static void addTerms(const LinearExpr &expr, Polynomial &sum) {
  sum.push_back({expr.getConstant(), {}});
  for (auto [atom, factor] : expr.getTerms()) {
    sum.push_back({factor, {}});
    addFactors(atom, sum.back().factors);
  }
}

static std::optional<LinearExpr> getLinear(ArrayRef<Product> sum) {
  LinearExpr linear;
  for (const Product &term : sum) {
    if (term.factors.size() > 1)
      return std::nullopt;
    linear = linear + (term.factors.empty() ? 1 : LinearExpr(term.factors[0])) *
                          term.scale;
  }
  return linear;
}

/// Divides `sum` by `size`, and gives the remainder if it is linear.
static std::optional<LinearExpr> divide(Polynomial &sum, Value size) {
  Polynomial quotient, remainder;
  for (Product term : sum) {
    auto *factor = llvm::find_if(term.factors, [&](Value value) {
      return LinearExpr(value) == LinearExpr(size);
    });
    if (factor == term.factors.end()) {
      remainder.push_back(term);
      continue;
    }
    term.factors.erase(factor);
    // What is left may be a sum with products of its own.
    if (std::optional<LinearExpr> linear = getLinear(term))
      addTerms(*linear, quotient);
    else
      quotient.push_back(term);
  }
  sum = quotient;
  return getLinear(remainder);
}

/// Takes the fastest index off two equal sums, and then the others.
static void addDigits(const Polynomial &ours, const Access &a,
                      const Polynomial &theirs, const Access &b,
                      SmallVectorImpl<Pair> &equal) {
  const auto *product = llvm::find_if(
      ours, [](const Product &term) { return term.factors.size() > 1; });
  if (product == ours.end())
    return;
  for (Value size : product->factors) {
    Polynomial ourRest = ours, theirRest = theirs;
    std::optional<LinearExpr> our = divide(ourRest, size),
                              their = divide(theirRest, size);
    if (!isShared(size, a, b) || !our || !their ||
        !isProvablyWithin(*our, LinearExpr(size), a.op) ||
        !isProvablyWithin(*their, LinearExpr(size), b.op))
      continue;
    equal.emplace_back(*our, *their);
    our = getLinear(ourRest);
    their = getLinear(theirRest);
    if (our && their)
      equal.emplace_back(*our, *their);
    return addDigits(ourRest, a, theirRest, b, equal);
  }
}

SmallVector<Pair> tileflow::getEqualIndices(const Access &a, const Access &b) {
  SmallVector<Pair> equal;
  for (auto [ours, theirs] : llvm::zip(a.subscripts, b.subscripts))
    equal.emplace_back(ours, theirs);
  for (size_t next = 0; next < equal.size(); ++next) {
    if (std::optional<Pair> dividends = getDividends(equal[next], equal, a, b))
      equal.push_back(*dividends);
    Polynomial ours, theirs;
    addTerms(equal[next].first, ours);
    addTerms(equal[next].second, theirs);
    addDigits(ours, a, theirs, b, equal);
  }
  return equal;
}
