//===- InlineProducers.cpp - Compute a transient where it is read ---------===//
//
// A transient with a single write, whose subscripts can be solved for the
// indices of its map, is a function of its subscripts. Each read can call that
// function instead, if what it reads is still unchanged there.
//
// Producers are visited last to first, so each is cloned straight into its
// final consumer, and the pass takes linear time on a chain.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "TileFlow/Analysis/Coverage.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_INLINEPRODUCERSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// The unit of cost is one simple instruction. Current GPUs and CPUs run about
/// this many in the time that one element travels to or from memory.
static constexpr int64_t kElementCost = 40;
static constexpr int64_t kCachedLoadCost = 3;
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

namespace {
/// Reads of one element in one block, which one copy of the producer serves.
struct Use {
  SmallVector<df::ReadOp, 1> reads;
  /// The op of the producer's block that holds them.
  Operation *consumer;
  /// The producer's indices for this element.
  Subscripts point;
};

class Producer {
public:
  Producer(df::MapOp map, df::WriteOp write) : map(map), write(write) {}

  /// Finds the computation and the uses; false if it is no such transient.
  bool analyze();
  bool areInputsUnchanged();
  bool isFree();
  bool isWorthRecomputing();
  /// Does nothing if a consumer would grow too big.
  bool inlineAll(DenseMap<Operation *, CodeSize> &sizes);

private:
  Access getInlined(const Access &input, const Use &use);
  bool isRepeated(const Use &use);

  df::MapOp map;
  df::WriteOp write;
  SmallVector<Operation *> slice;
  SmallVector<Access> inputs;
  SmallVector<Use> uses;
};
} // namespace

bool Producer::analyze() {
  Value array = write.getArray();
  if (!array.getDefiningOp<df::TransientOp>())
    return false;
  for (Operation *user : array.getUsers()) {
    if (user == write)
      continue;
    auto read = dyn_cast<df::ReadOp>(user);
    Operation *consumer = map->getBlock()->findAncestorOpInBlock(*user);
    if (!read || !consumer || !map->isBeforeInBlock(consumer) ||
        !read->getParentOfType<df::MapOp>())
      return false;
    std::optional<Subscripts> point = findWriter({write, map}, {read, read});
    if (!point)
      return false;
    auto *use = llvm::find_if(uses, [&](Use &use) {
      return use.point == *point &&
             use.reads[0]->getBlock() == read->getBlock();
    });
    if (use == uses.end())
      uses.push_back({{read}, consumer, *point});
    else if (use->reads.push_back(read); read->isBeforeInBlock(use->reads[0]))
      std::swap(use->reads.front(), use->reads.back());
  }

  slice = getSlice(write.getValue(), map.getBody());
  for (Operation *op : slice) {
    AccessSummary summary(op);
    if (isa<df::TransientOp>(op) || summary.writesAnything() ||
        holds<df::MapOp>(op))
      return false;
    for (const auto &[root, accesses] : summary)
      for (const Access &access : accesses)
        inputs.push_back(access.within(map));
  }
  return true;
}

/// An input of the producer as it would be read at a use.
Access Producer::getInlined(const Access &input, const Use &use) {
  Access inlined = input.within(use.consumer);
  inlined.op = use.reads.front();
  for (LinearExpr &subscript : inlined.subscripts)
    for (auto [index, value] : llvm::zip(map.getIndices(), use.point))
      subscript = subscript.substitute(index, value);
  return inlined;
}

