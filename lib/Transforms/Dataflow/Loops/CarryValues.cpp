//===- CarryValues.cpp - Recurrences in registers -------------------------===//
//
// In a loop that one thread runs, an element that every iteration works on
// lives in a private scalar, and so does one that an iteration reads after the
// one before had its value. df-promote-scalars then turns these into carried
// values.
//
//===----------------------------------------------------------------------===//

#include "../Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_CARRYVALUESPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Whether no other point of the maps around a loop touches an element, even if
/// this point touches it where the conditions of its accesses fail.
static bool isOwned(Access element, scf::ForOp loop) {
  element.op = loop;
  for (auto map = loop->getParentOfType<df::MapOp>();
       map && !isDefinedInside(element.array, map);
       map = map->getParentOfType<df::MapOp>()) {
    AccessSummary summary(map);
    for (const Access &other : summary.of(element.array))
      if (mayCross(element.within(map), other, map.getRank()))
        return false;
  }
  return true;
}

static Value createSlot(OpBuilder &builder, const Access &access) {
  return df::createTransient(builder, access.op->getLoc(),
                             df::getUserName(access.array),
                             getElementTypeOrSelf(access.array));
}

/// Keeps the element of `write` in a scalar, if it is the same throughout.
static bool keepElement(scf::ForOp loop, const Access &write,
                        ArrayRef<Access> accesses) {
  auto isSame = [&](const Access &other) {
    return other.array == write.array && other.subscripts == write.subscripts;
  };
  if (!isa<df::WriteOp>(write.op) || write.subscripts.empty() ||
      !llvm::all_of(write.subscripts,
                    [&](const LinearExpr &s) { return s.isInvariantIn(loop); }))
    return false;
  Access always = write;
  always.op = loop;
  for (const Access &other : accesses)
    if (isSame(other) ? other.op->getParentOfType<df::MapOp>() !=
                            loop->getParentOfType<df::MapOp>()
                      : mayOverlap(always, other))
      return false;
  if (!isProvablyInBounds(write, loop) || !isOwned(write, loop))
    return false;

  OpBuilder builder(loop);
  Location loc = write.op->getLoc();
  Value slot = createSlot(builder, write);
  df::createWrite(builder, loc,
                  df::createRead(builder, loc, write.array, write.subscripts),
                  slot);
  builder.setInsertionPointAfter(loop);
  df::createWrite(builder, loc, df::createRead(builder, loc, slot), write.array,
                  write.subscripts);
  for (const Access &access : accesses)
    if (isSame(access))
      df::setElement(builder, cast<df::AccessOpInterface>(access.op), slot, {});
  return true;
}

/// The subscripts of an access with another value for the index of its loop.
static Subscripts atIndex(const Access &access, const LinearExpr &value) {
  Value index = cast<scf::ForOp>(access.scope).getInductionVar();
  return llvm::map_to_vector<3>(access.subscripts, [&](const LinearExpr &s) {
    return s.substitute(index, value);
  });
}

/// Whether `read` reads, one iteration later, the value that `source` has.
static bool follows(scf::ForOp loop, const Access &read, const Access &source) {
  Block *body = loop.getBody();
  LinearExpr next =
      LinearExpr(loop.getInductionVar()) + LinearExpr(loop.getStep());
  if (!isa<df::ReadOp>(read.op) || isa<df::UpdateOp>(source.op) ||
      read.op->getBlock() != body || source.op->getBlock() != body ||
      read.array != source.array || read.isIndirect() ||
      read.subscripts == source.subscripts ||
      atIndex(read, next) != source.subscripts)
    return false;
  return llvm::none_of(*body, [&](Operation &op) {
    AccessSummary summary(&op);
    return (source.op->isBeforeInBlock(&op) &&
            summary.mayChange(source.within(source.op))) ||
           (op.isBeforeInBlock(read.op) &&
            summary.mayChange(read.within(read.op)));
  });
}

static void rotateElements(scf::ForOp loop) {
  SmallVector<std::pair<Access, Operation *>> pairs;
  for (const auto &[array, accesses] : AccessSummary(loop))
    for (const Access &read : accesses)
      for (const Access &source : accesses)
        if (follows(loop, read, source)) {
          pairs.emplace_back(read, source.op);
          break;
        }
  for (auto &[read, source] : pairs) {
    OpBuilder builder(loop);
    Location loc = read.op->getLoc();
    Value slot = createSlot(builder, read);
    Value runs = createIsNonEmpty(builder, loop);
    Value first =
        df::createRead(builder, loc, read.array,
                       atIndex(read, LinearExpr(loop.getLowerBound())));
    df::createWrite(builder, loc, first, slot);
    guardAccess(first.getDefiningOp(), runs);
    df::setElement(builder, cast<df::AccessOpInterface>(read.op), slot, {});
    builder.setInsertionPoint(loop.getBody()->getTerminator());
    df::createWrite(builder, loc,
                    isa<df::ReadOp>(source) ? source->getResult(0)
                                            : source->getOperand(0),
                    slot);
  }
}

namespace {
struct CarryValues : tileflow::impl::CarryValuesPassBase<CarryValues> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if ((!loop->getParentOfType<df::MapOp>() && holds<df::MapOp>(loop)) ||
          !getIndexRange(loop.getInductionVar()))
        return;
      auto keepOne = [&] {
        return llvm::any_of(AccessSummary(loop), [&](const auto &entry) {
          return llvm::any_of(entry.second, [&](const Access &access) {
            return keepElement(loop, access, entry.second);
          });
        });
      };
      while (keepOne())
        continue;
      rotateElements(loop);
    });
  }
};
} // namespace
