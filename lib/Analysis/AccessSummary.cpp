//===- AccessSummary.cpp - What an op reads and writes --------------------===//

#include "TileFlow/Analysis/AccessSummary.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tileflow;

std::optional<IndexRange> tileflow::getIndexRange(Value index) {
  auto argument = dyn_cast<BlockArgument>(index);
  if (!argument)
    return std::nullopt;
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto map = dyn_cast<df::MapOp>(owner))
    return IndexRange{0, LinearExpr(map.getExtents()[argument.getArgNumber()]),
                      true};
  auto loop = dyn_cast<scf::ForOp>(owner);
  if (!loop || index != loop.getInductionVar() || loop.getUnsignedCmp() ||
      !(index.getType().isIndex() || index.getType().isInteger(64)))
    return std::nullopt;
  return IndexRange{LinearExpr(loop.getLowerBound()),
                    LinearExpr(loop.getUpperBound()),
                    LinearExpr(loop.getStep()) == 1};
}

Access Access::within(Operation *ancestor) const {
  Access other = *this;
  other.scope = ancestor;
  return other;
}

bool Access::isUnconditional() const {
  for (Operation *inner = op; inner != scope; inner = inner->getParentOp())
    if (!isa<df::MapOp, scf::ForOp, df::ScopeOp>(inner->getParentOp()))
      return false;
  return true;
}

bool Access::overwritesArray() const {
  if (!isa<df::WriteOp>(op) || !isUnconditional())
    return false;
  // Every index around the write must sweep a dimension of its own.
  SmallVector<Value> indices;
  for (Operation *inner = op; inner != scope; inner = inner->getParentOp()) {
    if (auto loop = dyn_cast<scf::ForOp>(inner->getParentOp()))
      indices.push_back(loop.getInductionVar());
    else
      llvm::append_range(indices, inner->getBlock()->getArguments());
  }
  for (auto [dim, subscript] : llvm::enumerate(subscripts)) {
    OpFoldResult size = df::getDeclaredSize(array, dim);
    if (!size)
      return false;
    if (subscript == 0 && LinearExpr(size) == 1)
      continue;
    auto *index = llvm::find_if(indices, [&, &s = subscript](Value candidate) {
      return s == LinearExpr(candidate);
    });
    if (index == indices.end())
      return false;
    std::optional<IndexRange> range = getIndexRange(*index);
    if (!range || !range->dense || range->begin != 0 ||
        range->end != LinearExpr(size))
      return false;
    indices.erase(index);
  }
  return indices.empty();
}

bool Access::isIndirect() const {
  for (const LinearExpr &subscript : subscripts)
    for (const LinearExpr::Term &term : subscript.getTerms())
      if (isDefinedInside(term.atom, scope) && !getIndexRange(term.atom))
        return true;
  return false;
}

AccessSummary::AccessSummary(Operation *scope) {
  scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<df::TaskletOp>(op))
      return WalkResult::skip();
    if (auto access = dyn_cast<df::AccessOpInterface>(op)) {
      Value root = df::getRootArray(access.getArray());
      if (isa<BlockArgument>(root) || !isDefinedInside(root, scope))
        arrays[root].emplace_back(access, scope);
    } else if (!op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
               !isa<df::TransientOp, df::AssertOp, df::ShapeOp, func::FuncOp>(
                   op)) {
      opaque |= !isMemoryEffectFree(op);
    }
    return WalkResult::advance();
  });
}

ArrayRef<Access> AccessSummary::of(Value array) const {
  const auto *found = arrays.find(df::getRootArray(array));
  return found == arrays.end() ? ArrayRef<Access>() : ArrayRef(found->second);
}

bool AccessSummary::writes(Value array) const {
  return opaque || llvm::any_of(of(array), std::mem_fn(&Access::writes));
}

bool AccessSummary::writesAnything() const {
  return opaque ||
         llvm::any_of(arrays, [&](auto &entry) { return writes(entry.first); });
}

bool AccessSummary::anyHazard(
    const AccessSummary &other,
    function_ref<bool(const Access &, const Access &)> test) const {
  if (opaque || other.opaque)
    return true;
  for (const auto &[array, accesses] : arrays)
    for (const Access &theirs : other.of(array))
      for (const Access &ours : accesses)
        if ((ours.writes() || theirs.writes()) && test(ours, theirs))
          return true;
  return false;
}

bool AccessSummary::conflictsWith(const AccessSummary &other) const {
  return anyHazard(other, mayOverlap);
}

Reach tileflow::getReach(const Access &write, const Access &read) {
  Reach reach;
  Operation *writer = write.op;
  while (!writer->getParentOp()->isAncestor(read.op))
    writer = writer->getParentOp();
  Operation *reader = writer->getBlock()->findAncestorOpInBlock(*read.op);
  if (reader && writer->isBeforeInBlock(reader))
    reach.inOrder = mayOverlap(write.within(writer), read.within(reader));

  for (Operation *common = writer; common != write.scope;) {
    common = common->getParentOp();
    Access from = write.within(common), to = read.within(common);
    if (auto map = dyn_cast<df::MapOp>(common))
      reach.acrossPoints |= mayCross(from, to, map.getRank());
    else if (isa<LoopLikeOpInterface>(common))
      reach.inOrder |= mayOverlap(from, to);
  }
  return reach;
}