bool Producer::areInputsUnchanged() {
  for (const Access &input : inputs) {
    if (df::getRootArray(input.array) != input.array)
      return false;
    for (Operation *user : input.array.getUsers()) {
      if (isa<df::ReadOp, df::ShapeOp>(user) || isMemoryEffectFree(user)) {
        // A view could be written anywhere.
        if (llvm::any_of(user->getResultTypes(), llvm::IsaPred<MemRefType>))
          return false;
        continue;
      }
      Operation *writer = map->getBlock()->findAncestorOpInBlock(*user);
      if (!writer || writer->isBeforeInBlock(map))
        continue;
      for (const Use &use : uses) {
        if (use.consumer->isBeforeInBlock(writer))
          continue;
        auto access = dyn_cast<df::AccessOpInterface>(user);
        if (!access)
          return false;
        Access change(access, writer);
        if (!mayOverlap(input, change))
          continue;
        Access inlined = getInlined(input, use);
        if (writer != use.consumer ||
            llvm::any_of(inlined.subscripts, [&](const LinearExpr &subscript) {
              return !subscript.isInvariantIn(map);
            }))
          return false;
        Reach reach = getReach(change, inlined);
        if (reach.inOrder || reach.acrossPoints)
          return false;
      }
    }
  }
  return true;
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

bool Producer::isFree() { return uses.size() == 1 && !isRepeated(uses[0]); }

bool Producer::isWorthRecomputing() {
  int64_t work = 0;
  for (Operation *op : slice)
    op->walk([&](Operation *inner) { work += getCost(inner); });

  // A scalar is computed once for a whole tile, wherever it is used.
  bool isScalar = map.getRank() == 0;
  int64_t extraWork = -work, loads = 0;
  SmallVector<Access> distinct;
  llvm::SmallDenseSet<Operation *> consumers;
  for (const Use &use : uses) {
    consumers.insert(use.consumer);
    int64_t times = !isScalar && isRepeated(use) ? kRepeats : 1;
    extraWork += times * work;
    loads -= times;
    for (const Access &input : inputs) {
      Access inlined = getInlined(input, use);
      if (llvm::any_of(distinct, [&](const Access &seen) {
            return seen.array == inlined.array &&
                   seen.subscripts == inlined.subscripts;
          }))
        continue;
      distinct.push_back(inlined);
      loads += times;
    }
  }
  extraWork += (loads - int64_t(inputs.size())) * kCachedLoadCost;

  // Each kernel after the first streams the large inputs again.
  llvm::SmallDenseSet<Value> streamed;
  for (const Access &input : inputs)
    if (!isScalar && llvm::count_if(input.subscripts, [&](auto &subscript) {
                       return !subscript.isInvariantIn(map);
                     }) >= map.getRank())
      streamed.insert(input.array);
  int64_t kernels = consumers.size();
  int64_t saved = 1 + kernels - (kernels - 1) * int64_t(streamed.size());
  return extraWork <= saved * kElementCost;
}

bool Producer::inlineAll(DenseMap<Operation *, CodeSize> &sizes) {
  auto getKernel = [&](const Use &use) {
    Operation *kernel = nullptr;
    for (Operation *op = use.reads.front(); op; op = op->getParentOp())
      kernel = isa<df::MapOp>(op) ? op : kernel;
    return kernel;
  };
  CodeSize growth(slice);
  growth.accesses -= 1;
  DenseMap<Operation *, CodeSize> grown;
  for (const Use &use : uses) {
    Operation *kernel = getKernel(use);
    if (!sizes.contains(kernel))
      sizes[kernel] = CodeSize(kernel);
    CodeSize &size = grown.try_emplace(kernel, sizes[kernel]).first->second;
    size = size + growth;
    if (!size.isWithinLimits())
      return false;
  }
  for (auto [kernel, size] : grown)
    sizes[kernel] = size;

  for (const Use &use : uses) {
    OpBuilder builder(use.reads.front());
    IRMapping mapping;
    for (auto [index, value] : llvm::zip(map.getIndices(), use.point))
      mapping.map(Value(index), value.materialize(builder, map.getLoc()));
    for (Operation *op : slice)
      builder.clone(*op, mapping);
    for (df::ReadOp read : use.reads)
      read.replaceAllUsesWith(mapping.lookupOrDefault(write.getValue()));
  }
  for (const Use &use : uses)
    for (df::ReadOp read : use.reads)
      read.erase();

  // Dead reads would look like uses to the producers that are visited next.
  write.erase();
  for (Operation *op : llvm::reverse(slice))
    if (isOpTriviallyDead(op))
      op->erase();
  return true;
}

namespace {
struct InlineProducers
    : tileflow::impl::InlineProducersPassBase<InlineProducers> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<df::WriteOp> writes;
    getOperation().walk([&](df::WriteOp write) {
      if (isa<df::MapOp>(write->getParentOp()))
        writes.push_back(write);
    });

    DenseMap<Operation *, CodeSize> sizes;
    for (df::WriteOp write : llvm::reverse(writes)) {
      Producer producer(cast<df::MapOp>(write->getParentOp()), write);
      if (producer.analyze() &&
          (producer.isFree() || (recompute && producer.isWorthRecomputing())) &&
          producer.areInputsUnchanged())
        producer.inlineAll(sizes);
    }
  }
};
} // namespace
