//===- Distributor.cpp - Fragments, threads and elementwise ops -----------===//

#include "Distributor.h"

#include "TileFlow/Analysis/Divisibility.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace mlir;
using namespace mlir::tileflow;

Value tileflow::countBlocks(ImplicitLocOpBuilder &builder, ValueRange grid) {
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value blocks = arith::ConstantIndexOp::create(builder, 1);
  for (Value size : grid)
    blocks = builder.createOrFold<arith::MulIOp>(
        builder.createOrFold<arith::MaxSIOp>(size, zero), blocks);
  return blocks;
}

Distributor::Distributor(tile::KernelOp kernel, gpu::GPUFuncOp function,
                         unsigned gridRank)
    : kernel(kernel), function(function),
      builder(kernel.getLoc(), kernel.getContext()),
      onGpu(kernel.getWarps().has_value()), blockIndices(gridRank) {}

LogicalResult Distributor::run() {
  builder.setInsertionPointToStart(&function.front());
  for (auto [from, to] :
       llvm::zip(kernel.getArguments(), function.getArguments()))
    fragments[from] = {from.getType(), {to}};
  if (onGpu)
    thread = gpu::ThreadIdOp::create(builder, gpu::Dimension::x);
  ValueRange sizes =
      function.getArguments().drop_front(kernel.getNumArguments());
  if (kernel.getCluster() && !sizes.empty()) {
    setBlockIndices(gpu::ClusterIdOp::create(builder, gpu::Dimension::x),
                    sizes.drop_back());
    blockIndices.push_back(
        gpu::ClusterBlockIdOp::create(builder, gpu::Dimension::x));
  } else if (!blockIndices.empty()) {
    setBlockIndices(gpu::BlockIdOp::create(builder, gpu::Dimension::x), sizes);
  }
  allocateStashes();
  if (failed(distribute(kernel.front())))
    return failure();
  gpu::ReturnOp::create(builder);

  int64_t bytes =
      tile::getSharedOffsets(function.getWorkgroupAttributions()).back();
  if (bytes > tile::kMaxSharedBytes)
    return kernel.emitError("this kernel needs ")
           << bytes << " bytes of shared memory, but a block has "
           << tile::kMaxSharedBytes << "; use smaller widths";
  return success();
}

//===----------------------------------------------------------------------===//
// Fragments
//===----------------------------------------------------------------------===//

int64_t Distributor::getPackSize(Type type) const {
  tile::LayoutAttr layout = tile::getLayout(type);
  // LLVM is slow to split up vectors that span very many registers.
  constexpr int64_t kLongestVector = 32;
  return layout && !onGpu ? std::min(layout.getPackSize(), kLongestVector) : 1;
}

Value Distributor::getElement(const Fragment &fragment, int64_t reg) {
  int64_t size = getPackSize(fragment.type);
  Value pack = fragment.packs[reg / size];
  if (!isa<VectorType>(pack.getType()))
    return pack;
  return builder.createOrFold<vector::ExtractOp>(pack, reg % size);
}

Value Distributor::getVector(Value pack, int64_t size) {
  if (isa<VectorType>(pack.getType()))
    return pack;
  return vector::BroadcastOp::create(
      builder, VectorType::get(size, pack.getType()), pack);
}

Fragment Distributor::createFragment(Type type,
                                     function_ref<Value(int64_t)> element) {
  Fragment fragment{type};
  int64_t size = getPackSize(type);
  for (int64_t reg = 0; reg < fragment.getNumRegisters(); reg += size) {
    SmallVector<Value> lanes =
        llvm::map_to_vector(llvm::seq(reg, reg + size), element);
    fragment.packs.push_back(
        llvm::all_equal(lanes)
            ? lanes.front()
            : vector::FromElementsOp::create(
                  builder, VectorType::get(size, lanes.front().getType()),
                  lanes));
  }
  return fragment;
}

Fragment Distributor::broadcast(const Fragment &source, Type type) {
  Fragment result{type};
  DenseMap<int64_t, Value> elements;
  return createFragment(type, [&](int64_t reg) {
    int64_t from = source.getRegister(result.getPosition(reg));
    Value &element = elements[from];
    return element ? element : element = getElement(source, from);
  });
}

Value Distributor::constant(int64_t value) {
  return arith::ConstantIndexOp::create(builder, value);
}

