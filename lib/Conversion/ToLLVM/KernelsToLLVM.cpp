//===- KernelsToLLVM.cpp - Per-thread code for each target ----------------===//
//
// One gpu.func becomes a CUDA kernel, a loop over blocks for a CPU thread, or
// the body of a simulated thread. Runtime.h gives the three signatures.
//
//===----------------------------------------------------------------------===//

#include "ThreadMemory.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_KERNELSTOLLVMPASS
#include "TileFlow/Conversion/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
class KernelLowering {
public:
  KernelLowering(LLVMBuilder &builder, gpu::GPUFuncOp kernel, Target target)
      : builder(builder), kernel(kernel), target(target) {}

  LogicalResult lower();

private:
  void createFunction();
  Value nextParameter(Type type);
  ArrayView unpackArray(BlockArgument array);
  Value getShared(int64_t offset, int64_t bytes);
  void viewShared(ArrayViews &views);
  void lowerForHost(Operation *op, Value block);

  LLVMBuilder &builder;
  gpu::GPUFuncOp kernel;
  Target target;
  LLVM::LLVMFuncOp function;
  int64_t numParameters = 0;
};
} // namespace

void KernelLowering::createFunction() {
  SmallVector<Type> inputs;
  if (target != Target::Cuda)
    inputs.push_back(builder.getPointerType());
  if (target == Target::Cpu)
    inputs.append(2, builder.getI64Type());
  builder.symbols.remove(kernel);
  function = builder.createSymbol<LLVM::LLVMFuncOp>(
      kernel.getName(), LLVM::LLVMFunctionType::get(
                            builder.getType<LLVM::LLVMVoidType>(), inputs));
  if (target == Target::Cuda) {
    function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                      builder.getUnitAttr());
    if (DenseI32ArrayAttr threads = kernel.getKnownBlockSizeAttr())
      function->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(), threads);
    if (auto blocks = kernel->getAttrOfType<IntegerAttr>(tile::kOccupancyAttr))
      function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), blocks);
  }
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
}

/// The next parameter, as an i64 or a pointer.
Value KernelLowering::nextParameter(Type type) {
  if (target != Target::Cuda)
    return LLVM::LoadOp::create(
        builder, type,
        builder.advance(function.getArgument(0), builder.getI64Type(),
                        builder.getInt(numParameters++)));
  Block &entry = function.getBody().front();
  Value parameter = entry.addArgument(type, builder.getLoc());
  function.setFunctionType(
      LLVM::LLVMFunctionType::get(function.getFunctionType().getReturnType(),
                                  llvm::to_vector(entry.getArgumentTypes())));
  return parameter;
}

ArrayView KernelLowering::unpackArray(BlockArgument array) {
  auto type = cast<MemRefType>(array.getType());
  ArrayView view{nextParameter(builder.getPointerType())};
  for (int64_t stride : type.getStridesAndOffset().first)
    view.strides.push_back(ShapedType::isDynamic(stride)
                               ? nextParameter(builder.getI64Type())
                               : builder.getInt(stride));
  for (int64_t dim = 0; target == Target::Sim && dim < type.getRank(); ++dim)
    view.sizes.push_back(nextParameter(builder.getI64Type()));
  view.name = "'" + df::getUserName(array) + "'";
  view.isShared = false;
  return view;
}

/// The address of shared memory, of which the static part has `offset` bytes
/// before it. With no `bytes` it is the dynamic part.
Value KernelLowering::getShared(int64_t offset, int64_t bytes) {
  if (target == Target::Cuda)
    return builder.createShared(bytes);
  return builder.advance(
      builder.call("tileflow_sim_shared", builder.getPointerType(), {}),
      builder.getI8Type(), builder.getInt(offset));
}

/// The loops over a stash run a few times, too few to repay unrolling.
static void keepRolled(scf::ForOp loop) {
  MLIRContext *context = loop.getContext();
  auto unroll = LLVM::LoopUnrollAttr::get(context, BoolAttr::get(context, true),
                                          {}, {}, {}, {}, {}, {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, {}, {}, unroll, {}, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}));
}

void KernelLowering::viewShared(ArrayViews &views) {
  SmallVector<int64_t> offsets =
      tile::getSharedOffsets(kernel.getWorkgroupAttributions());
  for (auto [buffer, offset] :
       llvm::zip(kernel.getWorkgroupAttributions(), offsets)) {
    auto type = cast<MemRefType>(buffer.getType());
    ArrayView &view = views[buffer];
    view.address =
        getShared(offset, type.getNumElements() * tile::getElementBytes(type));
    for (auto [size, stride] :
         llvm::zip(type.getShape(), type.getStridesAndOffset().first)) {
      view.sizes.push_back(builder.getInt(size));
      view.strides.push_back(builder.getInt(stride));
    }
  }

  Value dynamic;
  kernel.walk([&](memref::ViewOp stash) {
    if (!stash.getSource().getDefiningOp<gpu::DynamicSharedMemoryOp>() ||
        stash.getType().getRank() != 1 || stash.getSizes().empty())
      return;
    if (!dynamic) {
      dynamic = getShared(offsets.back(), 0);
      kernel.walk(keepRolled);
    }
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(stash);
    views[stash] = {builder.advance(dynamic, builder.getI8Type(),
                                    builder.toInt64(stash.getByteShift())),
                    {builder.getInt(1)},
                    {builder.toInt64(stash.getSizes()[0])}};
  });
}

