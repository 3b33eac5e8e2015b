//===- KernelsToLLVM.cpp - Per-thread code for each target ----------------===//
//
// One gpu.func becomes a CUDA kernel, a loop over blocks for a CPU thread, or
// the body of a simulated thread. Runtime.h gives the three signatures.
//
//===----------------------------------------------------------------------===//

#include "ThreadMemory.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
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
  ArrayView viewShared(MemRefType type, int64_t offset);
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

ArrayView KernelLowering::viewShared(MemRefType type, int64_t offset) {
  ArrayView view;
  if (target == Target::Cuda)
    view.address = LLVM::AddressOfOp::create(
        builder, builder.createSymbol<LLVM::GlobalOp>(
                     LLVM::LLVMArrayType::get(builder.getI8Type(),
                                              type.getNumElements() *
                                                  tile::getElementBytes(type)),
                     /*isConstant=*/false, LLVM::Linkage::Internal,
                     "shared_buffer", Attribute(), tile::kVectorBytes,
                     unsigned(NVVM::NVVMMemorySpace::Shared)));
  else
    view.address = builder.advance(
        builder.call("tileflow_sim_shared", builder.getPointerType(), {}),
        builder.getI8Type(), builder.getInt(offset));
  for (auto [size, stride] :
       llvm::zip(type.getShape(), type.getStridesAndOffset().first)) {
    view.sizes.push_back(builder.getInt(size));
    view.strides.push_back(builder.getInt(stride));
  }
  return view;
}

/// Replaces the ops of the gpu dialect. On a CPU, `block` is the loop's index.
void KernelLowering::lowerForHost(Operation *op, Value block) {
  builder.moveTo(op);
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

/// One thread of each block adds to a counter, so that together they flip its
/// top bit, and waits for that. A grid of one block has no counter.
static void lowerGridBarrier(LLVMBuilder &builder, tile::GridBarrierOp barrier,
                             Value counter) {
  builder.moveTo(barrier);
  gpu::BarrierOp::create(builder);
  LLVM::InlineAsmOp::create(builder, TypeRange(), counter, R"({
    .reg .pred p;
    .reg .b32 blocks, own, before, now;
    mov.b32 blocks, %nctaid.x;
    mov.b32 own, %tid.x;
    setp.eq.b32 p, blocks, 1;
    setp.ne.or.b32 p, own, 0, p;
    @p bra DONE;
    mov.b32 own, %ctaid.x;
    setp.eq.b32 p, own, 0;
    sub.u32 own, 0x80000001, blocks;
    selp.b32 own, own, 1, p;
    atom.add.release.gpu.u32 before, [$0], own;
  POLL:
    ld.acquire.gpu.b32 now, [$0];
    xor.b32 now, now, before;
    setp.ge.s32 p, now, 0;
    @p bra POLL;
  DONE:
  })",
                            "l,~{memory}", /*has_side_effects=*/true,
                            /*is_align_stack=*/false, LLVM::TailCallKind::None,
                            nullptr, nullptr);
  gpu::BarrierOp::create(builder);
  barrier.erase();
}

LogicalResult KernelLowering::lower() {
  ArrayRef<int32_t> threads =
      kernel.getKnownBlockSize().value_or(ArrayRef<int32_t>());
  if (threads.empty() || (target == Target::Cpu) != (threads.front() == 1))
    return kernel.emitError("this kernel was distributed for another target");
  builder.setLoc(kernel.getLoc());
  createFunction();

  SmallVector<std::pair<Value, ArrayView>> arrays;
  Block &body = kernel.front();
  for (BlockArgument argument :
       body.getArguments().take_front(kernel.getNumArguments())) {
    if (isa<MemRefType>(argument.getType()))
      arrays.emplace_back(argument, unpackArray(argument));
    else
      argument.replaceAllUsesWith(builder.fromSlot(
          nextParameter(builder.getI64Type()), argument.getType()));
  }
  Value counter;
  if (kernel->hasAttr(tile::kResidentAttr))
    counter = nextParameter(builder.getPointerType());
  for (auto [buffer, offset] :
       llvm::zip(kernel.getWorkgroupAttributions(), getSharedOffsets(kernel)))
    arrays.emplace_back(buffer,
                        viewShared(cast<MemRefType>(buffer.getType()), offset));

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

  for (auto &[array, view] : arrays)
    if (failed(lowerAccesses(builder, array, view, target)))
      return failure();
  if (target != Target::Cuda)
    function.walk([&](Operation *op) { lowerForHost(op, block); });
  else if (counter)
    function.walk([&](tile::GridBarrierOp op) {
      lowerGridBarrier(builder, op, counter);
    });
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