Value Distributor::add(Value index, int64_t offset) {
  return offset ? arith::AddIOp::create(builder, index, constant(offset))
                : index;
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

/// A number made of bits of the thread index, each moved to another place.
Value Distributor::gatherThreadBits(
    ArrayRef<std::pair<unsigned, unsigned>> fromAndTo) {
  std::map<int, int64_t> masksByShift;
  for (auto [from, to] : fromAndTo)
    masksByShift[int(to) - int(from)] |= int64_t(1) << from;
  Value number = constant(0);
  for (auto [shift, mask] : masksByShift) {
    Value bits = arith::AndIOp::create(builder, thread, constant(mask));
    bits = shift >= 0
               ? builder.createOrFold<arith::ShLIOp>(bits, constant(shift))
               : builder.createOrFold<arith::ShRUIOp>(bits, constant(-shift));
    number = builder.createOrFold<arith::OrIOp>(bits, number);
  }
  return number;
}

/// The position along an axis of this thread's first element.
Value Distributor::getThreadOffset(Type type, unsigned axis) {
  SmallVector<std::pair<unsigned, unsigned>> moves;
  for (auto [place, bit] :
       llvm::enumerate(tile::getLayout(type).getThreadBits()))
    if (bit.axis == int(axis))
      moves.emplace_back(place, bit.bit);
  return gatherThreadBits(moves);
}

/// Whether the given bits of the thread index are 0; null if there are none.
Value Distributor::isFirstAmong(int64_t threadBits) {
  if (threadBits == 0)
    return nullptr;
  return arith::CmpIOp::create(
      builder, arith::CmpIPredicate::eq,
      arith::AndIOp::create(builder, thread, constant(threadBits)),
      constant(0));
}

/// Whether this thread is the one to store its copy of a tile; null if all are.
Value Distributor::isOwner(Type type) {
  tile::LayoutAttr layout = tile::getLayout(type);
  if (!layout)
    return isFirstAmong(onGpu ? *kernel.getWarps() * tile::kWarpSize - 1 : 0);
  int64_t copies = 0;
  for (auto [place, bit] : llvm::enumerate(layout.getThreadBits()))
    copies |= int64_t(bit.isCopy()) << place;
  return isFirstAmong(copies);
}

/// `sizes` are those of the grid after the first.
void Distributor::setBlockIndices(Value block, ValueRange sizes) {
  blockIndices.resize(sizes.size() + 1);
  // A GPU has fewer than 2^31 blocks, and divides much faster in 32 bits.
  Type narrow = builder.getIntegerType(onGpu ? 32 : 64);
  auto convert = [&](Value value, Type type) -> Value {
    return arith::IndexCastUIOp::create(builder, type, value);
  };
  Value rest = convert(block, narrow);
  for (size_t dim = sizes.size(); dim > 0; --dim) {
    Value size = convert(sizes[dim - 1], narrow);
    Value outer = arith::DivUIOp::create(builder, rest, size);
    blockIndices[dim] =
        convert(arith::SubIOp::create(
                    builder, rest, arith::MulIOp::create(builder, outer, size)),
                builder.getIndexType());
    rest = outer;
  }
  blockIndices[0] = convert(rest, builder.getIndexType());
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

LogicalResult Distributor::distribute(Block &block) {
  for (Operation &op : block) {
    builder.setLoc(op.getLoc());
    if (failed(distribute(&op)))
      return failure();
  }
  return success();
}

LogicalResult Distributor::distribute(Operation *op) {
  for (Type type : op->getResultTypes()) {
    tile::LayoutAttr layout = tile::getLayout(type);
    size_t threadBits =
        llvm::Log2_64(onGpu ? *kernel.getWarps() * tile::kWarpSize : 1);
    if (isa<ShapedType>(type) && !isa<tile::StashOp>(op) &&
        (!layout || layout.getThreadBits().size() != threadBits))
      return op->emitOpError("gives ")
             << type << ", which has no layout for the kernel's threads";
  }
  auto define = [&](Fragment fragment) {
    fragments[op->getResult(0)] = std::move(fragment);
    return success();
  };
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](arith::ConstantOp o) -> LogicalResult {
        if (isa<TensorType>(o.getType()) &&
            !isa<SplatElementsAttr>(o.getValue()))
          return o.emitOpError("must have one value throughout a tile");
        return define(distributeConstant(o));
      })
      .Case([&](tile::IotaOp o) { return define(distributeIota(o)); })
      .Case([&](tile::MaskOp o) { return define(distributeMask(o)); })
      .Case([&](tile::ReduceOp o) { return define(distributeReduce(o)); })
      .Case([&](tile::TransposeOp o) { return define(distributeTranspose(o)); })
      .Case([&](tile::BroadcastOp o) {
        return define(broadcast(fragments.at(o.getSource()), o.getType()));
      })
      .Case([&](tile::BlockIndexOp o) -> LogicalResult {
        if (o.getDimension() >= blockIndices.size())
          return o.emitOpError("names a dimension that the grid lacks");
        return define({o.getType(), {blockIndices[o.getDimension()]}});
      })
      .Case([&](tile::AccessOpInterface access) {
        distributeAccess(access);
        return success();
      })
      .Case([&](tile::RecallOp o) { return define(distributeRecall(o)); })
      .Case([&](tile::KeepOp o) { return distributeKeep(o), success(); })
      .Case(
          [&](tile::PrefetchOp o) { return distributePrefetch(o), success(); })
      .Case([&](tile::ClusterReduceOp o) {
        return distributeClusterReduce(o), success();
      })
      .Case([&](tile::LaunchOp o) { return distributeLaunch(o); })
      .Case<tile::ReturnOp, tile::StashOp>([](auto) { return success(); })
      .Case<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp,
            gpu::BarrierOp, tile::GridBarrierOp, tile::AwaitOp>(
          [&](auto) { return distributeControlFlow(op); })
      .Default([&](Operation *) -> LogicalResult {
        if (!op->hasTrait<OpTrait::Elementwise>())
          return op->emitOpError("is not supported in a kernel");
        distributeElementwise(op);
        return success();
      });
}

