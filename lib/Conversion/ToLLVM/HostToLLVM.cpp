//===- HostToLLVM.cpp - The program as calls of the runtime ---------------===//

#include "ExchangeCalls.h"
#include "LibraryCalls.h"
#include "Lowering.h"

#include "TileFlow/Dialect/Dataflow/LinearExpr.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_HOSTTOLLVMPASS
#include "TileFlow/Conversion/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
class HostLowering {
public:
  HostLowering(ModuleOp module, Target target)
      : builder(module), types(module.getContext()), target(target) {}

  LogicalResult lower(func::FuncOp program);

private:
  Value createArray(MemRefType type, Value address, ValueRange sizes,
                    ValueRange strides);
  MemRefDescriptor describe(Value array);
  Value getAddress(Value array);
  SmallVector<Value> unpackArguments(TypeRange argumentTypes, Value slots);

  Value callRuntime(StringRef name, SmallVector<Value> arguments);
  void returnOnFailure(Value status);
  Value getScratch(int64_t slots);
  Value getKernel(gpu::LaunchFuncOp launch, gpu::GPUFuncOp kernel);
  void listKernels();
  SmallVector<Value> markIterations(func::FuncOp program);

  void lower(gpu::LaunchFuncOp launch);
  Value lower(df::TransientOp transient);
  Value lower(df::PartsOp parts);
  Value lower(df::ReadOp read);
  Value lower(tile::FaultFlagOp flag);
  Value lower(tile::CountClustersOp count);
  void lower(df::AssertOp check);

  LLVMBuilder builder;
  LLVMTypeConverter types;
  Target target;
  LLVM::LLVMFuncOp entry;
  /// Returns its argument.
  Block *exit = nullptr;
  /// Stack space for parameters, and for what the runtime hands back.
  LLVM::AllocaOp scratch;
  /// The globals that are TileFlowKernels.
  SmallVector<StringRef> kernels;
};
} // namespace

Value HostLowering::createArray(MemRefType type, Value address,
                                ValueRange sizes, ValueRange strides) {
  Location loc = builder.getLoc();
  auto array = MemRefDescriptor::poison(builder, loc, types.convertType(type));
  int64_t offset = type.getStridesAndOffset().second;
  offset = ShapedType::isDynamic(offset) ? 0 : offset;
  address = builder.advance(address, type, builder.getInt(-offset));
  array.setAllocatedPtr(builder, loc, address);
  array.setAlignedPtr(builder, loc, address);
  array.setConstantOffset(builder, loc, offset);
  for (auto [dim, size, stride] : llvm::enumerate(sizes, strides)) {
    array.setSize(builder, loc, dim, size);
    array.setStride(builder, loc, dim, stride);
  }
  return UnrealizedConversionCastOp::create(builder, type, Value(array))
      .getResult(0);
}

MemRefDescriptor HostLowering::describe(Value array) {
  return MemRefDescriptor(
      UnrealizedConversionCastOp::create(
          builder, types.convertType(array.getType()), array)
          .getResult(0));
}

Value HostLowering::getAddress(Value array) {
  MemRefDescriptor descriptor = describe(array);
  Value base = descriptor.alignedPtr(builder, builder.getLoc());
  return builder.advance(base, array.getType(),
                         descriptor.offset(builder, builder.getLoc()));
}

SmallVector<Value> HostLowering::unpackArguments(TypeRange argumentTypes,
                                                 Value slots) {
  int64_t position = 0;
  auto next = [&] { return builder.loadSlot(slots, position++); };
  return llvm::map_to_vector(argumentTypes, [&](Type type) -> Value {
    if (auto pair = dyn_cast<ComplexType>(type)) {
      Value re = builder.fromSlot(next(), pair.getElementType());
      Value im = builder.fromSlot(next(), pair.getElementType());
      return complex::CreateOp::create(builder, type, re, im);
    }
    auto array = dyn_cast<MemRefType>(type);
    if (!array)
      return builder.fromSlot(next(), type);
    Value address =
        LLVM::IntToPtrOp::create(builder, builder.getPointerType(), next());
    SmallVector<Value> fields(2 * array.getRank());
    std::generate(fields.begin(), fields.end(), next);
    return createArray(array, address,
                       ArrayRef(fields).take_front(array.getRank()),
                       ArrayRef(fields).take_back(array.getRank()));
  });
}

Value HostLowering::callRuntime(StringRef name, SmallVector<Value> arguments) {
  arguments.insert(arguments.begin(), entry.getArgument(0));
  return builder.call(name, builder.getI32Type(), arguments);
}

