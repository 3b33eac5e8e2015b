//===- Distributor.h - A tile kernel as one thread's program ----*- C++ -*-===//

#ifndef TILEFLOW_LIB_CONVERSION_TILETOGPU_DISTRIBUTOR_H
#define TILEFLOW_LIB_CONVERSION_TILETOGPU_DISTRIBUTOR_H

#include "TileFlow/Dialect/Combiner.h"
#include "TileFlow/Dialect/Tile/Tile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::tileflow {

/// The part of a tile, or a scalar, that one thread holds.
struct Fragment {
  using Position = SmallVector<int64_t>;

  tile::LayoutAttr getLayout() const { return tile::getLayout(type); }
  int64_t getNumRegisters() const {
    return getLayout() ? int64_t(1) << getLayout().getRegisters().size() : 1;
  }
  Position getPosition(int64_t reg) const {
    return getLayout()
               ? getLayout().getPosition(reg, tile::getShape(type).size())
               : Position();
  }
  int64_t getRegister(ArrayRef<int64_t> position) const {
    return getLayout() ? getLayout().getRegister(position) : 0;
  }

  Type type;
  /// The registers in order: one in each pack on a GPU, a vector's worth on a
  /// CPU. A scalar in place of a vector stands for all its lanes.
  SmallVector<Value> packs = {};
};

/// The number of blocks in a grid.
Value countBlocks(ImplicitLocOpBuilder &builder, ValueRange grid);

/// The shared memory that a stash takes, given its number of slots.
Value getStashBytes(ImplicitLocOpBuilder &builder, tile::StashOp stash,
                    Value slots);

/// Fills a gpu.func from a tile.kernel. The function's arguments are the
/// kernel's, and then the sizes of the grid after the first.
class Distributor {
public:
  Distributor(tile::KernelOp kernel, gpu::GPUFuncOp function,
              unsigned gridRank);

  LogicalResult run();

private:
  // Fragments.
  int64_t getPackSize(Type type) const;
  Value getElement(const Fragment &fragment, int64_t reg);
  Value getVector(Value pack, int64_t size);
  Fragment createFragment(Type type, function_ref<Value(int64_t)> element);
  Fragment broadcast(const Fragment &source, Type type);
  Value getScalar(Value value) { return fragments.at(value).packs.front(); }
  Value constant(int64_t value);
  Value add(Value index, int64_t offset);

  // Threads.
  Value gatherThreadBits(ArrayRef<std::pair<unsigned, unsigned>> fromAndTo);
  Value getThreadOffset(Type type, unsigned axis);
  Value isFirstAmong(int64_t threadBits);
  Value isOwner(Type type);
  void setBlockIndices(Value block, ValueRange sizes);

  // Ops.
  LogicalResult distribute(Block &block);
  LogicalResult distribute(Operation *op);
  LogicalResult distributeControlFlow(Operation *op);
  LogicalResult distributeLaunch(tile::LaunchOp launch);
  SmallVector<Value> flatten(ValueRange values);
  SmallVector<Type> flatten(TypeRange types);
  void unflatten(ValueRange tiles, ValueRange packs);
  void distributeElementwise(Operation *op);
  Fragment distributeConstant(arith::ConstantOp op);
  Fragment distributeIota(tile::IotaOp op);
  Value getBound(tile::MaskOp op);
  Fragment distributeMask(tile::MaskOp op);

  // Memory.
  void distributeAccess(tile::AccessOpInterface access);
  int64_t chooseWidth(tile::AccessOpInterface access, const Fragment &mask);
  Value getIndexBase(tile::AccessOpInterface access, unsigned dim,
                     int64_t &offset);
  Value both(Value first, Value second);
  Value createLoad(Value array, ValueRange indices, int64_t width, Value mask,
                   bool isStreaming = false);
  Operation *createStore(Value value, Value array, ValueRange indices,
                         Value mask);

  // Stashes.
  void allocateStashes();
  SmallVector<Value> getStashIndices(Value slot, Type type);
  void distributeKeep(tile::KeepOp op);
  Fragment distributeRecall(tile::RecallOp op);
  void distributePrefetch(tile::PrefetchOp op);

  // Exchanges between threads.
  Fragment distributeReduce(tile::ReduceOp op);
  void distributeClusterReduce(tile::ClusterReduceOp op);
  Fragment distributeTranspose(tile::TransposeOp op);
  Value shuffle(Value value, int64_t laneMask);
  Value reserveShared(Operation *user, Type element, int64_t size);
  Value getThreadAddress(Type type, ArrayRef<int64_t> strides);

  tile::KernelOp kernel;
  gpu::GPUFuncOp function;
  ImplicitLocOpBuilder builder;
  bool onGpu;
  Value thread;
  SmallVector<Value> blockIndices;
  DenseMap<Value, Fragment> fragments;
  llvm::MapVector<Type, Value> sharedBuffers;
  /// The room for exchanges that have a buffer to themselves.
  int64_t ownBytesLeft = 512;
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_CONVERSION_TILETOGPU_DISTRIBUTOR_H
