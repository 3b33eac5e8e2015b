//===- Dependence.cpp - Questions about accesses, as polyhedra ------------===//

#include "Reshapes.h"
#include "TileFlow/Analysis/AccessSummary.h"

#include "mlir/Analysis/Presburger/IntegerRelation.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tileflow;

namespace {

/// One execution of an op. It has variables of its own for the values inside
/// `scope`, and shares the rest with the other side of the question.
struct Side {
  int id;
  Operation *scope;
};

/// Linear constraints over SSA values.
class System {
public:
  /// Coefficients, with the constant first. Missing ones are 0.
  using Row = SmallVector<int64_t, 12>;

  Row toRow(const LinearExpr &expr, Side side);
  Row subtract(const LinearExpr &a, Side aSide, const LinearExpr &b,
               Side bSide);

  void addZero(Row row) { equalities.push_back(std::move(row)); }
  void addNonNegative(Row row) { inequalities.push_back(std::move(row)); }

  /// Adds what is known because `op` runs.
  void addContext(Operation *op, Side side);

  bool isEmpty() const;

private:
  unsigned getColumn(Value atom, Side side);
  void addFacts(Value atom, Side side);
  void addCondition(Value condition, bool holds, Side side);
  void addAtLeast(const LinearExpr &a, const LinearExpr &b, Side side) {
    addNonNegative(toRow(a - b, side));
  }

  DenseMap<std::pair<Value, int>, unsigned> columns;
  SmallVector<Row> equalities, inequalities;
};

} // namespace

/// Whether `expr >= 0` follows from each index being at its worst bound.
static bool holdsAtExtremes(LinearExpr expr) {
  for (unsigned round = 0; round < 8 && !expr.isConstant(); ++round) {
    const auto *term = llvm::find_if(
        expr.getTerms(), [](auto &term) { return getIndexRange(term.atom); });
    if (term == expr.getTerms().end())
      return false;
    IndexRange range = *getIndexRange(term->atom);
    expr = expr.substitute(term->atom,
                           term->factor > 0 ? range.begin : range.end - 1);
  }
  return expr.isConstant() && expr.getConstant() >= 0;
}

unsigned System::getColumn(Value atom, Side side) {
  bool isOwn = side.scope && isDefinedInside(atom, side.scope);
  auto [entry, isNew] =
      columns.try_emplace({atom, isOwn ? side.id : 0}, columns.size() + 1);
  unsigned column = entry->second;
  if (isNew)
    addFacts(atom, side);
  return column;
}

void System::addFacts(Value atom, Side side) {
  LinearExpr self(atom);
  if (std::optional<IndexRange> range = getIndexRange(atom)) {
    addAtLeast(self, range->begin, side);
    addAtLeast(range->end, self + 1, side);
    return;
  }
  Operation *op = atom.getDefiningOp();
  if (auto clamp = dyn_cast_if_present<arith::MinUIOp>(op);
      clamp && holdsAtExtremes(LinearExpr(clamp.getRhs()))) {
    addAtLeast(self, 0, side);
    return addAtLeast(LinearExpr(clamp.getRhs()), self, side);
  }
  if (!isa_and_present<arith::MinSIOp, arith::MaxSIOp, arith::FloorDivSIOp,
                       arith::CeilDivSIOp>(op))
    return;
  LinearExpr lhs(op->getOperand(0)), rhs(op->getOperand(1));
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op)) {
    int64_t sign = isa<arith::MinSIOp>(op) ? -1 : 1;
    addAtLeast(self * sign, lhs * sign, side);
    addAtLeast(self * sign, rhs * sign, side);
  } else if (int64_t divisor = rhs.getConstant();
             rhs.isConstant() && divisor > 0) {
    LinearExpr dividend = isa<arith::CeilDivSIOp>(op) ? lhs + divisor - 1 : lhs;
    addAtLeast(dividend, self * divisor, side);
    addAtLeast(self * divisor + divisor - 1, dividend, side);
  }
}

