//===- SkewLoops.cpp - Wavefronts through a nest of dependent loops -------===//
//
// Where both loops of a nest run in order, an outer iteration can often start
// long before the last one has ended, as long as it stays behind:
//
//   for i { a(i); for j { b(i, j) }; c(i) }
//     => for t { c(i); for i { b(i, t - lag * i) }; a(i) }
//
// `a` counts as the iteration before the first of the inner loop, and `c` as
// the one after its last. The new loops over `i` are then made maps like any
// other.
//
//===----------------------------------------------------------------------===//

#include "../Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SKEWLOOPSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static constexpr int64_t kMaxLag = 4;
/// A step of a wavefront takes as long as about this many of one thread.
static constexpr int64_t kLeastFront = 16;

namespace {
/// Statements of an outer iteration that run together.
struct Phase {
  SmallVector<Operation *> ops;
  /// The index of the inner loop that they count as.
  LinearExpr position;
};

class Skewer {
public:
  Skewer(scf::ForOp outer, scf::ForOp inner)
      : outer(outer), inner(inner), summary(outer), builder(outer),
        loc(outer.getLoc()), index(outer.getInductionVar()),
        rows(*getIndexRange(index)),
        columns(*getIndexRange(inner.getInductionVar())) {}

  /// Whether there is a wavefront.
  bool analyze();
  /// Puts it in a branch, and the nest as it was in the other.
  void apply();

private:
  /// In the order in which a step runs them.
  enum PhaseKind { After, Within, Before };

  bool isShared(Operation *op) const;
  PhaseKind getPhase(Operation *op) const;
  bool findPhases();
  LinearExpr getTime(PhaseKind kind) const {
    return LinearExpr(index) * lag + phases[kind].position;
  }
  bool keepsDependences() const;

  Value compute(const LinearExpr &expr) {
    return expr.materialize(builder, loc);
  }
  template <typename Op>
  Value overRows(const LinearExpr &expr);
  void enterRows(const LinearExpr &first, const LinearExpr &last, Value time,
                 IRMapping &mapping);
  void emit(PhaseKind kind, Value time);

  scf::ForOp outer, inner;
  AccessSummary summary;
  OpBuilder builder;
  Location loc;
  Value index;
  IndexRange rows, columns;
  std::array<Phase, 3> phases;
  /// What each phase that needs it computes for itself.
  DenseSet<Operation *> shared;
  int64_t lag = 0;
};
} // namespace

bool Skewer::isShared(Operation *op) const {
  AccessSummary own(op);
  return op->getNumResults() &&
         !holds<df::MapOp, df::TransientOp, LoopLikeOpInterface>(op) &&
         !own.writesAnything() &&
         llvm::none_of(
             own,
             [&](const auto &entry) { return summary.writes(entry.first); }) &&
         llvm::all_of(getInputs(op), [&](Value input) {
           return input == index || !isDefinedInside(input, outer) ||
                  shared.contains(input.getDefiningOp());
         });
}

Skewer::PhaseKind Skewer::getPhase(Operation *op) const {
  // A transient is declared where it is first needed.
  if (isa<df::TransientOp>(op) && op->getParentOp() == outer &&
      !op->use_empty())
    op = getUsersIn(op->getBlock(), op->getResult(0)).front();
  op = inner->getBlock()->findAncestorOpInBlock(*op);
  return op == inner ? Within : op->isBeforeInBlock(inner) ? Before : After;
}

/// Fails if a value or a transient would have to outlast a step.
bool Skewer::findPhases() {
  phases[Before].position = columns.begin - 1;
  phases[Within].position = LinearExpr(inner.getInductionVar());
  phases[After].position = columns.end;
  for (Operation &op : inner.getBody()->without_terminator())
    phases[Within].ops.push_back(&op);
  for (Operation &op : outer.getBody()->without_terminator()) {
    if (&op == inner)
      continue;
    if (isShared(&op)) {
      shared.insert(&op);
      continue;
    }
    PhaseKind kind = getPhase(&op);
    if (kind == Within || llvm::any_of(op.getUsers(), [&](Operation *user) {
          return getPhase(user) != kind;
        }))
      return false;
    phases[kind].ops.push_back(&op);
  }
  return true;
}

bool Skewer::keepsDependences() const {
  return !summary.anyHazard(summary, [&](const Access &a, const Access &b) {
    PhaseKind ours = getPhase(a.op), theirs = getPhase(b.op);
    return mayPrecede(a, b, getTime(ours), getTime(theirs) + (ours < theirs));
  });
}

bool Skewer::analyze() {
  if (!rows.dense || !columns.dense || summary.isOpaque() ||
      !columns.begin.without(index).isInvariantIn(outer) ||
      !columns.end.without(index).isInvariantIn(outer) || !findPhases())
    return false;
  while (lag <= kMaxLag && !keepsDependences())
    ++lag;
  return lag <= kMaxLag;
}

/// The least or the greatest value of an expression in the outer index.
template <typename Op>
Value Skewer::overRows(const LinearExpr &expr) {
  return builder.createOrFold<Op>(
      loc, compute(expr.substitute(index, rows.begin)),
      compute(expr.substitute(index, rows.end - 1)));
}

