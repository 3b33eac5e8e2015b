//===- LinearExpr.cpp - Linear expressions of SSA values ------------------===//

#include "TileFlow/Dialect/Dataflow/LinearExpr.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tileflow;

/// Bounds the work on a value whose operands are shared many times over.
static constexpr unsigned kMaxDepth = 16;

static bool isModest(const LinearExpr &expr, int64_t limit) {
  auto fits = [&](int64_t x) { return -limit <= x && x <= limit; };
  return fits(expr.getConstant()) &&
         llvm::all_of(expr.getTerms(),
                      [&](const auto &term) { return fits(term.factor); });
}

/// Both wrap around, as the arithmetic on indices that they stand for does.
static int64_t plus(uint64_t a, uint64_t b) { return int64_t(a + b); }
static int64_t times(uint64_t a, uint64_t b) { return int64_t(a * b); }

LinearExpr LinearExpr::decompose(Value value, unsigned depth) {
  LinearExpr atom;
  atom.terms.push_back({value, 1});
  Operation *op = value.getDefiningOp();
  if (!op || depth == kMaxDepth)
    return atom;
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return isModest(*constant, kMaxIndex) ? LinearExpr(*constant) : atom;
  if (isa<arith::IndexCastOp>(op) && isWideInteger(op->getOperand(0).getType()))
    return decompose(op->getOperand(0), depth + 1);
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return atom;

  LinearExpr lhs = decompose(op->getOperand(0), depth + 1);
  LinearExpr rhs = decompose(op->getOperand(1), depth + 1);
  if (isa<arith::AddIOp>(op))
    return lhs + rhs;
  if (isa<arith::SubIOp>(op))
    return lhs - rhs;
  if (lhs.isConstant())
    std::swap(lhs, rhs);
  if (!rhs.isConstant() || !isModest(rhs, kMaxIndex))
    return atom;
  int64_t factor = rhs.constant;
  return isModest(lhs, kMaxIndex / std::max<int64_t>(std::abs(factor), 1))
             ? lhs * factor
             : atom;
}

LinearExpr::LinearExpr(OpFoldResult value) {
  if (auto attr = dyn_cast<Attribute>(value))
    constant = cast<IntegerAttr>(attr).getInt();
  else
    *this = decompose(cast<Value>(value), 0);
}

LinearExpr::LinearExpr(AffineExpr expr, ValueRange operands, unsigned numDims) {
  if (auto literal = dyn_cast<AffineConstantExpr>(expr)) {
    constant = literal.getValue();
  } else if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    *this = decompose(operands[dim.getPosition()], 0);
  } else if (auto symbol = dyn_cast<AffineSymbolExpr>(expr)) {
    *this = decompose(operands[numDims + symbol.getPosition()], 0);
  } else {
    auto binary = cast<AffineBinaryOpExpr>(expr);
    LinearExpr lhs(binary.getLHS(), operands, numDims);
    LinearExpr rhs(binary.getRHS(), operands, numDims);
    *this =
        expr.getKind() == AffineExprKind::Add ? lhs + rhs : lhs * rhs.constant;
  }
}

int64_t LinearExpr::getFactor(Value atom) const {
  for (const Term &term : terms)
    if (term.atom == atom)
      return term.factor;
  return 0;
}

bool mlir::tileflow::isDefinedInside(Value value, Operation *op) {
  return op->isAncestor(value.getParentBlock()->getParentOp());
}

bool LinearExpr::isInvariantIn(Operation *op) const {
  return llvm::none_of(
      terms, [&](const Term &term) { return isDefinedInside(term.atom, op); });
}

LinearExpr LinearExpr::withoutAll(ValueRange atoms) const {
  LinearExpr rest = *this;
  for (Value atom : atoms)
    rest = rest.without(atom);
  return rest;
}

LinearExpr LinearExpr::substitute(Value atom,
                                  const LinearExpr &replacement) const {
  LinearExpr rest = *this;
  llvm::erase_if(rest.terms, [&](Term &term) { return term.atom == atom; });
  return rest + replacement * getFactor(atom);
}

static Value castToIndex(OpBuilder &builder, Location loc, Value atom) {
  if (atom.getType().isIndex())
    return atom;
  return arith::IndexCastOp::create(builder, loc, builder.getIndexType(), atom);
}

Value LinearExpr::materialize(OpBuilder &builder, Location loc) const {
  auto literal = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, value);
  };
  Value sum;
  for (auto [atom, factor] : terms) {
    Value term = castToIndex(builder, loc, atom);
    if (factor != 1)
      term = arith::MulIOp::create(builder, loc, term, literal(factor));
    sum = sum ? arith::AddIOp::create(builder, loc, sum, term) : term;
  }
  if (!sum)
    return literal(constant);
  if (constant == 0)
    return sum;
  return arith::AddIOp::create(builder, loc, sum, literal(constant));
}

