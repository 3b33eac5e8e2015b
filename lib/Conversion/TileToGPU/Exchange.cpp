//===- Exchange.cpp - Reductions and transpositions across threads --------===//
//
// The layout dictates the code. A reduction combines its register bits in
// place, its lane bits by shuffles, and its warp bits through shared memory.
// Each use of shared memory is a store, a barrier and a load.
//
//===----------------------------------------------------------------------===//

#include "Distributor.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

#include <map>

using namespace mlir;
using namespace mlir::tileflow;

/// Whether every thread passes a barrier between the start of the builder's
/// block and where it stands.
static bool followsBarrier(OpBuilder &builder) {
  return llvm::any_of(llvm::make_range(builder.getBlock()->begin(),
                                       builder.getInsertionPoint()),
                      llvm::IsaPred<gpu::BarrierOp>);
}

static bool isInLoop(OpBuilder &builder) {
  return builder.getBlock()
      ->getParent()
      ->getParentOfType<LoopLikeOpInterface>();
}

/// Gives a buffer that is free to be written. A small one is new, which spares
/// a barrier. Otherwise it is the block's buffer for the element type.
Value Distributor::reserveShared(Operation *user, Type element, int64_t size) {
  int64_t bytes = size * tile::getElementBytes(element);
  bool isOwn = bytes <= ownBytesLeft;
  ownBytesLeft -= isOwn ? llvm::alignTo(bytes, tile::kVectorBytes) : 0;
  Value own, &buffer = isOwn ? own : sharedBuffers[element];
  if (buffer || (isInLoop(builder) && !(isOwn && followsBarrier(builder))))
    gpu::BarrierOp::create(builder);
  if (buffer)
    size = std::max(size, cast<MemRefType>(buffer.getType()).getNumElements());
  auto type = MemRefType::get(
      size, element, MemRefLayoutAttrInterface(),
      builder.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
  if (!buffer)
    buffer = function.addWorkgroupAttribution(type, user->getLoc());
  buffer.setType(type);
  return buffer;
}

/// Where this thread's first element lies in a buffer with the given strides.
Value Distributor::getThreadAddress(Type type, ArrayRef<int64_t> strides) {
  Value address = constant(0);
  for (unsigned axis = 0; axis < tile::getShape(type).size(); ++axis)
    address = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(getThreadOffset(type, axis),
                                            constant(strides[axis])),
        address);
  return address;
}

/// The value of another lane. The hardware exchanges 32 bits at a time.
Value Distributor::shuffle(Value value, int64_t laneMask) {
  Type type = value.getType(), word = builder.getI32Type();
  unsigned bits = type.getIntOrFloatBitWidth();
  Type integer = builder.getIntegerType(bits);
  Type whole = bits > 32 ? integer : word;
  auto resize = [&](Value from, Type to) -> Value {
    if (from.getType() == to)
      return from;
    if (from.getType().getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth())
      return arith::ExtUIOp::create(builder, to, from);
    return arith::TruncIOp::create(builder, to, from);
  };

  value = resize(builder.createOrFold<arith::BitcastOp>(integer, value), whole);
  Value result = arith::ConstantIntOp::create(builder, whole, 0);
  for (unsigned low = 0; low < bits; low += 32) {
    Value shift = arith::ConstantIntOp::create(builder, whole, low);
    Value part =
        resize(builder.createOrFold<arith::ShRUIOp>(value, shift), word);
    part = gpu::ShuffleOp::create(builder, part, laneMask, tile::kWarpSize,
                                  gpu::ShuffleMode::XOR)
               .getShuffleResult();
    result = builder.createOrFold<arith::OrIOp>(
        builder.createOrFold<arith::ShLIOp>(resize(part, whole), shift),
        result);
  }
  return builder.createOrFold<arith::BitcastOp>(type, resize(result, integer));
}