void System::addCondition(Value condition, bool holds, Side side) {
  if (auto tasklet = condition.getDefiningOp<df::TaskletOp>())
    condition = tasklet.getBody()->getTerminator()->getOperand(
        cast<OpResult>(condition).getResultNumber());
  Operation *op = condition.getDefiningOp();
  if (holds ? isa_and_present<arith::AndIOp>(op)
            : isa_and_present<arith::OrIOp>(op)) {
    for (Value operand : op->getOperands())
      addCondition(operand, holds, side);
    return;
  }
  auto compare = dyn_cast_if_present<arith::CmpIOp>(op);
  if (!compare || !isWideInteger(compare.getLhs().getType()))
    return;
  LinearExpr lhs(compare.getLhs()), rhs(compare.getRhs());
  switch (holds ? compare.getPredicate()
                : arith::invertPredicate(compare.getPredicate())) {
  case arith::CmpIPredicate::eq:
    return addZero(toRow(lhs - rhs, side));
  case arith::CmpIPredicate::sge:
    return addAtLeast(lhs, rhs, side);
  case arith::CmpIPredicate::sgt:
    return addAtLeast(lhs, rhs + 1, side);
  case arith::CmpIPredicate::sle:
    return addAtLeast(rhs, lhs, side);
  case arith::CmpIPredicate::slt:
    return addAtLeast(rhs, lhs + 1, side);
  default:
    return;
  }
}

void System::addContext(Operation *op, Side side) {
  for (; !isa<FunctionOpInterface, ModuleOp>(op); op = op->getParentOp()) {
    for (Value argument : op->getBlock()->getArguments())
      if (getIndexRange(argument))
        getColumn(argument, side);
    if (auto branch = dyn_cast<scf::IfOp>(op->getParentOp()))
      addCondition(branch.getCondition(), op->getBlock() == branch.thenBlock(),
                   side);
  }
}

System::Row System::toRow(const LinearExpr &expr, Side side) {
  return subtract(expr, side, 0, side);
}

System::Row System::subtract(const LinearExpr &a, Side aSide,
                             const LinearExpr &b, Side bSide) {
  Row row{a.getConstant() - b.getConstant()};
  auto add = [&](const LinearExpr &expr, Side side, int64_t sign) {
    for (auto [atom, factor] : expr.getTerms()) {
      unsigned column = getColumn(atom, side);
      row.resize(std::max<size_t>(row.size(), column + 1));
      row[column] += sign * factor;
    }
  };
  add(a, aSide, 1);
  add(b, bSide, -1);
  return row;
}

bool System::isEmpty() const {
  presburger::IntegerPolyhedron polyhedron(
      presburger::PresburgerSpace::getSetSpace(columns.size()));
  auto constantLast = [&](Row row) {
    row.resize(columns.size() + 1);
    std::rotate(row.begin(), row.begin() + 1, row.end());
    return row;
  };
  for (const Row &row : equalities)
    polyhedron.addEquality(constantLast(row));
  for (const Row &row : inequalities)
    polyhedron.addInequality(constantLast(row));
  return polyhedron.isEmpty();
}

/// The pairs of executions in which `a` and `b` touch one element.
static System getMeetings(const Access &a, const Access &b) {
  System system;
  Side aSide{1, a.scope}, bSide{2, b.scope};
  system.addContext(a.op, aSide);
  system.addContext(b.op, bSide);
  // Subscripts of different views of an array say nothing about each other.
  if (a.array != b.array)
    return system;
  for (const auto &[our, their] : getEqualIndices(a, b))
    system.addZero(system.subtract(our, aSide, their, bSide));
  return system;
}

bool tileflow::mayOverlap(const Access &a, const Access &b) {
  if (df::getRootArray(a.array) != df::getRootArray(b.array))
    return false;
  return a.subscripts == b.subscripts || !getMeetings(a, b).isEmpty();
}

/// Whether one subscript alone shows that `aIndex` equals `bIndex` wherever the
/// accesses meet. It is the usual case, and needs no polyhedron.
static bool isPinned(const Access &a, Value aIndex, const Access &b,
                     Value bIndex) {
  return a.array == b.array &&
         llvm::any_of(llvm::zip(a.subscripts, b.subscripts), [&](auto pair) {
           auto &[ours, theirs] = pair;
           LinearExpr rest = ours.without(aIndex);
           return ours.getFactor(aIndex) != 0 && rest.isInvariantIn(a.scope) &&
                  theirs == rest + LinearExpr(bIndex) * ours.getFactor(aIndex);
         });
}

