//===- ProducerCost.cpp - Whether computing again beats memory ------------===//
//
// Inlining saves the traffic of a transient, and repeats the arithmetic and the
// loads of its producer at each use. On an unstructured grid, what all levels
// share costs registers instead: a gather of gathers holds a table's row for
// each neighbour.
//
//===----------------------------------------------------------------------===//

#include "Gathers.h"
#include "Producer.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tileflow;

/// The unit of cost is one simple instruction. Current GPUs and CPUs run about
/// this many in the time that one element travels to or from memory.
static constexpr int64_t kElementCost = 40;
static constexpr int64_t kCachedLoadCost = 3;
/// The lanes of a gather touch several lines of the cache.
static constexpr int64_t kGatherCost = 12;
/// The number of iterations assumed of a loop that repeats a computation.
static constexpr int64_t kRepeats = 8;

static int64_t getCost(Operation *op) {
  if (isa<LoopLikeOpInterface>(op))
    return 1000;
  if (isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp,
          arith::RemUIOp, arith::FloorDivSIOp, math::SqrtOp>(op))
    return 8;
  if (isa<math::AbsFOp, math::AbsIOp, math::CopySignOp, math::FloorOp>(op))
    return 1;
  if (isa<math::MathDialect>(op->getDialect()) || isa<arith::RemFOp>(op))
    return 20;
  if (isa<complex::ComplexDialect>(op->getDialect()))
    return isa<complex::ReOp, complex::ImOp, complex::CreateOp>(op) ? 0 : 4;
  return isa<arith::ArithDialect>(op->getDialect());
}

/// Whether the consumer reads an element more than once.
bool Producer::isRepeated(const Use &use) {
  unsigned loops = 0;
  for (Operation *op = use.reads.front(); op != use.consumer;) {
    op = op->getParentOp();
    auto inner = dyn_cast<df::MapOp>(op);
    loops += inner ? inner.getRank() : isa<LoopLikeOpInterface>(op);
  }
  return loops > llvm::count_if(use.point, [&](const LinearExpr &index) {
           return !index.isInvariantIn(use.consumer);
         });
}

/// A scalar is computed once for a whole tile, wherever it is used.
int64_t Producer::countRepeats(const Use &use) {
  return !indices.empty() && isRepeated(use) ? kRepeats : 1;
}

bool Producer::isFree() {
  if (isNested() || uses.size() != 1 || isRepeated(uses[0]))
    return false;
  // A gather may take each element many times, unless it picks only a few.
  Access read = uses[0].getAccess();
  return !read.dependsOnData() || read.getIndices().size() < indices.size();
}

/// Whether two uses agree in all the indices on which an input depends.
bool Producer::isAtSamePoint(const Access &input, const Use &first,
                             const Use &second) {
  return llvm::all_of(llvm::seq(indices.size()), [&](size_t position) {
    return first.point[position] == second.point[position] ||
           !variesWith(input, indices[position]);
  });
}

/// The level that a consumer has, or would take over from the producer.
Value Producer::findLevelAt(const Use &use, Value ownLevel) {
  auto kernel = dyn_cast<df::MapOp>(use.consumer);
  if (!kernel)
    return nullptr;
  for (auto [index, value] : llvm::zip(indices, use.point))
    for (Value candidate : kernel.getIndices())
      if (index == ownLevel && value.getFactor(candidate))
        return candidate;
  return findLevel(kernel);
}

/// Whether an input, as read at a use, is the same on each of its levels.
bool Producer::isHeld(const Access &input, const Use &use, Value level) {
  return level && llvm::all_of(llvm::seq(indices.size()), [&](size_t position) {
           return !variesWith(use.point[position], level) ||
                  !variesWith(input, indices[position]);
         });
}

/// What the loads of all uses would cost beyond today's. There is no answer if
/// a consumer would hold too much in registers.
std::optional<int64_t> Producer::getExtraLoadCost() {
  auto getLoadCost = [](bool gathers) {
    return gathers ? kGatherCost : kCachedLoadCost;
  };
  int64_t cost = 0;
  Value ownLevel = findLevel(map);
  for (const Access &input : inputs)
    if (!ownLevel || variesWith(input, ownLevel))
      cost -= getLoadCost(input.dependsOnData());

  DenseMap<Operation *, int64_t> registers;
  SmallVector<std::tuple<Access, const Access *, const Use *>> distinct;
  for (const Use &use : uses) {
    bool gathers = use.getAccess().dependsOnData();
    Value level = findLevelAt(use, ownLevel);
    if (level && !registers.contains(use.consumer))
      registers[use.consumer] = countHeldRegisters(use.consumer, level);

    int64_t times = countRepeats(use);
    cost -= times * getLoadCost(gathers);
    for (const Access &input : inputs) {
      Access inlined = getInlined(input, use);
      if (llvm::any_of(distinct, [&](const auto &seen) {
            const auto &[element, source, user] = seen;
            return element.array == inlined.array &&
                   element.subscripts == inlined.subscripts &&
                   (!source->isIndirect() || isAtSamePoint(input, *user, use));
          }))
        continue;
      distinct.emplace_back(inlined, &input, &use);
      if (!isHeld(input, use, level))
        cost += times * getLoadCost(gathers || input.dependsOnData());
      else if ((registers[use.consumer] += countRegisters(
                    getElementTypeOrSelf(input.array))) > kMaxHeldRegisters)
        return std::nullopt;
    }
  }
  return cost;
}

bool Producer::isWorthRecomputing() {
  std::optional<int64_t> loadCost = getExtraLoadCost();
  if (!loadCost)
    return false;
  int64_t work = 0;
  Value level = findLevel(map);
  for (Operation *op : slice)
    op->walk([&](Operation *inner) {
      if (!level || llvm::any_of(inner->getOperands(), [&](Value operand) {
            return variesWith(operand, level);
          }))
        work += getCost(inner);
    });

  bool isScalar = indices.empty();
  int64_t extraWork = *loadCost - work;
  llvm::SmallDenseSet<Operation *> consumers;
  for (const Use &use : uses) {
    consumers.insert(use.consumer);
    extraWork += countRepeats(use) * work;
  }

  // Each kernel after the first streams the large inputs again. Around a nested
  // write, the first is the row kernel, which stays.
  llvm::SmallDenseSet<Value> streamed;
  for (const Access &input : inputs)
    if (!isScalar && llvm::count_if(input.subscripts, [&](auto &subscript) {
                       return !subscript.isInvariantIn(map);
                     }) >= int64_t(indices.size()))
      streamed.insert(input.array);
  int64_t kernels = consumers.size();
  int64_t saved =
      1 + kernels - (kernels - !isNested()) * int64_t(streamed.size());
  // Only a close call is worth tuning.
  bool isClose = (extraWork <= 0) != (extraWork <= 4 * saved * kElementCost);
  int64_t weight = isClose ? choose(map, Choice::Recompute, 1) : 1;
  return extraWork <= weight * saved * kElementCost;
}
