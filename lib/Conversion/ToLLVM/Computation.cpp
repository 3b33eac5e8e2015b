//===- Computation.cpp - Arithmetic and control flow to LLVM --------------===//
//
// Upstream's patterns do the work. This file decides where each math function
// comes from, and removes LLVM's undefined behaviour from lanes that hold junk.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace mlir::tileflow;

static Value createInteger(ImplicitLocOpBuilder &builder, Type type,
                           const APInt &value) {
  TypedAttr attr = builder.getIntegerAttr(getElementTypeOrSelf(type), value);
  if (auto vector = dyn_cast<VectorType>(type))
    attr = DenseElementsAttr::get(vector, attr);
  return arith::ConstantOp::create(builder, attr);
}

/// Divides by 1 instead where the hardware would trap.
static void guardDivision(Operation *op, bool isSigned) {
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  APInt known;
  if (matchPattern(divisor, m_ConstantInt(&known)) &&
      known.isStrictlyPositive())
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type type = divisor.getType(), element = getElementTypeOrSelf(type);
  unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  auto equals = [&](Value value, const APInt &constant) -> Value {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, value,
                                 createInteger(builder, type, constant));
  };
  Value traps = equals(divisor, APInt::getZero(bits));
  if (isSigned) {
    Value isLeast = equals(dividend, APInt::getSignedMinValue(bits));
    traps = arith::OrIOp::create(
        builder, traps,
        arith::AndIOp::create(builder, isLeast,
                              equals(divisor, APInt::getAllOnes(bits))));
  }
  op->setOperand(1, arith::SelectOp::create(
                        builder, traps,
                        createInteger(builder, type, APInt(bits, 1)), divisor));
}

/// Squares and multiplies, without branches. A negative exponent gives the true
/// power rounded toward zero, and 0 for a base of 0.
static void expandPower(math::IPowIOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Type element = getElementTypeOrSelf(op.getType());
  unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  Value zero = createInteger(builder, op.getType(), APInt::getZero(bits));
  Value one = createInteger(builder, op.getType(), APInt(bits, 1));
  auto hasBit = [&](unsigned place) -> Value {
    Value bit =
        createInteger(builder, op.getType(), APInt::getOneBitSet(bits, place));
    return arith::CmpIOp::create(
        builder, arith::CmpIPredicate::ne,
        arith::AndIOp::create(builder, op.getRhs(), bit), zero);
  };
  Value power = one, square = op.getLhs();
  for (unsigned place = 0; place + 1 < bits; ++place) {
    power = arith::MulIOp::create(
        builder, power,
        arith::SelectOp::create(builder, hasBit(place), square, one));
    square = arith::MulIOp::create(builder, square, square);
  }
  Value size = arith::MaxSIOp::create(
      builder, op.getLhs(), arith::SubIOp::create(builder, zero, op.getLhs()));
  Value isFraction = arith::AndIOp::create(
      builder, hasBit(bits - 1),
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, size, one));
  op.replaceAllUsesWith(
      arith::SelectOp::create(builder, isFraction, zero, power).getResult());
  op.erase();
}

static arith::FastMathFlags getFlags(Operation *op) {
  auto flags = op->getAttrOfType<arith::FastMathFlagsAttr>("fastmath");
  return flags ? flags.getValue() : arith::FastMathFlags::none;
}

static void prepare(Operation *op) {
  if (auto power = dyn_cast<math::IPowIOp>(op))
    return expandPower(power);
  if (isa<arith::DivSIOp, arith::RemSIOp, arith::FloorDivSIOp,
          arith::CeilDivSIOp>(op))
    return guardDivision(op, /*isSigned=*/true);
  if (isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op))
    return guardDivision(op, /*isSigned=*/false);

  // Out of range these give poison, which could spread to a mask.
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op)) {
    OpBuilder builder(op->getNextNode());
    auto frozen =
        LLVM::FreezeOp::create(builder, op->getLoc(), op->getResult(0));
    op->getResult(0).replaceAllUsesExcept(frozen, frozen);
  }

  if (tile::mayContract(op))
    op->setAttr("fastmath", arith::FastMathFlagsAttr::get(
                                op->getContext(),
                                getFlags(op) | arith::FastMathFlags::contract));
}