Fragment Distributor::distributeReduce(tile::ReduceOp op) {
  const Fragment source = fragments.at(op.getSource());
  tile::LayoutAttr layout = source.getLayout();
  auto isReduced = [&](int axis) {
    return llvm::is_contained(op.getAxes(), axis);
  };
  auto combine = [&](Value lhs, Value rhs) {
    return arith::getReductionOp(op.getCombiner(), builder, op.getLoc(), lhs,
                                 rhs);
  };
  auto combineAll = [&](SmallVector<Value> terms) {
    for (; terms.size() > 1; terms.truncate(terms.size() / 2))
      for (size_t term = 0; term < terms.size() / 2; ++term)
        terms[term] = combine(terms[2 * term], terms[2 * term + 1]);
    return terms.front();
  };

  // Registers: first whole packs, then the lanes of a pack by halves.
  int64_t size = getPackSize(source.type);
  bool reducesPacks = size > 1 && isReduced(layout.getPackAxis());
  Fragment result{op.getType()};
  std::map<int64_t, SmallVector<Value>> packsByRegister;
  for (auto [number, pack] : llvm::enumerate(source.packs))
    packsByRegister[result.getRegister(source.getPosition(number * size))]
        .push_back(size == 1 ? pack : getVector(pack, size));
  SmallVector<Value> totals;
  for (auto &[reg, packs] : packsByRegister) {
    Value total = combineAll(packs);
    for (int64_t half = size / 2; reducesPacks && half > 0; half /= 2) {
      auto take = [&](int64_t first) -> Value {
        return vector::ShuffleOp::create(
            builder, total, total,
            llvm::to_vector(llvm::seq(first, first + half)));
      };
      Value low = take(0);
      total = combine(low, take(half));
    }
    if (size == 1)
      totals.push_back(total);
    for (int64_t lane = 0; size > 1 && lane < (reducesPacks ? 1 : size); ++lane)
      totals.push_back(vector::ExtractOp::create(builder, total, lane));
  }

  // Lanes. Afterwards they all hold the same bits.
  int64_t copies = 0;
  SmallVector<std::pair<unsigned, unsigned>> reducedWarpBits;
  for (auto [place, bit] : llvm::enumerate(layout.getThreadBits())) {
    bool isLane = place < layout.getLanes().size();
    if (bit.isCopy() || (isLane && isReduced(bit.axis)))
      copies |= int64_t(1) << place;
    if (isReduced(bit.axis) && !isLane)
      reducedWarpBits.emplace_back(place, reducedWarpBits.size());
    else if (isReduced(bit.axis))
      for (Value &total : totals)
        total = combine(total, shuffle(total, int64_t(1) << place));
  }

  // Warps. The buffer holds one result tile for each group of them.
  if (!reducedWarpBits.empty()) {
    ArrayRef<int64_t> shape = tile::getShape(result.type);
    SmallVector<int64_t> strides = computeStrides(shape);
    int64_t groups = int64_t(1) << reducedWarpBits.size();
    int64_t elements = computeProduct(shape);
    Value buffer =
        reserveShared(op, getElementTypeOrSelf(result.type), groups * elements);
    Value first = getThreadAddress(result.type, strides);
    Value own = arith::AddIOp::create(
        builder, first,
        arith::MulIOp::create(builder, gatherThreadBits(reducedWarpBits),
                              constant(elements)));
    Value writes = isFirstAmong(copies);
    for (auto [reg, total] : llvm::enumerate(totals))
      createStore(total, buffer,
                  add(own, linearize(result.getPosition(reg), strides)),
                  writes);
    gpu::BarrierOp::create(builder);
    for (auto [reg, total] : llvm::enumerate(totals)) {
      int64_t offset = linearize(result.getPosition(reg), strides);
      total =
          combineAll(llvm::map_to_vector(llvm::seq(groups), [&](int64_t group) {
            return createLoad(buffer, add(first, group * elements + offset), 1,
                              nullptr);
          }));
    }
  }
  return createFragment(result.type, [&](int64_t reg) { return totals[reg]; });
}

