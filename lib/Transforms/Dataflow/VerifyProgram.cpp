//===- VerifyProgram.cpp - Refuse what cannot be compiled -----------------===//

#include "Rewriting.h"
#include "TileFlow/Dialect/Dataflow/LinearExpr.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_VERIFYPROGRAMPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// NumPy's own limit on the dimensions of an array.
static constexpr int64_t kMaxRank = 64;
/// The analyses take more than linear time in these.
static constexpr int64_t kMaxIndicesAround = 64, kMaxRegionsAround = 200;
/// Lowered code has vectors, which LLVM may take apart element by element.
static constexpr int64_t kMaxVector = 1024;

static bool isArray(Type type) {
  auto array = dyn_cast<MemRefType>(type);
  return array && df::isScalar(array.getElementType()) && array.isStrided() &&
         !array.getMemorySpace();
}

static bool isSupported(Operation *op) {
  if (isa<math::FPowIOp, complex::BitcastOp, df::ResidentOp>(op))
    return false;
  if (isa<df::PartsOp>(op))
    return !op->getParentOfType<df::MapOp>();
  if (isa_and_present<df::DataflowDialect, arith::ArithDialect,
                      math::MathDialect, complex::ComplexDialect>(
          op->getDialect()) ||
      isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp,
          func::ReturnOp, memref::DimOp>(op))
    return true;
  // What the scheduling passes leave in host code.
  return isa<tile::LaunchOp, tile::FaultFlagOp, tile::CountClustersOp,
             gpu::LaunchFuncOp, memref::DeallocOp, memref::CastOp,
             memref::TransposeOp, memref::ReinterpretCastOp,
             memref::AssumeAlignmentOp, memref::ExtractStridedMetadataOp,
             memref::ExtractAlignedPointerAsIndexOp>(op) &&
         !op->getParentOfType<df::MapOp>();
}

/// Whether `op` picks one of two arrays in a program that is scheduled already.
/// No analysis of df could tell which.
static bool choosesKernelInput(Operation *op) {
  return isa<arith::SelectOp>(op) && isa<MemRefType>(op->getResultTypes()[0]) &&
         !holds<df::MapOp>(op->getParentOfType<func::FuncOp>());
}

static LogicalResult verifyNumbers(Operation *op, ArrayRef<int64_t> numbers) {
  for (int64_t number : numbers)
    if (number < -kMaxIndex || number > kMaxIndex)
      return op->emitError("a size, a stride or a number in a subscript is at "
                           "most 2^")
             << kMaxIndexBits << " in magnitude, not " << number;
  return success();
}

static LogicalResult verifyArrays(Operation *op, TypeRange types) {
  for (Type type : types) {
    if (!isArray(type))
      continue;
    auto array = cast<MemRefType>(type);
    if (array.getRank() > kMaxRank)
      return op->emitError("an array has at most ")
             << kMaxRank << " dimensions, not " << array.getRank();
    SmallVector<int64_t> numbers(array.getShape());
    if (auto layout = dyn_cast<StridedLayoutAttr>(array.getLayout())) {
      llvm::append_range(numbers, layout.getStrides());
      numbers.push_back(layout.getOffset());
    }
    llvm::erase(numbers, ShapedType::kDynamic);
    if (failed(verifyNumbers(op, numbers)))
      return failure();
  }
  return success();
}

static LogicalResult verifySubscripts(Operation *op) {
  SmallVector<int64_t> numbers;
  if (auto access = dyn_cast<df::AccessOpInterface>(op))
    access.getMap().walkExprs([&](AffineExpr expr) {
      if (auto literal = dyn_cast<AffineConstantExpr>(expr))
        numbers.push_back(literal.getValue());
    });
  return verifyNumbers(op, numbers);
}

static LogicalResult verifyNesting(Operation *op) {
  int64_t regions = 0, indices = 0;
  for (Operation *around = op; !isa<func::FuncOp>(around);
       around = around->getParentOp()) {
    auto map = dyn_cast<df::MapOp>(around);
    indices += map ? map.getRank() : isa<scf::ForOp, scf::WhileOp>(around);
    ++regions;
  }
  if (indices > kMaxIndicesAround)
    return op->emitError("loops and the indices of maps are nested more than ")
           << kMaxIndicesAround << " deep";
  if (regions > kMaxRegionsAround)
    return op->emitError("branches, loops and maps are nested more than ")
           << kMaxRegionsAround << " deep";
  return success();
}

