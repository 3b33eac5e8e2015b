//===- Values.cpp - SSA values as expressions and variables ---------------===//

#include "Emitter.h"

#include "AxisChoice.h"

#include "TileFlow/Analysis/AccessSummary.h"
#include "TileFlow/Dialect/Tile/Tile.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tileflow;
using namespace mlir::tileflow::python;

/// The longest operand of an expression, and of a statement.
static constexpr size_t kMaxInlineLength = 56, kMaxLastLength = 80;

/// Whether subscripts see through `value`, to what it is computed from.
static bool isLinear(Value value) {
  if (!isWideInteger(value.getType()))
    return false;
  LinearExpr expr(value);
  return expr.getFactor(value) == 0;
}

/// Whether `value` is an index that rests on sizes and on loops' indices.
static bool isSmallIndex(Value value) {
  LinearExpr expr(value);
  return value.getType().isIndex() &&
         llvm::none_of(expr.getTerms(), [](LinearExpr::Term term) {
           return Arithmetic::mayWrap(term.atom, term.factor);
         });
}

static Operation *getOnlyUser(Value value) {
  return value.hasOneUse() &&
                 value.user_begin()->getBlock() == value.getParentBlock()
             ? *value.user_begin()
             : nullptr;
}

static bool writesArrays(Operation &op) {
  return op
      .walk([](Operation *inner) -> WalkResult {
        return failure(isa<df::WriteOp, df::UpdateOp, df::CholeskyOp,
                           df::SolveOp, df::GemmOp, tile::LaunchOp>(inner));
      })
      .wasInterrupted();
}

/// Whether `value` may be computed in the statement that at last uses it.
static bool mayInline(Value value) {
  Operation *user = getOnlyUser(value);
  while (user && !user->getNumRegions() && user->getNumResults() == 1) {
    Value result = user->getResult(0);
    if (!getOnlyUser(result) && !isLinear(result))
      break;
    user = getOnlyUser(result);
  }
  // A bound is spelled more than once.
  if (!user || !value.getDefiningOp() ||
      (user->getNumRegions() && !isa<scf::IfOp>(user)))
    return false;
  return std::none_of(std::next(value.getDefiningOp()->getIterator()),
                      user->getIterator(), writesArrays);
}

Expr Emitter::get(Value value) {
  if (value.getType().isIndex() && isLinear(value))
    return spell(LinearExpr(value));
  return values.lookup(value);
}

SmallVector<Expr> Emitter::getAll(ValueRange range) {
  return llvm::map_to_vector(range, [&](Value value) { return get(value); });
}

Expr Emitter::spell(const LinearExpr &expr) {
  std::optional<Expr> sum;
  auto add = [&](int64_t sign, const Expr &term) {
    sum = sum        ? binary(*sum, sign < 0 ? "-" : "+", term)
          : sign < 0 ? unary("-", term)
                     : term;
  };
  auto addTerms = [&](int64_t sign) {
    for (auto [atom, factor] : expr.getTerms()) {
      if (factor * sign <= 0)
        continue;
      Expr term = get(atom);
      if (expr != LinearExpr(atom) && Arithmetic::mayWrap(atom, factor))
        term = arithmetic.typed(term, atom.getType());
      add(sign,
          factor == sign ? term : binary(number(factor * sign), "*", term));
    }
  };
  int64_t constant = expr.getConstant();
  addTerms(1);
  if (!sum && constant > 0)
    add(1, number(std::exchange(constant, 0)));
  addTerms(-1);
  if (constant)
    add(constant, number(std::abs(constant)));
  return sum.value_or(number(0));
}

/// Says `margin >= 0` with no subtraction: `i < n` for `n - i - 1`.
Expr Emitter::spellNonNegative(const LinearExpr &margin) {
  LinearExpr greater, lesser;
  for (auto [atom, factor] : margin.getTerms()) {
    LinearExpr &side = factor > 0 ? greater : lesser;
    side = side + LinearExpr(atom) * std::abs(factor);
  }
  bool isStrict = margin.getConstant() < 0;
  int64_t rest = margin.getConstant() + isStrict;
  if (lesser == 0)
    return binary(spell(greater), isStrict ? ">" : ">=", number(-rest));
  return binary(spell(lesser), isStrict ? "<" : "<=", spell(greater + rest));
}

