//===- Gathers.cpp - Gathers, and the levels that share them --------------===//

#include "Gathers.h"

using namespace mlir;
using namespace mlir::tileflow;

int64_t tileflow::countRegisters(Type type) {
  return llvm::divideCeilSigned(tile::getElementBytes(type), 4);
}

bool tileflow::variesWith(Value value, Value index) {
  Region *region = index.getParentRegion();
  SetVector<Value> inputs(llvm::from_range, ValueRange(value));
  for (size_t next = 0; next < inputs.size(); ++next)
    if (Operation *op = inputs[next].getDefiningOp();
        op && region->isAncestor(op->getParentRegion()))
      inputs.set_union(getInputs(op));
  return inputs.contains(index);
}

bool tileflow::variesWith(const LinearExpr &expr, Value index) {
  return llvm::any_of(expr.getTerms(), [&](const LinearExpr::Term &term) {
    return variesWith(term.atom, index);
  });
}

bool tileflow::variesWith(const Access &access, Value index) {
  return llvm::any_of(access.subscripts, [&](const LinearExpr &subscript) {
    return variesWith(subscript, index);
  });
}

Value tileflow::createIsInRange(df::ReadOp read) {
  OpBuilder builder(read), atArray(read.getContext());
  atArray.setInsertionPointAfterValue(read.getArray());
  Location loc = read.getLoc();
  Value all;
  for (auto [dim, subscript] : llvm::enumerate(df::getSubscripts(read))) {
    Value size = df::createSize(atArray, loc, read.getArray(), dim);
    if (isProvablyWithin(subscript, LinearExpr(size), read))
      continue;
    Value holds =
        arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ult,
                              subscript.materialize(builder, loc), size);
    all = all ? arith::AndIOp::create(builder, loc, all, holds) : holds;
  }
  return all;
}

/// Whether an access steps along `level`, and takes from data a subscript that
/// is the same on every level but not at every point.
static bool gathersColumn(const Access &access, df::MapOp map, Value level) {
  auto picksColumn = [&](const LinearExpr &subscript) {
    return !variesWith(subscript, level) &&
           llvm::any_of(map.getIndices(), [&](Value index) {
             return variesWith(subscript.without(index), index);
           });
  };
  return access.dependsOnData() && variesWith(access, level) &&
         llvm::any_of(access.subscripts, picksColumn);
}

BlockArgument tileflow::findLevel(df::MapOp map) {
  BlockArgument best;
  int64_t most = 0;
  for (BlockArgument index : map.getIndices()) {
    int64_t gathers = 0;
    map.walk([&](df::ReadOp read) {
      gathers += gathersColumn({read, map}, map, index);
    });
    if (gathers > most)
      best = index, most = gathers;
  }
  return best;
}

int64_t tileflow::countHeldRegisters(ArrayRef<Operation *> ops, Value level) {
  int64_t registers = 0;
  for (Operation *op : ops)
    op->walk([&](df::ReadOp read) {
      if (!variesWith(read.getResult(), level))
        registers += countRegisters(read.getType());
    });
  return registers;
}