/// Lane k of each group fetches the term of block k, and shuffles do the rest.
void Distributor::distributeClusterReduce(tile::ClusterReduceOp op) {
  SmallVector<Value> terms = flatten(op.getTerms());
  Value blocks = gpu::ClusterDimBlocksOp::create(builder, gpu::Dimension::x);
  auto isBelow = [&](Value lhs, Value rhs) -> Value {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, lhs, rhs);
  };
  // A reduction across warps has usually just made the barrier that a gather
  // needs.
  Operation *last = blocks.getDefiningOp();
  while (last && last->getNumRegions() == 0 && !isa<gpu::BarrierOp>(last))
    last = last->getPrevNode();
  if (!isa_and_present<gpu::BarrierOp>(last))
    gpu::BarrierOp::create(builder);
  auto branch = scf::IfOp::create(builder, op.getResultTypes(),
                                  isBelow(constant(1), blocks),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  unflatten(op.getResults(), branch.getResults());
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, terms);

  builder.setInsertionPointToStart(branch.thenBlock());
  Value block = arith::AndIOp::create(builder, thread,
                                      constant(tile::kMaxClusterBlocks - 1));
  Value exists = isBelow(block, blocks);
  SmallVector<Value> totals =
      tile::ClusterGatherOp::create(
          builder, op.getResultTypes(), terms,
          arith::SelectOp::create(builder, exists, block, constant(0)))
          .getResults();
  for (auto [total, combiner] : llvm::zip(
           totals,
           op.getCombiners().getAsValueRange<arith::AtomicRMWKindAttr>())) {
    total = arith::SelectOp::create(
        builder, exists, total,
        createIdentity(builder, op.getLoc(), combiner, total.getType()));
    for (int64_t lane = 1; lane < tile::kMaxClusterBlocks; lane *= 2)
      total = createCombination(builder, op.getLoc(), combiner, total,
                                shuffle(total, lane));
  }
  scf::YieldOp::create(builder, totals);
}

Fragment Distributor::distributeTranspose(tile::TransposeOp op) {
  const Fragment source = fragments.at(op.getSource());
  Fragment result{op.getType()};
  if (!onGpu) {
    SmallVector<int64_t> inverse = invertPermutationVector(op.getPermutation());
    return createFragment(result.type, [&](int64_t reg) {
      return getElement(source, source.getRegister(applyPermutation(
                                    result.getPosition(reg), inverse)));
    });
  }

  // The source's lanes write along a row of the buffer. Padding each row keeps
  // the result's lanes, which read down a column, in different banks.
  ArrayRef<int64_t> shape = tile::getShape(source.type);
  int rowAxis = std::max(source.getLayout().getLanes().front().axis, 0);
  SmallVector<int64_t> strides(shape.size(), 1);
  int64_t padding =
      std::max<int64_t>(4 / tile::getElementBytes(source.type), 1);
  int64_t size = shape[rowAxis] + (shape[rowAxis] >= 16 ? padding : 0);
  for (int axis : llvm::reverse(llvm::seq<int>(shape.size())))
    if (axis != rowAxis)
      strides[axis] = std::exchange(size, size * shape[axis]);
  Value buffer = reserveShared(op, getElementTypeOrSelf(source.type), size);

  Value first = getThreadAddress(source.type, strides),
        owner = isOwner(source.type);
  for (auto [reg, element] : llvm::enumerate(source.packs))
    createStore(element, buffer,
                add(first, linearize(source.getPosition(reg), strides)), owner);
  gpu::BarrierOp::create(builder);

  strides = applyPermutation(strides, op.getPermutation());
  first = getThreadAddress(result.type, strides);
  return createFragment(result.type, [&](int64_t reg) {
    return createLoad(buffer,
                      add(first, linearize(result.getPosition(reg), strides)),
                      1, nullptr);
  });
}
