//===- ResidentChecks.cpp - Checks without the host -----------------------===//

#include "ResidentChecks.h"

using namespace mlir;
using namespace mlir::tileflow;

/// Expressions, known before a loop, of which any one being at least 0 shows
/// that `condition` holds throughout it.
static Subscripts getWitnesses(Value condition, Operation *loop) {
  if (auto either = condition.getDefiningOp<arith::OrIOp>()) {
    // The right side only says that there is nothing to check.
    Subscripts witnesses = getWitnesses(either.getLhs(), loop);
    if (!witnesses.empty())
      witnesses.append(getWitnesses(either.getRhs(), loop));
    return witnesses;
  }
  if (std::optional<LinearExpr> margin = getMargin(condition))
    if (std::optional<LinearExpr> least = getLowerBound(*margin, loop))
      return {*least};
  return {};
}

/// Skips the rest of a check's block if it fails, and lets a kernel report
/// that.
static void skipRestUnless(df::AssertOp check) {
  OpBuilder builder(check);
  Location loc = check.getLoc();
  Block *block = check->getBlock();
  Operation *end = block->getTerminator();
  auto branch = scf::IfOp::create(builder, loc, end->getOperandTypes(),
                                  check.getCondition(), /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  branch.thenBlock()->getOperations().splice(
      branch.thenBlock()->end(), block->getOperations(),
      std::next(check->getIterator()), end->getIterator());
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, loc, end->getOperands());
  end->setOperands(branch.getResults());

  builder.setInsertionPointToEnd(branch.elseBlock());
  check->moveBefore(df::MapOp::create(builder, loc, ValueRange()).getYield());
  scf::YieldOp::create(
      builder, loc,
      llvm::map_to_vector(branch.getResultTypes(), [&](Type type) {
        return createZero(builder, loc, type);
      }));
}

Value tileflow::removeChecks(OpBuilder &builder, Operation *loop) {
  Location loc = loop->getLoc();
  Value all =
      arith::ConstantOp::create(builder, loc, builder.getBoolAttr(true));
  for (df::AssertOp check : getHostOps<df::AssertOp>(loop)) {
    Value any = isDefinedInside(check.getCondition(), loop)
                    ? nullptr
                    : check.getCondition();
    for (const LinearExpr &witness :
         any ? Subscripts() : getWitnesses(check.getCondition(), loop)) {
      Value holds =
          arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::sge,
                                witness.materialize(builder, loc),
                                LinearExpr().materialize(builder, loc));
      any = any ? arith::OrIOp::create(builder, loc, any, holds) : holds;
    }
    if (!any) {
      skipRestUnless(check);
      continue;
    }
    all = builder.createOrFold<arith::AndIOp>(loc, any, all);
    check.erase();
  }
  return all;
}
