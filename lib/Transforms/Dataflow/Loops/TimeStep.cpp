//===- TimeStep.cpp - A loop body as patches of fields --------------------===//

#include "TimeStep.h"

#include "TileFlow/Analysis/Coverage.h"
#include "TileFlow/Dialect/Dataflow/Exchanges.h"

using namespace mlir;
using namespace mlir::tileflow;

/// Every point will run every patch under a mask. This many ops beyond those of
/// the largest still take less time than a pass over a temporary did.
static constexpr int64_t kMaxMaskedOps = 160;
/// What it takes to test one subscript against a box.
static constexpr int64_t kMaskOps = 4;

SmallVector<df::ReadOp> Patch::getReads() const {
  SmallVector<df::ReadOp> reads;
  for (Operation *op : getSlice(getValue(), write->getBlock()))
    op->walk([&](df::ReadOp read) { reads.push_back(read); });
  return reads;
}

Subscripts Patch::findPoint(ArrayRef<LinearExpr> element) const {
  Subscripts subscripts = df::getSubscripts(write), point;
  for (auto [index, dim] : llvm::zip(getMap().getIndices(), dims))
    point.push_back(element[dim] - subscripts[dim].without(index));
  return point;
}

Subscripts Patch::getMargins(ArrayRef<LinearExpr> element) const {
  Subscripts margins;
  for (auto [index, extent] :
       llvm::zip(findPoint(element), getMap().getExtents()))
    margins.append({index, LinearExpr(extent) - 1 - index});
  for (auto [dim, fixed] : llvm::enumerate(df::getSubscripts(write)))
    if (!llvm::is_contained(dims, dim))
      margins.append({element[dim] - fixed, fixed - element[dim]});
  return margins;
}

namespace {
class StepMatcher {
public:
  explicit StepMatcher(scf::ForOp loop) : step{loop}, loop(loop) {}

  bool findPatches();
  bool isWorthwhile(MutableArrayRef<Patch> patches);

  TimeStep step;

private:
  bool isFixed(ArrayRef<LinearExpr> expressions) const {
    return llvm::all_of(expressions, [&](const LinearExpr &expr) {
      return expr.isInvariantIn(loop);
    });
  }
  bool precedes(const Patch &patch, df::ReadOp read) const {
    return order.at(patch.write) < order.at(read);
  }
  bool addPatch(df::WriteOp write);
  bool canBeInlined(const Patch &temporary, df::ReadOp read) const;
  bool canBeSource(const Patch &patch, df::ReadOp read) const;
  std::optional<int64_t> classifyReads(Patch &patch);

  scf::ForOp loop;
  /// The place of each op in the order of the body.
  DenseMap<Operation *, size_t> order;
};
} // namespace

bool StepMatcher::addPatch(df::WriteOp write) {
  Patch patch{write};
  Subscripts offsets = df::getSubscripts(write);
  for (Value index : patch.getMap().getIndices()) {
    LinearExpr *offset = llvm::find_if(offsets, [&](const LinearExpr &expr) {
      return expr.getFactor(index) == 1;
    });
    if (offset == offsets.end())
      return false;
    *offset = offset->without(index);
    if (!isFixed(*offset))
      return false;
    patch.dims.push_back(offset - offsets.begin());
  }
  if (!isFixed(offsets) ||
      !isFixed(df::toSubscripts(patch.getMap().getExtents())))
    return false;
  Value array = write.getArray();
  if (isDefinedInside(array, loop))
    return step.temporaries.try_emplace(array, patch).second;
  // The field moves to the end.
  SmallVector<Patch> patches = step.fields.lookup(array);
  patches.push_back(patch);
  step.fields.erase(array);
  step.fields[array] = patches;
  return true;
}