/// Upstream's verifier skips a launch that is in a branch or a loop.
static LogicalResult verifyLaunch(gpu::LaunchFuncOp launch) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(
      launch, launch.getKernel());
  if (!kernel || !kernel.isKernel() ||
      launch.getKernel().getNestedReferences().size() != 1 ||
      !isa<gpu::GPUModuleOp>(kernel->getParentOp()))
    return launch.emitError("there is no kernel ") << launch.getKernel();
  auto given = launch.getKernelOperands().getTypes();
  if (!llvm::equal(given, kernel.getArgumentTypes()))
    return launch.emitError("the kernel ")
           << launch.getKernel() << " takes (" << kernel.getArgumentTypes()
           << "), but is given (" << given << ")";
  return success();
}

static WalkResult verifyVectors(Operation *op) {
  for (Type type : op->getResultTypes()) {
    auto vector = dyn_cast<VectorType>(type);
    if (vector && llvm::product_of(vector.getShape(), 1.0) > kMaxVector)
      return op->emitError("a vector has at most ")
             << kMaxVector << " elements, unlike " << type;
  }
  return WalkResult::advance();
}

static LogicalResult verifyOp(Operation *op) {
  if (failed(verifyArrays(op, op->getResultTypes())) ||
      failed(verifySubscripts(op)) ||
      (op->getNumRegions() && failed(verifyNesting(op))))
    return failure();
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
    return verifyLaunch(launch);
  if (isa<memref::GetGlobalOp>(op))
    return op->emitError("an array that is global, or a large constant, is not "
                         "supported; pass it as an argument");
  if (!isSupported(op))
    return op->emitOpError(
        "is not supported here; a program is made of df, arith, math, complex, "
        "scf.for, scf.if and scf.while, and what convert-to-df makes into "
        "those");
  bool makesArrays = isa<df::TransientOp, df::PartsOp, tile::FaultFlagOp>(op) ||
                     isa<memref::MemRefDialect>(op->getDialect()) ||
                     choosesKernelInput(op);
  for (Type type : op->getResultTypes())
    if (!df::isScalar(type) && !(makesArrays && isArray(type)))
      return op->emitOpError("cannot give a value of type ") << type;
  return success();
}

static LogicalResult verifyProgram(func::FuncOp program) {
  if (!program.getBody().hasOneBlock())
    return program.emitError("a program needs a body of one block");
  for (BlockArgument argument : program.getArguments()) {
    Type type = argument.getType();
    if (!df::isScalar(type) && !isArray(type))
      return program.emitError("argument '")
             << df::getUserName(argument) << "' has type " << type
             << ", which is neither a scalar nor a strided array";
  }
  if (failed(verifyArrays(program, program.getArgumentTypes())))
    return failure();
  WalkResult ops = program.getBody().walk<WalkOrder::PreOrder>(
      [](Operation *op) -> WalkResult {
        // It leads to an op that bufferisation has left, which is the culprit.
        if (op->getName().getStringRef() == "bufferization.to_tensor" &&
            !op->use_empty())
          return WalkResult::advance();
        return verifyOp(op);
      });
  if (ops.wasInterrupted())
    return failure();
  if (program.getNumResults())
    return program.emitError("a program returns nothing; pass an array marked "
                             "'df.result' instead");
  return success();
}

namespace {
struct VerifyProgram : tileflow::impl::VerifyProgramPassBase<VerifyProgram> {
  void runOnOperation() override {
    auto programs = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    // A call says more than the declaration that it needs.
    for (func::FuncOp program : programs)
      if ((!program.isExternal() || programs.size() == 1) &&
          failed(verifyProgram(program)))
        return signalPassFailure();
    if (getOperation().walk(verifyVectors).wasInterrupted())
      return signalPassFailure();
    if (programs.size() != 1) {
      emitError(getOperation().getLoc(), "expected one func.func, found ")
          << programs.size()
          << "; those that the program calls must be private";
      signalPassFailure();
    }
  }
};
} // namespace