void HostLowering::returnOnFailure(Value status) {
  Block *before = builder.getInsertionBlock();
  Block *after = before->splitBlock(builder.getInsertionPoint());
  builder.setInsertionPointToEnd(before);
  Value ok = LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::eq, status,
                                  builder.getInt(0, 32));
  LLVM::CondBrOp::create(builder, ok, after, ValueRange(), exit, status);
  builder.setInsertionPointToStart(after);
}

Value HostLowering::getScratch(int64_t slots) {
  auto type = cast<LLVM::LLVMArrayType>(scratch.getElemType());
  if (slots > int64_t(type.getNumElements()))
    scratch.setElemType(LLVM::LLVMArrayType::get(builder.getI64Type(), slots));
  return scratch;
}

/// Builds the TileFlowKernel of a launch. Its code is linked in later.
Value HostLowering::getKernel(gpu::LaunchFuncOp launch, gpu::GPUFuncOp kernel) {
  std::string code = target == Target::Cuda
                         ? getCubinName(launch.getKernelModuleName())
                         : kernel.getName().str();
  if (!builder.symbols.lookup(code) && target == Target::Cuda)
    builder.createSymbol<LLVM::GlobalOp>(
        builder.getI8Type(), /*isConstant=*/true, LLVM::Linkage::External, code,
        Attribute());
  else if (!builder.symbols.lookup(code))
    builder.createSymbol<LLVM::LLVMFuncOp>(
        code,
        LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), {}));
  int64_t threads = LinearExpr(launch.getBlockSizeX()).getConstant();
  Value address = builder.createStruct("kernel", /*isConstant=*/false, [&] {
    return SmallVector<Value>{
        builder.createString(kernel.getName()),
        LLVM::AddressOfOp::create(builder, builder.getPointerType(), code),
        builder.getInt(threads, 32),
        builder.getInt(
            tile::getSharedOffsets(kernel.getWorkgroupAttributions()).back(),
            32),
        LLVM::ZeroOp::create(builder, builder.getPointerType())};
  });
  kernels.push_back(address.getDefiningOp<LLVM::AddressOfOp>().getGlobalName());
  return address;
}

/// Lets a caller load all kernels before the first call.
void HostLowering::listKernels() {
  builder.setInsertionPointToStart(&entry.getBody().front());
  Type pointer = builder.getPointerType();
  auto address =
      builder
          .createStruct(
              "kernels", /*isConstant=*/true,
              [&] {
                SmallVector<Value> list;
                for (StringRef name : kernels)
                  list.push_back(
                      LLVM::AddressOfOp::create(builder, pointer, name));
                list.push_back(LLVM::ZeroOp::create(builder, pointer));
                return list;
              })
          .getDefiningOp<LLVM::AddressOfOp>();
  auto list = builder.symbols.lookup<LLVM::GlobalOp>(address.getGlobalName());
  address.erase();
  list.setLinkage(LLVM::Linkage::External);
  (void)builder.symbols.rename(list, kKernelListName);
}

void HostLowering::lower(gpu::LaunchFuncOp launch) {
  Location loc = launch.getLoc();
  SmallVector<Value> parameters;
  for (Value operand : launch.getKernelOperands()) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    if (!type) {
      parameters.push_back(builder.toSlot(operand));
      continue;
    }
    parameters.push_back(getAddress(operand));
    MemRefDescriptor array = describe(operand);
    for (auto [dim, stride] : llvm::enumerate(type.getStridesAndOffset().first))
      if (ShapedType::isDynamic(stride))
        parameters.push_back(array.stride(builder, loc, dim));
    for (int64_t dim = 0; target == Target::Sim && dim < type.getRank(); ++dim)
      parameters.push_back(array.size(builder, loc, dim));
  }
  Value slots = getScratch(parameters.size());
  for (auto [position, parameter] : llvm::enumerate(parameters))
    LLVM::StoreOp::create(
        builder, parameter,
        builder.advance(slots, builder.getI64Type(), builder.getInt(position)));
  auto kernel =
      builder.symbols.lookup<gpu::GPUModuleOp>(launch.getKernelModuleName())
          .lookupSymbol<gpu::GPUFuncOp>(launch.getKernelName());
  SmallVector<Value> arguments{getKernel(launch, kernel),
                               builder.toInt64(launch.getGridSizeX())};
  StringRef name = kernel->hasAttr(tile::kResidentAttr)
                       ? "tileflow_launch_resident"
                       : "tileflow_launch";
  Value cluster = launch.getClusterSizeX(),
        shared = launch.getDynamicSharedMemorySize();
  if (cluster || shared) {
    name = "tileflow_launch_clusters";
    arguments.push_back(cluster ? builder.toInt64(cluster) : builder.getInt(1));
    arguments.push_back(shared ? builder.toSlot(shared) : builder.getInt(0));
  }
  arguments.append({slots, builder.getInt(parameters.size())});
  returnOnFailure(callRuntime(name, arguments));
}