LinearExpr LinearExpr::operator+(const LinearExpr &other) const {
  LinearExpr sum = *this;
  sum.constant = plus(constant, other.constant);
  for (const Term &term : other.terms) {
    auto *same = llvm::find_if(
        sum.terms, [&](const Term &own) { return own.atom == term.atom; });
    if (same == sum.terms.end())
      sum.terms.push_back(term);
    else if ((same->factor = plus(same->factor, term.factor)) == 0)
      sum.terms.erase(same);
  }
  return sum;
}

LinearExpr LinearExpr::operator-(const LinearExpr &other) const {
  return *this + other * -1;
}

LinearExpr LinearExpr::operator*(int64_t factor) const {
  LinearExpr product = times(constant, factor);
  for (const Term &term : terms)
    if (int64_t scaled = times(term.factor, factor))
      product.terms.push_back({term.atom, scaled});
  return product;
}

bool LinearExpr::operator==(const LinearExpr &other) const {
  return constant == other.constant && terms.size() == other.terms.size() &&
         llvm::all_of(terms, [&](const Term &term) {
           return other.getFactor(term.atom) == term.factor;
         });
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

Subscripts df::getSubscripts(AccessOpInterface access) {
  AffineMap map = access.getMap();
  Subscripts subscripts;
  for (AffineExpr expr : map.getResults())
    subscripts.emplace_back(expr, access.getMapOperands(), map.getNumDims());
  return subscripts;
}

Subscripts df::toSubscripts(ValueRange indices) {
  Subscripts subscripts;
  for (Value index : indices)
    subscripts.emplace_back(index);
  return subscripts;
}

/// Spells subscripts as a map, and fills in its operands.
static AffineMap toMap(OpBuilder &builder, Location loc,
                       ArrayRef<LinearExpr> subscripts,
                       SmallVectorImpl<Value> &operands) {
  SmallVector<Value> atoms;
  SmallVector<AffineExpr> results;
  for (const LinearExpr &subscript : subscripts) {
    AffineExpr sum = builder.getAffineConstantExpr(0);
    for (auto [atom, factor] : subscript.getTerms()) {
      unsigned position = llvm::find(atoms, atom) - atoms.begin();
      if (position == atoms.size()) {
        atoms.push_back(atom);
        operands.push_back(castToIndex(builder, loc, atom));
      }
      sum = sum + builder.getAffineDimExpr(position) * factor;
    }
    results.push_back(sum + subscript.getConstant());
  }
  return AffineMap::get(atoms.size(), 0, results, builder.getContext());
}

void df::setElement(OpBuilder &builder, AccessOpInterface access, Value array,
                    ArrayRef<LinearExpr> subscripts) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(access);
  SmallVector<Value> operands;
  access.setMap(toMap(builder, access.getLoc(), subscripts, operands));
  access.getMapOperandsMutable().assign(operands);
  access.getArrayMutable().set(array);
}

Value df::createRead(OpBuilder &builder, Location loc, Value array,
                     ArrayRef<LinearExpr> subscripts) {
  SmallVector<Value> operands;
  AffineMap map = toMap(builder, loc, subscripts, operands);
  return ReadOp::create(builder, loc, getElementTypeOrSelf(array), array, map,
                        operands);
}

df::WriteOp df::createWrite(OpBuilder &builder, Location loc, Value value,
                            Value array, ArrayRef<LinearExpr> subscripts) {
  SmallVector<Value> operands;
  AffineMap map = toMap(builder, loc, subscripts, operands);
  return WriteOp::create(builder, loc, value, array, map, operands);
}

df::UpdateOp df::createUpdate(OpBuilder &builder, Location loc,
                              arith::AtomicRMWKind combiner, Value value,
                              Value array, ArrayRef<LinearExpr> subscripts) {
  SmallVector<Value> operands;
  AffineMap map = toMap(builder, loc, subscripts, operands);
  return UpdateOp::create(builder, loc, combiner, value, array, map, operands);
}

Value df::createTransient(OpBuilder &builder, Location loc, const Twine &name,
                          Type elementType, ValueRange sizes) {
  SmallVector<int64_t> shape(sizes.size(), ShapedType::kDynamic);
  return TransientOp::create(builder, loc, MemRefType::get(shape, elementType),
                             name.str(), sizes);
}