/// Replaces the ops of the gpu dialect. On a CPU, `block` is the loop's index.
void KernelLowering::lowerForHost(Operation *op, Value block) {
  auto where = [&] {
    return builder.createString(df::getSourceLine(op->getLoc()));
  };
  auto ask = [&](StringRef name) {
    return builder.fromSlot(builder.call(name, builder.getI64Type(), {}),
                            builder.getIndexType());
  };
  if (isa<gpu::BlockIdOp>(op))
    op->getResult(0).replaceAllUsesWith(block ? block
                                              : ask("tileflow_sim_block"));
  else if (isa<gpu::GridDimOp>(op))
    op->getResult(0).replaceAllUsesWith(ask("tileflow_sim_blocks"));
  else if (isa<gpu::ClusterDimBlocksOp>(op))
    op->getResult(0).replaceAllUsesWith(ask("tileflow_sim_cluster_size"));
  else if (isa<gpu::ClusterIdOp>(op))
    op->getResult(0).replaceAllUsesWith(arith::DivUIOp::create(
        builder, ask("tileflow_sim_block"), ask("tileflow_sim_cluster_size")));
  else if (isa<gpu::ClusterBlockIdOp>(op))
    op->getResult(0).replaceAllUsesWith(arith::RemUIOp::create(
        builder, ask("tileflow_sim_block"), ask("tileflow_sim_cluster_size")));
  else if (auto gather = dyn_cast<tile::ClusterGatherOp>(op))
    op->replaceAllUsesWith(
        llvm::map_to_vector(gather.getValues(), [&](Value value) {
          Value slots = builder.call("tileflow_sim_cluster_gather",
                                     builder.getPointerType(),
                                     {where(), builder.toSlot(value)});
          return builder.fromSlot(
              builder.loadSlot(
                  builder.advance(slots, builder.getI64Type(),
                                  builder.toInt64(gather.getBlock())),
                  0),
              value.getType());
        }));
  else if (isa<tile::GridBarrierOp>(op))
    builder.call("tileflow_sim_grid_barrier", nullptr, where());
  else if (isa<gpu::ThreadIdOp>(op))
    op->getResult(0).replaceAllUsesWith(ask("tileflow_sim_thread"));
  else if (isa<gpu::BarrierOp>(op) && !block)
    builder.call("tileflow_sim_barrier", nullptr, where());
  else if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op))
    shuffle.getShuffleResult().replaceAllUsesWith(
        builder.call("tileflow_sim_shuffle", builder.getI32Type(),
                     {where(), shuffle.getValue(), shuffle.getOffset()}));
  else if (!isa<gpu::BarrierOp>(op))
    return;
  op->erase();
}

LogicalResult KernelLowering::lower() {
  ArrayRef<int32_t> threads =
      kernel.getKnownBlockSize().value_or(ArrayRef<int32_t>());
  if (threads.empty() || (target == Target::Cpu) != (threads.front() == 1))
    return kernel.emitError("this kernel was distributed for another target");
  builder.setLoc(kernel.getLoc());
  createFunction();

  ArrayViews arrays;
  Block &body = kernel.front();
  for (BlockArgument argument :
       body.getArguments().take_front(kernel.getNumArguments())) {
    if (isa<MemRefType>(argument.getType()))
      arrays[argument] = unpackArray(argument);
    else
      argument.replaceAllUsesWith(builder.fromSlot(
          nextParameter(builder.getI64Type()), argument.getType()));
  }
  Value counter;
  if (kernel->hasAttr(tile::kResidentAttr))
    counter = nextParameter(builder.getPointerType());
  viewShared(arrays);

  Operation *end = LLVM::ReturnOp::create(builder, ValueRange());
  builder.setInsertionPoint(end);
  Value block;
  if (target == Target::Cpu) {
    auto asIndex = [&](Value value) {
      return builder.fromSlot(value, builder.getIndexType());
    };
    Value first = asIndex(function.getArgument(1)),
          last = asIndex(function.getArgument(2));
    auto loop =
        scf::ForOp::create(builder, first, last, asIndex(builder.getInt(1)));
    block = loop.getInductionVar();
    end = loop.getBody()->getTerminator();
  }
  body.getTerminator()->erase();
  end->getBlock()->getOperations().splice(end->getIterator(),
                                          body.getOperations());

  if (target == Target::Cuda)
    lowerAsyncCopies(builder, arrays);
  for (auto &[array, view] : arrays) {
    if (failed(lowerAccesses(builder, array, view, target)))
      return failure();
    if (Operation *stash = array.getDefiningOp())
      stash->erase();
  }
  function.walk([&](Operation *op) {
    builder.moveTo(op);
    if (isa<tile::AwaitOp>(op) && target == Target::Cuda)
      builder.createAssembly("cp.async.wait_all;");
    if (isa<tile::AwaitOp, gpu::DynamicSharedMemoryOp>(op) && op->use_empty())
      op->erase();
    else if (target != Target::Cuda)
      lowerForHost(op, block);
  });
  if (target == Target::Cuda) {
    lowerGridBarriers(builder, function, counter);
    lowerClusterGathers(builder, function);
  }
  if (target == Target::Cpu)
    lowerVectorMath(builder, function);
  kernel.erase();
  return lowerControlFlow(function);
}

namespace {
struct KernelsToLLVM : tileflow::impl::KernelsToLLVMPassBase<KernelsToLLVM> {
  using Base::Base;

  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    LLVMBuilder builder(module);
    for (auto kernel : llvm::to_vector(module.getOps<gpu::GPUFuncOp>()))
      if (failed(KernelLowering(builder, kernel, target).lower()))
        return signalPassFailure();
    if (failed(lowerComputation(module, target == Target::Cuda)))
      signalPassFailure();
  }
};
} // namespace