Value HostLowering::lower(tile::CountClustersOp count) {
  returnOnFailure(callRuntime("tileflow_count_clusters",
                              {builder.toInt64(count.getSize()), scratch}));
  return builder.fromSlot(builder.loadSlot(scratch, 0), count.getType());
}

Value HostLowering::lower(df::TransientOp transient) {
  MemRefType type = transient.getType();
  SmallVector<Value> sizes(type.getRank()), strides(type.getRank());
  Value count = builder.getInt(1), overflows = builder.getInt(0, 1);
  auto multiply = [&](Value factor) {
    auto product = arith::MulUIExtendedOp::create(builder, count, factor);
    count = product.getLow();
    overflows = arith::OrIOp::create(
        builder, overflows,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ne,
                              product.getHigh(), builder.getInt(0)));
  };
  for (int64_t dim : llvm::reverse(llvm::seq(type.getRank()))) {
    sizes[dim] =
        arith::MaxSIOp::create(builder,
                               builder.toInt64(df::createSize(
                                   builder, builder.getLoc(), transient, dim)),
                               builder.getInt(0));
    strides[dim] = count;
    multiply(sizes[dim]);
  }
  multiply(builder.getInt(tile::getElementBytes(type)));
  Value bytes =
      arith::SelectOp::create(builder, overflows, builder.getInt(-1), count);
  auto slot = transient->getAttrOfType<IntegerAttr>(df::kSlotAttr);
  returnOnFailure(
      slot ? callRuntime("tileflow_allocate_slot",
                         {builder.getInt(slot.getInt()), bytes, scratch})
           : callRuntime("tileflow_allocate", {bytes, scratch}));
  return createArray(
      type, LLVM::LoadOp::create(builder, builder.getPointerType(), scratch),
      sizes, strides);
}

Value HostLowering::lower(df::PartsOp parts) {
  MemRefDescriptor source = describe(parts.getSource());
  Value two = builder.getInt(2);
  SmallVector<Value> sizes, strides;
  for (int64_t dim : llvm::seq(parts.getSource().getType().getRank())) {
    sizes.push_back(source.size(builder, parts.getLoc(), dim));
    strides.push_back(arith::MulIOp::create(
        builder, source.stride(builder, parts.getLoc(), dim), two));
  }
  sizes.push_back(two);
  strides.push_back(builder.getInt(1));
  return createArray(parts.getType(), getAddress(parts.getSource()), sizes,
                     strides);
}

Value HostLowering::lower(df::ReadOp read) {
  Location loc = read.getLoc();
  Value address = getAddress(read.getArray());
  for (auto [dim, subscript] : llvm::enumerate(df::getSubscripts(read))) {
    Value index = builder.toInt64(subscript.materialize(builder, loc));
    address = builder.advance(
        address, read.getType(),
        arith::MulIOp::create(
            builder, index,
            describe(read.getArray()).stride(builder, loc, dim)));
  }
  returnOnFailure(
      callRuntime("tileflow_fetch",
                  {scratch, address,
                   builder.getInt(tile::getElementBytes(read.getType()))}));
  return builder.fromSlot(builder.loadSlot(scratch, 0), read.getType());
}

Value HostLowering::lower(tile::FaultFlagOp flag) {
  returnOnFailure(
      callRuntime("tileflow_fault_flag",
                  {builder.createString(flag.getMessage()), scratch}));
  return createArray(
      flag.getType(),
      LLVM::LoadOp::create(builder, builder.getPointerType(), scratch), {}, {});
}

void HostLowering::lower(df::AssertOp check) {
  Block *before = check->getBlock(), *after = before->splitBlock(check);
  Block *fails = builder.createBlock(after);
  Value message = builder.createString(
      df::atSourceLine(check.getLoc(), check.getMessage()));
  LLVM::BrOp::create(builder, callRuntime("tileflow_fail", {message}), exit);
  builder.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(builder, check.getCondition(), after, fails);
}