/// Runs the blocks of another kernel that fall to this one, one after another.
LogicalResult Distributor::distributeLaunch(tile::LaunchOp launch) {
  auto callee = SymbolTable::lookupNearestSymbolFrom<tile::KernelOp>(
      launch, launch.getKernelAttr());
  for (auto [argument, input] :
       llvm::zip(callee.getArguments(), launch.getInputs()))
    fragments[argument] = {input.getType(), {getScalar(input)}};
  SmallVector<Value> sizes = flatten(launch.getGrid());
  Value blocks = countBlocks(builder, sizes);
  Value first = gpu::BlockIdOp::create(builder, gpu::Dimension::x);
  auto loop =
      scf::ForOp::create(builder, first, blocks,
                         gpu::GridDimOp::create(builder, gpu::Dimension::x));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  llvm::SaveAndRestore outerKernel(kernel, callee);
  llvm::SaveAndRestore outerIndices(blockIndices, {});
  if (!sizes.empty())
    setBlockIndices(loop.getInductionVar(), ArrayRef(sizes).drop_front());
  return distribute(callee.front());
}

SmallVector<Type> Distributor::flatten(TypeRange types) {
  SmallVector<Type> flat;
  for (Type type : types) {
    int64_t size = getPackSize(type);
    Type element = getElementTypeOrSelf(type);
    flat.append(Fragment{type}.getNumRegisters() / size,
                size == 1 ? element : VectorType::get(size, element));
  }
  return flat;
}

SmallVector<Value> Distributor::flatten(ValueRange values) {
  SmallVector<Value> flat;
  for (Value value : values) {
    int64_t size = getPackSize(value.getType());
    for (Value pack : fragments.at(value).packs)
      flat.push_back(size == 1 ? pack : getVector(pack, size));
  }
  return flat;
}

void Distributor::unflatten(ValueRange tiles, ValueRange packs) {
  for (Value tile : tiles) {
    size_t count = flatten(tile.getType()).size();
    fragments[tile] = {tile.getType(), packs.take_front(count)};
    packs = packs.drop_front(count);
  }
}

/// Copies an op with each tile that it carries replaced by the tile's packs.
LogicalResult Distributor::distributeControlFlow(Operation *op) {
  Operation *copy = builder.insert(Operation::create(
      op->getLoc(), op->getName(), flatten(op->getResultTypes()),
      flatten(op->getOperands()), op->getDiscardableAttrDictionary(),
      op->getPropertiesStorage(), /*successors=*/{}, op->getNumRegions()));
  OpBuilder::InsertionGuard guard(builder);
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions()))
    for (Block &block : from) {
      SmallVector<Type> types = flatten(block.getArgumentTypes());
      Block *body = builder.createBlock(
          &to, {}, types, SmallVector<Location>(types.size(), op->getLoc()));
      unflatten(block.getArguments(), body->getArguments());
      if (failed(distribute(block)))
        return failure();
    }
  unflatten(op->getResults(), copy->getResults());
  return success();
}