/// Whether `op` only adds the +0 from which a sum starts. NumPy's sums do that.
static bool startsSum(Operation *op) {
  if (!isa<arith::AddFOp>(op) ||
      !matchPattern(op->getOperand(1), m_AnyZeroFloat()))
    return false;
  Operation *term = op->getOperand(0).getDefiningOp();
  return isa_and_present<df::MapOp, tile::ReduceOp>(term) ||
         (isa_and_present<arith::MulFOp>(term) &&
          llvm::any_of(term->getOperands(), [](Value factor) {
            return factor.getDefiningOp<df::MapOp>();
          }));
}

void Emitter::emitArithmetic(Operation *op) {
  if (op->getNumResults() == 1 && op->getResult(0).getType().isIndex() &&
      isLinear(op->getResult(0)))
    return;
  std::optional<Expr> value;
  // Terms may change sides only if neither side has wrapped.
  bool ordersIndices =
      isa<arith::CmpIOp>(op) && llvm::all_of(op->getOperands(), isSmallIndex);
  if (auto margin = ordersIndices ? getMargin(op->getResult(0)) : std::nullopt)
    value = spellNonNegative(*margin);
  else if (startsSum(op))
    value = get(op->getOperand(0));
  else
    value = arithmetic.spell(op, getAll(op->getOperands()));
  if (!value) {
    StringRef library = writer.getForm() == Form::NumPy         ? "NumPy"
                        : op->getParentOfType<tile::KernelOp>() ? "cuTile"
                                                                : "CuPy";
    return writer.refuse(op, "has no form in " + library);
  }
  Value result = op->getResult(0);
  if (AxisChoice::isSummedProduct(result))
    values[result] = *value;
  else
    define(result, *value,
           getElementTypeOrSelf(result).isInteger(1) ? "holds" : "t");
}

Expr Emitter::name(const Expr &expr, StringRef hint) {
  Expr variable(writer.takeName(hint), Precedence::Atom, expr.axes);
  variable.isWeak = expr.isWeak;
  writer.line(variable.text + " = " +
              (expr.isView ? expr.then(".copy()") : expr).text);
  return variable;
}

/// The name of the variable that held `value` in the source, if that is known.
static StringRef getSourceName(Value value) {
  auto named = dyn_cast<NameLoc>(value.getLoc());
  return named && isa<OpResult>(value) ? named.getName().getValue() : "";
}

void Emitter::define(Value value, const Expr &expr, StringRef hint) {
  StringRef given = getSourceName(value);
  Operation *user = getOnlyUser(value);
  size_t room =
      user && user->getNumResults() == 0 ? kMaxLastLength : kMaxInlineLength;
  bool isInline =
      value.use_empty() || matchPattern(value, m_Constant()) ||
      (expr.isName() && !expr.isView) ||
      (expr.text.size() <= room && given.empty() && mayInline(value));
  Expr defined = isInline ? expr : name(expr, given.empty() ? hint : given);
  values[value] = std::move(defined);
}

std::string Emitter::getElementName(StringRef array) {
  return array.lower() == array ? (array + "_at").str() : array.lower();
}

/// Makes variables for values that several statements assign.
SmallVector<Expr> Emitter::declare(ValueRange variables, StringRef hint) {
  SmallVector<Expr> declared;
  for (Value value : variables) {
    StringRef given = getSourceName(value);
    Expr variable(writer.takeName(given.empty() ? hint : given),
                  Precedence::Atom, getAxes(value));
    declared.push_back(values[value] = variable);
  }
  return declared;
}

void Emitter::assign(ArrayRef<Expr> variables, ValueRange sources) {
  SmallVector<Expr> targets, assigned;
  bool mustBeAtOnce = false;
  for (auto [variable, source] : llvm::zip(variables, sources)) {
    Expr value = broadcast(get(source), variable.axes, source.getType());
    if (value.text == variable.text)
      continue;
    value = arithmetic.typed(value, getElementTypeOrSelf(source));
    mustBeAtOnce |= llvm::any_of(targets, [&](const Expr &target) {
      return StringRef(value.text).contains(target.text);
    });
    targets.push_back(variable);
    assigned.push_back(value.isView ? value.then(".copy()") : value);
  }
  if (mustBeAtOnce)
    return writer.line(join(targets) + " = " + sequence(assigned));
  // Another variable may hold the same array.
  for (auto [target, value] : llvm::zip(targets, assigned))
    writer.line(assignment(target.text, value, /*mayUpdate=*/!target.axes));
}