/// Tells the runtime where each iteration of a loop of launches ends, so that
/// it can replay them or stop. Gives the calls, whose status is yet to be
/// checked.
SmallVector<Value> HostLowering::markIterations(func::FuncOp program) {
  SetVector<Operation *> loops;
  program.walk([&](gpu::LaunchFuncOp launch) {
    if (auto loop = launch->getParentOfType<LoopLikeOpInterface>())
      loops.insert(loop);
  });
  SmallVector<Operation *> ends;
  // The first mark starts the recording, so one on entry covers the whole call.
  if (program->hasAttr(df::kReplayAttr))
    ends.push_back(&program.front().front());
  for (Operation *loop : loops)
    ends.push_back(loop->getRegions().back().front().getTerminator());
  return llvm::map_to_vector(ends, [&](Operation *end) {
    builder.moveTo(end);
    return callRuntime("tileflow_end_iteration", {});
  });
}

LogicalResult HostLowering::lower(func::FuncOp program) {
  builder.setLoc(program.getLoc());
  builder.symbols.remove(program);
  Type pointer = builder.getPointerType(), status = builder.getI32Type();
  entry = builder.createSymbol<LLVM::LLVMFuncOp>(
      kEntryName, LLVM::LLVMFunctionType::get(status, {pointer, pointer}));
  builder.setInsertionPointToStart(entry.addEntryBlock(builder));
  scratch = LLVM::AllocaOp::create(
      builder, pointer, LLVM::LLVMArrayType::get(builder.getI64Type(), 1),
      builder.getInt(1));
  SmallVector<Value> arguments =
      unpackArguments(program.getArgumentTypes(), entry.getArgument(1));
  ExchangeLowering exchanges(program);
  SmallVector<Value> iterationEnds = markIterations(program);
  if (failed(lowerControlFlow(program)))
    return failure();

  IRRewriter rewriter(builder.getContext());
  Block *first = &program.front();
  rewriter.inlineRegionBefore(program.getBody(), entry.getBody(),
                              entry.getBody().end());
  rewriter.mergeBlocks(first, &entry.getBody().front(), arguments);
  program.erase();
  exit = builder.createBlock(&entry.getBody(), entry.getBody().end(), status,
                             builder.getLoc());
  LLVM::ReturnOp::create(builder, exit->getArguments());

  for (Value end : iterationEnds) {
    builder.setInsertionPointAfterValue(end);
    returnOnFailure(end);
  }

  auto describeArray = [&](Value array) { return describe(array); };
  auto reserve = [&](int64_t slots) { return getScratch(slots); };
  auto callOrReturn = [&](StringRef name, SmallVector<Value> operands) {
    returnOnFailure(callRuntime(name, std::move(operands)));
  };
  HostServices host{describeArray, reserve, callOrReturn};

  // Splitting a block moves the ops after the split, so the last come first.
  SmallVector<Operation *> ops;
  entry.walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : llvm::reverse(ops)) {
    builder.moveTo(op);
    bool lowered = true;
    TypeSwitch<Operation *>(op)
        .Case<gpu::LaunchFuncOp, df::AssertOp>(
            [&](auto typed) { lower(typed); })
        .Case<df::TransientOp, df::PartsOp, df::ReadOp, tile::FaultFlagOp,
              tile::CountClustersOp>([&](auto typed) {
          op->getResult(0).replaceAllUsesWith(lower(typed));
        })
        .Case<df::GemmOp, df::CholeskyOp, df::SolveOp>(
            [&](Operation *) { lowerLibraryOp(builder, op, host); })
        .Case<df::ExchangeStartOp, df::ExchangeWaitOp, df::ExchangeCompareOp>(
            [&](auto typed) { exchanges.lower(builder, typed, host); })
        .Case([&](memref::DeallocOp release) {
          returnOnFailure(callRuntime("tileflow_release",
                                      {getAddress(release.getMemref())}));
        })
        .Case([&](func::ReturnOp) {
          LLVM::BrOp::create(builder, builder.getInt(0, 32), exit);
        })
        .Default([&](Operation *) { lowered = isa<df::ShapeOp>(op); });
    if (lowered)
      op->erase();
  }
  listKernels();
  return success();
}

namespace {
struct HostToLLVM : tileflow::impl::HostToLLVMPassBase<HostToLLVM> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto programs = module.getOps<func::FuncOp>();
    if (!llvm::hasSingleElement(programs)) {
      emitError(module.getLoc(), "expected one func.func");
      return signalPassFailure();
    }
    if (failed(HostLowering(module, target).lower(*programs.begin())) ||
        failed(lowerComputation(module, /*forGpu=*/false)))
      signalPassFailure();
  }
};
} // namespace