/// Lowers what one instruction of the special function unit may compute.
/// libdevice would add three more, to scale subnormal numbers.
static void lowerApproximation(Operation *op) {
  if (!bitEnumContainsAll(getFlags(op), arith::FastMathFlags::afn) ||
      !op->getResult(0).getType().isF32())
    return;
  StringRef name;
  if (isa<math::Exp2Op>(op))
    name = "llvm.nvvm.ex2.approx.ftz.f32";
  else if (isa<math::Log2Op>(op))
    name = "llvm.nvvm.lg2.approx.ftz.f";
  else if (isa<math::SqrtOp>(op))
    name = "llvm.nvvm.sqrt.approx.ftz.f";
  else if (isa<math::RsqrtOp>(op))
    name = "llvm.nvvm.rsqrt.approx.ftz.f";
  else if (isa<arith::DivFOp>(op) &&
           matchPattern(op->getOperand(0), m_OneFloat()))
    name = "llvm.nvvm.rcp.approx.ftz.f";
  else
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  op->replaceAllUsesWith(LLVM::CallIntrinsicOp::create(
      builder, builder.getF32Type(), builder.getStringAttr(name),
      op->getOperands().take_back()));
  op->erase();
}

/// LLVM folds later, and some of upstream's folders add ops behind the driver's
/// back.
static ConversionConfig withoutFolding() {
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return config;
}

/// The contents of a module, without the modules in it.
static SmallVector<Operation *> getOwnOps(Operation *module) {
  SmallVector<Operation *> ops;
  for (Operation &op : module->getRegion(0).front())
    if (!isa<gpu::GPUModuleOp, gpu::BinaryOp>(op))
      ops.push_back(&op);
  return ops;
}

LogicalResult tileflow::lowerComputation(Operation *module, bool forGpu) {
  MLIRContext *context = module->getContext();
  LLVMTypeConverter types(context);
  RewritePatternSet first(context), patterns(context);

  for (Operation *root : getOwnOps(module))
    root->walk(prepare);

  ConversionTarget firstTarget(*context);
  if (forGpu) {
    module->walk(lowerApproximation);
    // These are single exact instructions; libdevice's sqrt is approximate.
    populateMathToLLVMConversionPatterns(types, first);
    firstTarget.markUnknownOpDynamicallyLegal([](Operation *op) {
      return !isa<math::SqrtOp, math::AbsFOp, math::AbsIOp, math::CopySignOp,
                  math::FloorOp, math::CeilOp, math::TruncOp, math::RoundEvenOp,
                  math::FmaOp>(op);
    });
    populateGpuToNVVMConversionPatterns(types, patterns, /*benefit=*/10);
  } else {
    // LLVM has no intrinsic for these, or upstream's expansion loses digits.
    populateMathToLibmConversionPatterns(first);
    firstTarget.markUnknownOpDynamicallyLegal([](Operation *op) {
      return !isa<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp,
                  math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp>(op);
    });
  }
  if (failed(applyPartialConversion(getOwnOps(module), firstTarget,
                                    std::move(first), withoutFolding())))
    return failure();

  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  populateComplexToLLVMConversionPatterns(types, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(types, patterns);
  populateFuncToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);

  ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect>();
  target.addLegalOp<UnrealizedConversionCastOp>();

  if (failed(applyFullConversion(getOwnOps(module), target, std::move(patterns),
                                 withoutFolding())))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  module->walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

LogicalResult tileflow::lowerControlFlow(Operation *function) {
  RewritePatternSet patterns(function->getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  ConversionTarget target(*function->getContext());
  target.markUnknownOpDynamicallyLegal(
      [](Operation *op) { return !isa<scf::SCFDialect>(op->getDialect()); });
  return applyPartialConversion(function, target, std::move(patterns),
                                withoutFolding());
}
