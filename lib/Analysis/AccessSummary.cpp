//===- AccessSummary.cpp - What an op reads and writes --------------------===//

#include "TileFlow/Analysis/AccessSummary.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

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
      !isWideInteger(index.getType()))
    return std::nullopt;
  return IndexRange{LinearExpr(loop.getLowerBound()),
                    LinearExpr(loop.getUpperBound()),
                    LinearExpr(loop.getStep()) == 1};
}

bool Access::uses(Value index) const {
  return llvm::any_of(subscripts, [&](const LinearExpr &subscript) {
    return subscript.getFactor(index) != 0;
  });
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

SmallVector<Value> Access::getIndices() const {
  SmallVector<Value> indices;
  for (Operation *inner = op; inner != scope; inner = inner->getParentOp()) {
    if (auto loop = dyn_cast<scf::ForOp>(inner->getParentOp()))
      indices.push_back(loop.getInductionVar());
    else if (auto map = dyn_cast<df::MapOp>(inner->getParentOp()))
      llvm::append_range(indices, llvm::reverse(map.getIndices()));
  }
  std::reverse(indices.begin(), indices.end());
  return indices;
}

bool Access::overwritesArray() const {
  if (!isa<df::WriteOp>(op) || !isUnconditional())
    return false;

  // Every index around the write must sweep a dimension of its own.
  SmallVector<Value> indices = getIndices();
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

bool Access::isInWindow() const {
  auto moves = [&](Value bound) {
    return !LinearExpr(bound).isInvariantIn(scope);
  };
  for (const LinearExpr &subscript : subscripts)
    for (const LinearExpr::Term &term : subscript.getTerms())
      if (scf::ForOp loop = scf::getForInductionVarOwner(term.atom))
        if (moves(loop.getLowerBound()) && moves(loop.getUpperBound()))
          return true;
  return false;
}

bool Access::dependsOnData() const {
  SetVector<Value> inputs(llvm::from_range,
                          cast<df::AccessOpInterface>(op).getMapOperands());
  for (size_t next = 0; next < inputs.size(); ++next) {
    Operation *source = inputs[next].getDefiningOp();
    if (!source || !scope->isProperAncestor(source))
      continue;
    if (!isMemoryEffectFree(source))
      return true;
    inputs.insert_range(source->getOperands());
    getUsedValuesDefinedAbove(source->getRegions(), inputs);
  }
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
      addEffects(op);
    }
    return WalkResult::advance();
  });
}

void AccessSummary::addEffects(Operation *op) {
  auto effects = getEffectsRecursively(op);
  hasUnknownEffects |= !effects;
  if (effects)
    for (const MemoryEffects::EffectInstance &effect : *effects) {
      if (Value array = effect.getValue())
        wholeArrays.insert(df::getRootArray(array));
      else
        hasUnknownEffects = true;
    }
}

bool AccessSummary::mayChangeWhole(Value array) const {
  return hasUnknownEffects || wholeArrays.contains(df::getRootArray(array));
}

ArrayRef<Access> AccessSummary::of(Value array) const {
  const auto *found = arrays.find(df::getRootArray(array));
  return found == arrays.end() ? ArrayRef<Access>() : ArrayRef(found->second);
}

bool AccessSummary::writes(Value array) const {
  return mayChangeWhole(array) ||
         llvm::any_of(of(array), std::mem_fn(&Access::writes));
}

bool AccessSummary::writesAnything() const {
  return isOpaque() ||
         llvm::any_of(arrays, [&](auto &entry) { return writes(entry.first); });
}

bool AccessSummary::anyHazard(
    const AccessSummary &other,
    function_ref<bool(const Access &, const Access &)> test) const {
  auto disturbs = [](const AccessSummary &ours, const AccessSummary &theirs) {
    return ours.hasUnknownEffects ||
           llvm::any_of(ours.wholeArrays, [&](Value array) {
             return theirs.mayChangeWhole(array) || !theirs.of(array).empty();
           });
  };
  if (disturbs(*this, other) || disturbs(other, *this))
    return true;
  for (const auto &[array, accesses] : arrays)
    for (const Access &theirs : other.of(array))
      for (const Access &ours : accesses)
        if ((ours.writes() || theirs.writes()) && test(ours, theirs))
          return true;
  return false;
}

bool AccessSummary::mayChange(const Access &access) const {
  return mayChangeWhole(access.array) ||
         llvm::any_of(of(access.array), [&](const Access &ours) {
           return ours.writes() && mayOverlap(ours, access);
         });
}

bool AccessSummary::mayChange(const AccessSummary &other) const {
  return anyHazard(other, [](const Access &ours, const Access &theirs) {
    return ours.writes() && mayOverlap(ours, theirs);
  });
}

bool AccessSummary::conflictsWith(const AccessSummary &other) const {
  return anyHazard(other, mayOverlap);
}

bool tileflow::isProvablyInBounds(const Access &access, Operation *position) {
  for (auto [dim, subscript] : llvm::enumerate(access.subscripts)) {
    OpFoldResult size = df::getDeclaredSize(access.array, dim);
    if (!size || !isProvablyWithin(subscript, LinearExpr(size), position))
      return false;
  }
  return true;
}

std::optional<LinearExpr> tileflow::getUpperBound(const LinearExpr &expr,
                                                  Operation *op) {
  // The innermost atom goes first, so that its bound may cancel outer ones.
  const LinearExpr::Term *inner = nullptr;
  for (const LinearExpr::Term &term : expr.getTerms())
    if (isDefinedInside(term.atom, op) &&
        (!inner || Value(inner->atom)
                       .getParentRegion()
                       ->isProperAncestor(Value(term.atom).getParentRegion())))
      inner = &term;
  if (!inner)
    return expr;
  auto with = [&](const LinearExpr &value) {
    return getUpperBound(expr.substitute(inner->atom, value), op);
  };
  if (std::optional<IndexRange> range = getIndexRange(inner->atom))
    return with(inner->factor > 0 ? range->end - 1 : range->begin);
  Operation *limit = inner->atom.getDefiningOp();
  if (inner->factor > 0 ? isa_and_present<arith::MinSIOp>(limit)
                        : isa_and_present<arith::MaxSIOp>(limit))
    for (Value operand : limit->getOperands())
      if (std::optional<LinearExpr> bound = with(LinearExpr(operand)))
        return bound;
  return std::nullopt;
}

std::optional<LinearExpr> tileflow::getLowerBound(const LinearExpr &expr,
                                                  Operation *op) {
  if (std::optional<LinearExpr> negated = getUpperBound(expr * -1, op))
    return *negated * -1;
  return std::nullopt;
}

SmallVector<df::MapOp> tileflow::getOutermostMaps(Operation *op) {
  SmallVector<df::MapOp> maps;
  op->walk<WalkOrder::PreOrder>([&](df::MapOp map) {
    if (map == op)
      return WalkResult::advance();
    maps.push_back(map);
    return WalkResult::skip();
  });
  return maps;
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