/// Goes on building in a body that runs for each outer index at which
/// `first <= time <= last`.
void Skewer::enterRows(const LinearExpr &first, const LinearExpr &last,
                       Value time, IRMapping &mapping) {
  auto divide = [&](const LinearExpr &dividend, int64_t divisor) {
    return LinearExpr(builder.createOrFold<arith::FloorDivSIOp>(
        loc, compute(dividend), compute(divisor)));
  };
  auto enterIf = [&](ArrayRef<LinearExpr> margins) {
    builder.setInsertionPoint(
        scf::IfOp::create(builder, loc,
                          createAreNonNegative(builder, loc, margins))
            .thenYield());
  };
  auto mapIndex = [&](Value row) {
    mapping.map(index, createIndexCast(builder, row, index.getType()));
  };
  LinearExpr now(time);
  if (int64_t rate = first.getFactor(index); rate > 0 && first == last) {
    LinearExpr row = divide(now - first.without(index), rate);
    enterIf({first.substitute(index, row) - now, row - rows.begin,
             rows.end - 1 - row});
    return mapIndex(compute(row));
  }
  Value begin = compute(rows.begin), end = compute(rows.end);
  for (const LinearExpr &margin : {now - first, last - now}) {
    int64_t rate = margin.getFactor(index);
    if (rate == 0) {
      enterIf(margin);
      continue;
    }
    LinearExpr bound = divide(margin.without(index), std::abs(rate));
    if (rate > 0)
      begin = arith::MaxSIOp::create(builder, loc, begin, compute(bound * -1));
    else
      end = arith::MinSIOp::create(builder, loc, end, compute(bound + 1));
  }
  auto front = scf::ForOp::create(builder, loc, begin, end, compute(1));
  builder.setInsertionPointToStart(front.getBody());
  mapIndex(front.getInductionVar());
}

void Skewer::emit(PhaseKind kind, Value time) {
  if (phases[kind].ops.empty())
    return;
  OpBuilder::InsertionGuard guard(builder);
  IRMapping mapping;
  Value column = inner.getInductionVar();
  LinearExpr when = getTime(kind);
  enterRows(when.substitute(column, columns.begin),
            when.substitute(column, columns.end - 1), time, mapping);
  LinearExpr row(mapping.lookup(index));
  mapping.map(column,
              createIndexCast(builder, compute(LinearExpr(time) - row * lag),
                              column.getType()));
  for (Operation *op : phases[kind].ops)
    cloneWithInputs(builder, op, outer, mapping);
}

void Skewer::apply() {
  LinearExpr length = columns.end - columns.begin;
  // The phases keep their order only if no inner loop ends before it begins.
  Value pays =
      createAreNonNegative(builder, loc,
                           {rows.end - rows.begin - kLeastFront,
                            LinearExpr(overRows<arith::MaxSIOp>(length)) -
                                kLeastFront * std::max<int64_t>(lag, 1),
                            LinearExpr(overRows<arith::MinSIOp>(length))});
  if (matchPattern(pays, m_Zero()) || !choose(outer, Choice::Wavefront, 1))
    return;
  remarkDone(outer, "skew-loops",
             "if they are long enough, this loop and the one in it run as a "
             "wavefront, with a lag of " +
                 Twine(lag));
  auto branch = scf::IfOp::create(builder, loc, pays, /*withElseRegion=*/true);
  outer->moveBefore(branch.elseYield());
  builder.setInsertionPoint(branch.thenYield());
  Value begin =
      overRows<arith::MinSIOp>(getTime(Before) + phases[Before].ops.empty());
  Value end =
      overRows<arith::MaxSIOp>(getTime(After) + !phases[After].ops.empty());
  auto steps = scf::ForOp::create(builder, loc, begin, end, compute(1));
  builder.setInsertionPointToStart(steps.getBody());
  for (PhaseKind kind : {After, Within, Before})
    emit(kind, steps.getInductionVar());
}

/// Whether a loop has statements that write one element at a time.
static bool isScalarLoop(scf::ForOp loop) {
  auto writesOneElement = [](const Access &access) {
    return access.writes() &&
           llvm::none_of(access.getIndices(), [&](Value index) {
             return isa<df::MapOp>(index.getParentBlock()->getParentOp()) &&
                    (access.uses(index) || access.isIndirect());
           });
  };
  return loop.getNumResults() == 0 && getIndexRange(loop.getInductionVar()) &&
         !isScheduled(loop) &&
         llvm::any_of(AccessSummary(loop), [&](const auto &entry) {
           return llvm::any_of(entry.second, writesOneElement);
         });
}

namespace {
struct SkewLoops : tileflow::impl::SkewLoopsPassBase<SkewLoops> {
  void runOnOperation() override {
    // Outer nests go first. An inner one is the second choice.
    auto loops = getHostOps<scf::ForOp>(getOperation());
    for (scf::ForOp outer : llvm::reverse(loops)) {
      if (!isScalarLoop(outer))
        continue;
      for (scf::ForOp inner : outer.getOps<scf::ForOp>()) {
        if (!isScalarLoop(inner))
          continue;
        if (Skewer skewer(outer, inner); skewer.analyze()) {
          skewer.apply();
          break;
        }
      }
    }
  }
};
} // namespace