bool StepMatcher::findPatches() {
  WalkResult result = loop.getBody()->walk([&](Operation *op) {
    order.try_emplace(op, order.size());
    bool isUnderstood = op->getParentOp() != loop || isMemoryEffectFree(op);
    if (isa<df::MapOp, df::TransientOp>(op))
      isUnderstood = op->getParentOp() == loop &&
                     (isa<df::TransientOp>(op) || op->getNumResults() == 0);
    if (auto read = dyn_cast<df::ReadOp>(op); read && !isUnderstood)
      isUnderstood = !isDefinedInside(read.getArray(), loop) &&
                     !AccessSummary(loop).writes(read.getArray());
    if (auto access = dyn_cast<df::AccessOpInterface>(op))
      isUnderstood &= df::getRootArray(access.getArray()) == access.getArray();
    if (auto write = dyn_cast<df::WriteOp>(op))
      isUnderstood =
          isUnderstood && isa<df::MapOp>(op->getParentOp()) && addPatch(write);
    return isUnderstood ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted() && !step.fields.empty() &&
         llvm::range_size(loop.getOps<df::TransientOp>()) ==
             step.temporaries.size();
}

bool StepMatcher::canBeInlined(const Patch &temporary, df::ReadOp read) const {
  Access whole(temporary.write, temporary.getMap()), own(read, loop);
  // The sizes are checked ahead for a read whose reach is known by then.
  bool isWithin =
      whole.overwritesArray() && own.isUnconditional() && !own.isIndirect() &&
      llvm::all_of(own.subscripts, [&](const LinearExpr &subscript) {
        return getLowerBound(subscript, loop) && getUpperBound(subscript, loop);
      });
  return precedes(temporary, read) && !temporary.getMap()->isAncestor(read) &&
         (isWithin || findWriter(whole, {read, read})) &&
         (temporary.getValue().getDefiningOp<df::ReadOp>() ||
          temporary.getArray().hasNUses(2));
}

bool StepMatcher::canBeSource(const Patch &patch, df::ReadOp read) const {
  Subscripts offsets = df::getSubscripts(read);
  for (LinearExpr &offset : offsets)
    offset = offset.withoutAll(patch.getMap().getIndices());
  return read.getArray() == patch.getArray() && !patch.source &&
         read->getBlock() == patch.write->getBlock() && isFixed(offsets) &&
         llvm::all_of(step.fields.at(patch.getArray()),
                      [&](const Patch &other) {
                        return precedes(other, read) ||
                               order.at(other.write) >= order.at(patch.write);
                      });
}

/// Gives the number of ops that the patch takes with its temporaries.
std::optional<int64_t> StepMatcher::classifyReads(Patch &patch) {
  int64_t ops =
      CodeSize(getSlice(patch.getValue(), patch.write->getBlock())).ops;
  for (df::ReadOp read : patch.getReads()) {
    if (auto *found = step.temporaries.find(read.getArray());
        found != step.temporaries.end()) {
      std::optional<int64_t> more = canBeInlined(found->second, read)
                                        ? classifyReads(found->second)
                                        : std::nullopt;
      if (!more)
        return std::nullopt;
      ops += *more;
      continue;
    }
    SmallVector<Patch> patches = step.fields.lookup(read.getArray());
    if (patches.empty() || !precedes(patches.front(), read))
      continue;
    if (precedes(patches.back(), read))
      step.lateReads.insert(read);
    else if (canBeSource(patch, read))
      patch.source = read;
    else
      return std::nullopt;
  }
  return ops;
}

/// Whether a patch leaves no more of its array than a rim.
static bool coversMost(const Patch &patch) {
  return patch.dims.size() == df::getSubscripts(patch.write).size() &&
         llvm::all_of(
             llvm::zip(patch.dims, patch.getMap().getExtents()),
             [&](auto pair) {
               auto [dim, extent] = pair;
               OpFoldResult size = df::getDeclaredSize(patch.getArray(), dim);
               if (!size)
                 return false;
               LinearExpr rim = LinearExpr(size) - LinearExpr(extent);
               return rim.isConstant() &&
                      (!LinearExpr(size).isConstant() ||
                       4 * rim.getConstant() <= LinearExpr(size).getConstant());
             });
}

bool StepMatcher::isWorthwhile(MutableArrayRef<Patch> patches) {
  int64_t all = 0, largest = 0;
  for (Patch &patch : patches) {
    std::optional<int64_t> ops = classifyReads(patch);
    if (!ops)
      return false;
    *ops += kMaskOps * df::getSubscripts(patch.write).size();
    all += *ops;
    largest = std::max(largest, *ops);
  }
  return llvm::any_of(patches, coversMost) && all - largest <= kMaxMaskedOps;
}

/// Whether `op` runs between the start of an exchange and its wait.
static bool isDuringExchange(Operation *op) {
  for (; !isa<func::FuncOp>(op); op = op->getParentOp())
    for (auto start : op->getBlock()->getOps<df::ExchangeStartOp>())
      if (start->isBeforeInBlock(op) && op->isBeforeInBlock(start.getWait()))
        return true;
  return false;
}

std::optional<TimeStep> TimeStep::match(scf::ForOp loop) {
  std::optional<IndexRange> range = getIndexRange(loop.getInductionVar());
  if (!range || !range->dense || loop.getNumResults() || isScheduled(loop) ||
      AccessSummary(loop).isOpaque() || holds<df::AssertOp, df::UpdateOp>(loop))
    return std::nullopt;
  // A step rewrites the rim of its fields, where a halo may be arriving.
  if (isDuringExchange(loop))
    return std::nullopt;
  StepMatcher matcher(loop);
  if (!matcher.findPatches() || matcher.step.temporaries.empty())
    return std::nullopt;
  for (SmallVector<Patch> &patches : matcher.step.fields.values())
    if (!matcher.isWorthwhile(patches))
      return std::nullopt;
  return std::move(matcher.step);
}
