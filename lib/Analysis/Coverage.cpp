//===- Coverage.cpp - Which write a read sees -----------------------------===//

#include "TileFlow/Analysis/Coverage.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tileflow;

/// The proof takes time that is exponential in the writes that it combines.
static constexpr size_t kMaxWrites = 4;

namespace {
/// The one execution of a write that could store an element.
struct Solution {
  Subscripts point;
  /// It exists where each of these is at least 0.
  Subscripts conditions;
};
} // namespace

static std::optional<Solution> solve(const Access &write, const Access &read) {
  if (!isa<df::WriteOp>(write.op) || !write.isUnconditional() ||
      write.array != read.array)
    return std::nullopt;
  SmallVector<Value> indices = write.getIndices();
  Solution solution;
  // All at once, because the read may use the same indices.
  auto atPoint = [&](const LinearExpr &expr) -> std::optional<LinearExpr> {
    LinearExpr outer = expr, solved;
    for (auto [index, value] : llvm::zip(indices, solution.point)) {
      solved = solved + value * expr.getFactor(index);
      outer = outer.without(index);
    }
    if (!outer.isInvariantIn(write.scope))
      return std::nullopt;
    return outer + solved;
  };
  auto require = [&](const LinearExpr &margin) {
    if (!margin.isConstant() || margin.getConstant() < 0)
      solution.conditions.push_back(margin);
  };

  for (Value index : indices) {
    const auto *subscript =
        llvm::find_if(write.subscripts, [&](const LinearExpr &s) {
          return std::abs(s.getFactor(index)) == 1 && atPoint(s.without(index));
        });
    std::optional<IndexRange> range = getIndexRange(index);
    if (subscript == write.subscripts.end() || !range || !range->dense ||
        !atPoint(range->begin) || !atPoint(range->end))
      return std::nullopt;
    LinearExpr value = (read.subscripts[subscript - write.subscripts.begin()] -
                        *atPoint(subscript->without(index))) *
                       subscript->getFactor(index);
    require(value - *atPoint(range->begin));
    require(*atPoint(range->end) - value - 1);
    solution.point.push_back(value);
  }
  for (auto [written, wanted] : llvm::zip(write.subscripts, read.subscripts)) {
    std::optional<LinearExpr> element = atPoint(written);
    if (!element)
      return std::nullopt;
    require(*element - wanted);
    require(wanted - *element);
  }
  return solution;
}

std::optional<Subscripts> tileflow::findWriter(const Access &write,
                                               const Access &read) {
  std::optional<Solution> solution = solve(write, read);
  if (!solution ||
      !llvm::all_of(solution->conditions, [&](const LinearExpr &margin) {
        return isProvablyNonNegative(margin, read.op);
      }))
    return std::nullopt;
  return solution->point;
}

bool tileflow::isCovered(const Access &read, ArrayRef<Access> writes,
                         Block *block) {
  SmallVector<Subscripts> cases;
  for (const Access &write : llvm::reverse(writes)) {
    if (cases.size() >= kMaxWrites)
      break;
    Operation *writer = write.op;
    while (!writer->getBlock()->findAncestorOpInBlock(*read.op))
      writer = writer->getParentOp();
    if (writer->isBeforeInBlock(
            writer->getBlock()->findAncestorOpInBlock(*read.op)))
      if (std::optional<Solution> earlier = solve(write.within(writer), read))
        cases.push_back(earlier->conditions);
    // Or in an earlier iteration of a loop around both.
    for (Operation *op = writer; op;
         op = op->getBlock() == block ? nullptr : op->getParentOp()) {
      auto loop = dyn_cast<scf::ForOp>(op);
      if (!loop || !loop->isAncestor(read.op))
        continue;
      if (std::optional<Solution> earlier = solve(write.within(loop), read)) {
        earlier->conditions.push_back(LinearExpr(loop.getInductionVar()) -
                                      earlier->point.front() - 1);
        cases.push_back(earlier->conditions);
      }
    }
  }
  // A read that is out of range is an error, whatever the array holds.
  for (auto [dim, subscript] : llvm::enumerate(read.subscripts)) {
    cases.push_back({subscript * -1 - 1});
    if (OpFoldResult size = df::getDeclaredSize(read.array, dim))
      cases.push_back({subscript - LinearExpr(size)});
  }
  return isProvablyAny(cases, read.op);
}