/// Whether the accesses may meet where `bIndex >= aIndex + distance`, and
/// `aTime >= bTime`.
static bool mayMeetApart(const Access &a, Value aIndex, const Access &b,
                         Value bIndex, const LinearExpr &distance,
                         const LinearExpr &aTime = 0,
                         const LinearExpr &bTime = 0) {
  if (df::getRootArray(a.array) != df::getRootArray(b.array) ||
      isPinned(a, aIndex, b, bIndex))
    return false;
  System system = getMeetings(a, b);
  system.addNonNegative(system.subtract(LinearExpr(bIndex), {2, b.scope},
                                        LinearExpr(aIndex) + distance,
                                        {1, a.scope}));
  system.addNonNegative(
      system.subtract(aTime, {1, a.scope}, bTime, {2, b.scope}));
  return !system.isEmpty();
}

bool tileflow::isOneToOne(const Access &access, Value atom) {
  return !mayMeetApart(access, atom, access, atom, 1);
}

bool tileflow::mayCollide(df::AccessOpInterface write) {
  for (auto map = write->getParentOfType<df::MapOp>(); map;
       map = map->getParentOfType<df::MapOp>())
    if (mayCross({write, map}, {write, map}, map.getRank()))
      return true;
  return false;
}

bool tileflow::mayDiffer(const Access &a, Value aIndex, const Access &b,
                         Value bIndex) {
  return mayMeetApart(a, aIndex, b, bIndex, 1) ||
         mayMeetApart(b, bIndex, a, aIndex, 1);
}

bool tileflow::mayCross(const Access &a, const Access &b, unsigned depth) {
  return llvm::any_of(llvm::seq(depth), [&](unsigned position) {
    return mayDiffer(a, cast<df::MapOp>(a.scope).getIndices()[position], b,
                     cast<df::MapOp>(b.scope).getIndices()[position]);
  });
}

bool tileflow::mayPrecede(const Access &a, const Access &b) {
  return mayPrecede(a, b, 0, 0);
}

bool tileflow::mayPrecede(const Access &a, const Access &b,
                          const LinearExpr &aTime, const LinearExpr &bTime) {
  auto loop = cast<scf::ForOp>(a.scope);
  return mayMeetApart(a, loop.getInductionVar(), b, loop.getInductionVar(),
                      LinearExpr(loop.getStep()), aTime, bTime);
}

std::optional<LinearExpr> tileflow::getMargin(Value condition) {
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  // In other types, arithmetic on data may wrap around.
  if (!compare || !compare.getLhs().getType().isIndex())
    return std::nullopt;
  LinearExpr difference =
      LinearExpr(compare.getLhs()) - LinearExpr(compare.getRhs());
  switch (compare.getPredicate()) {
  case arith::CmpIPredicate::sge:
    return difference;
  case arith::CmpIPredicate::sgt:
    return difference - 1;
  case arith::CmpIPredicate::sle:
    return difference * -1;
  case arith::CmpIPredicate::slt:
    return difference * -1 - 1;
  default:
    return std::nullopt;
  }
}

bool tileflow::isProvablyNonNegative(const LinearExpr &expr, Operation *op) {
  if (holdsAtExtremes(expr))
    return true;
  System system;
  Side side{0, nullptr};
  system.addContext(op, side);
  system.addNonNegative(system.toRow(expr * -1 - 1, side));
  return system.isEmpty();
}

/// Whether no solution of `system` violates every one of the cases.
static bool isExhaustive(const System &system, ArrayRef<Subscripts> cases) {
  if (system.isEmpty())
    return true;
  return !cases.empty() &&
         llvm::all_of(cases.front(), [&](const LinearExpr &margin) {
           System violated = system;
           violated.addNonNegative(
               violated.toRow(margin * -1 - 1, {0, nullptr}));
           return isExhaustive(violated, cases.drop_front());
         });
}

bool tileflow::isProvablyAny(ArrayRef<Subscripts> cases, Operation *op) {
  if (llvm::any_of(cases, [](const Subscripts &margins) {
        return llvm::all_of(margins, holdsAtExtremes);
      }))
    return true;
  System system;
  system.addContext(op, {0, nullptr});
  return isExhaustive(system, cases);
}

bool tileflow::isProvablyWithin(const LinearExpr &index, const LinearExpr &size,
                                Operation *op) {
  return isProvablyNonNegative(index, op) &&
         isProvablyNonNegative(size - index - 1, op);
}
