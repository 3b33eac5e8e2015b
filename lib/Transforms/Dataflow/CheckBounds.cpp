//===- CheckBounds.cpp - Check subscripts not proved in range -------------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_CHECKBOUNDSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
/// `margin >= 0` must hold at `position`, unless one of `counts` is below 1.
struct Check {
  /// Moves the check out of the loop or map around it, by taking the indices at
  /// their worst. Fails if it would no longer be exact.
  bool hoist();

  bool implies(const Check &other) const {
    LinearExpr slack = other.margin - margin;
    return array == other.array && counts == other.counts &&
           position->getBlock() == other.position->getBlock() &&
           slack.isConstant() && slack.getConstant() >= 0;
  }

  LinearExpr margin;
  Operation *position;
  Value array;
  Location loc;
  SmallVector<LinearExpr> counts = {};
};
} // namespace

bool Check::hoist() {
  Operation *loop = position->getParentOp();
  if (!isa<df::MapOp, scf::ForOp>(loop))
    return false;
  Check outer = *this;
  for (Value index : position->getBlock()->getArguments().take_front(
           isa<scf::ForOp>(loop) ? 1
                                 : position->getBlock()->getNumArguments())) {
    std::optional<IndexRange> range = getIndexRange(index);
    int64_t factor = margin.getFactor(index);
    if (!range || (factor < 0 && !range->dense))
      return false;
    outer.margin = outer.margin.substitute(index, factor > 0 ? range->begin
                                                             : range->end - 1);
    outer.counts.push_back(range->end - range->begin);
  }
  auto isInvariant = [&](const LinearExpr &e) { return e.isInvariantIn(loop); };
  if (!isInvariant(outer.margin) || !llvm::all_of(outer.counts, isInvariant))
    return false;
  outer.position = loop;
  *this = outer;
  return true;
}

static Value createHolds(OpBuilder &builder, const Check &check) {
  Location loc = check.loc;
  auto isAtLeastZero = [&](const LinearExpr &expr) -> Value {
    return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::sge,
                                 expr.materialize(builder, loc),
                                 LinearExpr(0).materialize(builder, loc));
  };
  Value holds = isAtLeastZero(check.margin);
  for (const LinearExpr &count : check.counts)
    holds =
        arith::OrIOp::create(builder, loc, holds, isAtLeastZero(count * -1));
  return holds;
}

static void createAssert(OpBuilder &builder, Location loc, Value holds,
                         Value array) {
  df::AssertOp::create(builder, loc, holds,
                       "an index is out of range for '" +
                           df::getUserName(array) + "'");
}

/// Checks on the host, ahead of all the work that its operands allow.
static void checkOnHost(const Check &check) {
  Block *block = check.position->getBlock();
  Operation *last = nullptr;
  for (const LinearExpr &expr :
       llvm::concat<const LinearExpr>(ArrayRef(check.margin), check.counts))
    for (const LinearExpr::Term &term : expr.getTerms())
      if (Operation *op = term.atom.getDefiningOp())
        if (op->getBlock() == block && (!last || last->isBeforeInBlock(op)))
          last = op;
  OpBuilder builder(last ? last->getNextNode() : &block->front());
  createAssert(builder, check.loc, createHolds(builder, check), check.array);
}

/// Ends the `while` loops of a kernel around a failed check. A skipped read
/// gives 0, on which they might never end.
static void stopLoopsUnless(Value holds, Operation *access) {
  Location loc = access->getLoc();
  for (auto loop = access->getParentOfType<scf::WhileOp>();
       loop && loop->getParentOfType<df::MapOp>();
       loop = loop->getParentOfType<scf::WhileOp>()) {
    OpBuilder builder(loop);
    Value allHeld =
        df::createTransient(builder, loc, "in_range", holds.getType());
    df::createWrite(
        builder, loc,
        arith::ConstantOp::create(builder, loc, builder.getBoolAttr(true)),
        allHeld);
    builder.setInsertionPoint(access);
    df::createUpdate(builder, loc, Combiner::andi, holds, allHeld);
    scf::ConditionOp test = loop.getConditionOp();
    builder.setInsertionPoint(test);
    test.getConditionMutable().set(
        arith::AndIOp::create(builder, loc, test.getCondition(),
                              df::createRead(builder, loc, allHeld)));
  }
}

static void checkAccess(df::AccessOpInterface access,
                        SmallVectorImpl<Check> &hostChecks) {
  Location loc = access.getLoc();
  Value array = access.getArray(), holds;
  OpBuilder builder(access);
  for (auto [dim, index] : llvm::enumerate(df::getSubscripts(access))) {
    OpFoldResult size = df::getDeclaredSize(array, dim);
    if (!size) {
      OpBuilder atArray(access.getContext());
      atArray.setInsertionPointAfterValue(array);
      size = df::createSize(atArray, loc, array, dim);
    }
    for (const LinearExpr &margin : {index, LinearExpr(size) - index - 1}) {
      if (isProvablyNonNegative(margin, access))
        continue;
      Check exact{margin, access, array, loc}, check = exact;
      while (check.hoist())
        continue;
      if (check.position->getParentOfType<df::MapOp>()) {
        Value own = createHolds(builder, exact);
        holds = holds ? arith::AndIOp::create(builder, loc, holds, own) : own;
      } else if (llvm::none_of(hostChecks, [&](const Check &earlier) {
                   return earlier.implies(check);
                 })) {
        hostChecks.push_back(check);
      }
    }
  }
  if (holds) {
    createAssert(builder, loc, holds, array);
    stopLoopsUnless(holds, access);
    guardAccess(access, holds);
  }
}

namespace {
struct CheckBounds : tileflow::impl::CheckBoundsPassBase<CheckBounds> {
  void runOnOperation() override {
    SmallVector<df::AccessOpInterface> accesses;
    getOperation().walk(
        [&](df::AccessOpInterface access) { accesses.push_back(access); });
    SmallVector<Check> hostChecks;
    for (df::AccessOpInterface access : accesses)
      checkAccess(access, hostChecks);
    llvm::for_each(llvm::reverse(hostChecks), checkOnHost);
  }
};
} // namespace