void Distributor::distributeElementwise(Operation *op) {
  Type type = op->getResult(0).getType();
  int64_t size = getPackSize(type);
  SmallVector<Fragment> results;
  for (Type result : op->getResultTypes())
    results.push_back({result});

  // Equal operands give the very same value, which is how an access sees that
  // one predicate covers a whole vector.
  DenseMap<SmallVector<Value>, Operation *> computed;
  for (size_t pack = 0, count = flatten(type).size(); pack < count; ++pack) {
    SmallVector<Value> operands;
    for (Value operand : op->getOperands()) {
      ArrayRef<Value> packs = fragments.at(operand).packs;
      operands.push_back(packs[pack % packs.size()]);
    }
    Operation *&copy = computed[operands];
    if (!copy) {
      bool isVector = llvm::any_of(ValueRange(operands).getTypes(),
                                   llvm::IsaPred<VectorType>);
      for (Value &operand : operands)
        operand = isVector ? getVector(operand, size) : operand;
      copy = builder.insert(op->clone());
      copy->setOperands(operands);
      for (Value result : copy->getResults()) {
        Type element = getElementTypeOrSelf(result);
        result.setType(isVector ? VectorType::get(size, element) : element);
      }
    }
    for (auto [fragment, result] : llvm::zip(results, copy->getResults()))
      fragment.packs.push_back(result);
  }
  for (auto [result, fragment] : llvm::zip(op->getResults(), results))
    fragments[result] = fragment;
}

Fragment Distributor::distributeConstant(arith::ConstantOp op) {
  auto elements = dyn_cast<DenseElementsAttr>(op.getValue());
  if (!elements)
    return {op.getType(), {builder.clone(*op)->getResult(0)}};
  Value splat =
      arith::ConstantOp::create(builder, elements.getSplatValue<TypedAttr>());
  return createFragment(op.getType(), [&](int64_t) { return splat; });
}

Fragment Distributor::distributeIota(tile::IotaOp op) {
  Fragment result{op.getType()};
  Value first = getThreadOffset(op.getType(), op.getAxis());
  return createFragment(op.getType(), [&](int64_t reg) {
    return builder.createOrFold<arith::AddIOp>(
        first, constant(result.getPosition(reg)[op.getAxis()]));
  });
}

/// A mask's bound in 32 bits, and at least 0.
Value Distributor::getBound(tile::MaskOp op) {
  Value bound = getScalar(op.getBound());
  if (auto cast = bound.getDefiningOp<arith::IndexCastUIOp>();
      cast && cast.getIn().getType().isInteger(32))
    return arith::MinUIOp::create(
        builder, cast.getIn(),
        arith::ConstantIntOp::create(builder, INT32_MAX, 32));
  return arith::IndexCastOp::create(
      builder, builder.getI32Type(),
      arith::MinSIOp::create(
          builder, arith::MaxSIOp::create(builder, bound, constant(0)),
          constant(op.getType().getDimSize(op.getAxis()))));
}

Fragment Distributor::distributeMask(tile::MaskOp op) {
  Value distance = builder.createOrFold<arith::SubIOp>(
      getBound(op),
      arith::IndexCastOp::create(builder, builder.getI32Type(),
                                 getThreadOffset(op.getType(), op.getAxis())));

  Fragment result{op.getType()};
  tile::LayoutAttr layout = result.getLayout();
  int64_t size = getPackSize(op.getType());
  int64_t divisor =
      layout.getPackAxis() == int(op.getAxis())
          ? std::min(getDivisor(op.getBound()), layout.getPackSize())
          : 1;
  DenseMap<Attribute, Value> compared;
  for (int64_t reg = 0; reg < result.getNumRegisters(); reg += size) {
    // The bound cannot fall between positions that round down alike.
    SmallVector<int32_t> positions;
    for (int64_t lane = reg; lane < reg + size; ++lane)
      positions.push_back(result.getPosition(lane)[op.getAxis()] & -divisor);
    TypedAttr position = builder.getI32IntegerAttr(positions.front());
    if (!llvm::all_equal(positions))
      position = builder.getI32VectorAttr(positions);
    Value &pack = compared[position];
    if (!pack)
      pack = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::slt,
          arith::ConstantOp::create(builder, position),
          isa<IntegerAttr>(position) ? distance : getVector(distance, size));
    result.packs.push_back(pack);
  }
  return result;
}
