//===- SplitLiveRanges.cpp - One transient for each set of contents -------===//
//
// Programs reuse a temporary for unrelated values, and declare it far outside
// the loop that needs it. Both look like dependences. Here the contents that
// one statement writes, and only the statements after it in its block read, get
// a transient of their own in that block. If nothing reads them,
// canonicalisation then removes the writes.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "TileFlow/Analysis/Coverage.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SPLITLIVERANGESPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
class RangeSplitter {
public:
  explicit RangeSplitter(Value array);
  void splitWithin(Block *block);

private:
  AccessSummary::Accesses getAccesses(Operation *op) const;
  bool overwrites(Operation *op) const;
  bool isDeadAtEnd(Block *block) const;
  bool isSelfContained(ArrayRef<Operation *> ops) const;
  void rename(ArrayRef<Operation *> ops) const;

  Value array;
  /// The accesses that each op held at first.
  DenseMap<Operation *, SmallVector<df::AccessOpInterface, 2>> held;
};
} // namespace

RangeSplitter::RangeSplitter(Value array) : array(array) {
  Operation *owner = array.getParentBlock()->getParentOp();
  for (Operation *user : array.getUsers())
    if (auto access = dyn_cast<df::AccessOpInterface>(user))
      for (Operation *op = user; op != owner; op = op->getParentOp())
        held[op].push_back(access);
}

AccessSummary::Accesses RangeSplitter::getAccesses(Operation *op) const {
  AccessSummary::Accesses accesses;
  for (df::AccessOpInterface access : held.lookup(op))
    if (access.getArray() == array)
      accesses.emplace_back(access, op);
  return accesses;
}

/// Whether `op` replaces all the contents, and reads none of them.
bool RangeSplitter::overwrites(Operation *op) const {
  AccessSummary::Accesses accesses = getAccesses(op);
  return llvm::none_of(accesses, std::mem_fn(&Access::reads)) &&
         llvm::any_of(accesses, std::mem_fn(&Access::overwritesArray));
}

/// Whether nothing reads what the array holds as `block` ends.
bool RangeSplitter::isDeadAtEnd(Block *block) const {
  if (block == Value(array).getParentBlock())
    return !isa<BlockArgument>(array);
  Operation *parent = block->getParentOp();
  if (!isa<scf::IfOp>(parent))
    for (Region &region : parent->getRegions())
      if (!isSelfContained(getUsersIn(&region.front(), array)))
        return false;
  SmallVector<Operation *> later = getUsersIn(parent->getBlock(), array);
  llvm::erase_if(later,
                 [&](Operation *op) { return !parent->isBeforeInBlock(op); });
  return (!later.empty() && overwrites(later.front())) ||
         (isSelfContained(later) && isDeadAtEnd(parent->getBlock()));
}

/// Whether these ops of one block read only what they have written themselves.
bool RangeSplitter::isSelfContained(ArrayRef<Operation *> ops) const {
  AccessSummary::Accesses writes;
  for (Operation *op : ops) {
    if (overwrites(op))
      return true;
    AccessSummary::Accesses accesses = getAccesses(op);

    llvm::copy_if(accesses, std::back_inserter(writes),
                  std::mem_fn(&Access::writes));
    if (llvm::any_of(accesses, [&](const Access &read) {
          return read.reads() && !isCovered(read, writes, op->getBlock());
        }))
      return false;
  }
  return true;
}

void RangeSplitter::rename(ArrayRef<Operation *> ops) const {
  OpBuilder builder(ops.front());
  Location loc = ops.front()->getLoc();
  SmallVector<Value> sizes = df::createSizes(builder, loc, array);
  Value own = df::createTransient(builder, loc, df::getUserName(array),
                                  getElementTypeOrSelf(array), sizes);
  for (Operation *op : ops)
    for (const Access &access : getAccesses(op))
      cast<df::AccessOpInterface>(access.op).getArrayMutable().set(own);
}

void RangeSplitter::splitWithin(Block *block) {
  SmallVector<Operation *> users = getUsersIn(block, array);

  for (Operation *user : users)
    if (isa<scf::SCFDialect>(user->getDialect()))
      for (Region &region : user->getRegions())
        for (Block &inner : region)
          splitWithin(&inner);
  llvm::erase_if(users, [&](Operation *op) { return getAccesses(op).empty(); });

  bool isOwn = block == array.getParentBlock();
  for (ArrayRef<Operation *> rest = users; !rest.empty();) {
    ArrayRef<Operation *> range = rest.take_front(
        1 + rest.drop_front()
                .take_until([&](Operation *op) { return overwrites(op); })
                .size());
    rest = rest.drop_front(range.size());
    // An argument is as good as a new transient, unless its values go unread.
    bool pays =
        !isa<BlockArgument>(array) || llvm::none_of(range, [&](Operation *op) {
          return llvm::any_of(getAccesses(op), std::mem_fn(&Access::reads));
        });
    if (pays && (!rest.empty() || !isOwn) && isSelfContained(range) &&
        (!rest.empty() || isDeadAtEnd(block)))
      rename(range);
  }
}

namespace {
struct SplitLiveRanges
    : tileflow::impl::SplitLiveRangesPassBase<SplitLiveRanges> {
  using Base::Base;
  void runOnOperation() override {
    SmallVector<Value> arrays;
    if (arguments)
      llvm::append_range(arrays, getOperation().getArguments());
    llvm::append_range(arrays, getHostOps<df::TransientOp>(getOperation()));
    for (Value array : arrays)
      if (isa<MemRefType>(array.getType()) &&
          llvm::all_of(array.getUsers(),
                       llvm::IsaPred<df::AccessOpInterface, df::ShapeOp>))
        RangeSplitter(array).splitWithin(array.getParentBlock());
  }
};
} // namespace
