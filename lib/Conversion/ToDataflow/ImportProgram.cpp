//===- ImportProgram.cpp - Another compiler's module as a df program ------===//

#include "Foreign.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/ShapedOpInterfaces.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_IMPORTPROGRAMPASS
#include "TileFlow/Conversion/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static bool isForeign(Operation *op) {
  auto function = dyn_cast<func::FuncOp>(op);
  if (function && (function.getNumResults() || function.isExternal()))
    return true;
  StringRef dialect = op->getName().getDialectNamespace();
  return llvm::is_contained<StringRef>(
             {"affine", "bufferization", "cf", "linalg", "tensor"}, dialect) ||
         isa<func::CallOp, scf::ParallelOp, scf::ForallOp, memref::AllocOp,
             memref::AllocaOp, memref::AtomicRMWOp, memref::CopyOp,
             memref::LoadOp, memref::StoreOp, memref::SubViewOp, math::ClampFOp,
             math::FPowIOp, math::IsInfOp, math::IsNormalOp, math::SincosOp>(
             op);
}

static bool holdsForeignProgram(ModuleOp module) {
  // A module with kernels is past this stage.
  return llvm::none_of(module.getOps(),
                       [](Operation &op) {
                         return llvm::is_contained<StringRef>(
                             {"gpu", "llvm", "tile"},
                             op.getName().getDialectNamespace());
                       }) &&
         module
             .walk([](Operation *op) -> WalkResult {
               return failure(isForeign(op));
             })
             .wasInterrupted();
}

static Value createPower(ImplicitLocOpBuilder &builder, math::FPowIOp op) {
  Value base = op.getLhs();
  APInt count;
  if (matchPattern(op.getRhs(), m_ConstantInt(&count)) && count.sge(1) &&
      count.sle(4)) {
    Value power = base;
    while (--count != 0)
      power = arith::MulFOp::create(builder, power, base);
    return power;
  }
  // A narrower type would round an odd exponent.
  Type wide = builder.getF64Type();
  Value exponent = arith::SIToFPOp::create(builder, wide, op.getRhs());
  if (op.getType() == wide)
    return math::PowFOp::create(builder, base, exponent);
  Value power = math::PowFOp::create(
      builder, arith::ExtFOp::create(builder, wide, base), exponent);
  return arith::TruncFOp::create(builder, op.getType(), power);
}

/// Whether the magnitude of `x` is infinite, or else whether it is normal.
static Value createClassTest(ImplicitLocOpBuilder &builder, Value x,
                             bool isInfinite) {
  auto type = cast<FloatType>(x.getType());
  Value size = math::AbsFOp::create(builder, x);
  auto compare = [&](arith::CmpFPredicate predicate, const APFloat &bound) {
    return arith::CmpFOp::create(
        builder, predicate, size,
        arith::ConstantFloatOp::create(builder, type, bound));
  };
  const llvm::fltSemantics &format = type.getFloatSemantics();
  if (isInfinite)
    return compare(arith::CmpFPredicate::OEQ, APFloat::getInf(format));
  Value isFinite = compare(arith::CmpFPredicate::OLT, APFloat::getInf(format));
  return arith::AndIOp::create(builder, isFinite,
                               compare(arith::CmpFPredicate::OGE,
                                       APFloat::getSmallestNormalized(format)));
}

/// Rewrites the ops of math that some target lacks. Upstream's expansions swap
/// the bounds of a clamp, and give 0 to the power of -1 a sign.
static void expandMath(Operation *op) {
  if (!isa<math::ClampFOp, math::FPowIOp, math::IsInfOp, math::IsNormalOp,
           math::SincosOp>(op) ||
      !isConvertible(op))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value x = op->getOperand(0);
  SmallVector<Value> results;
  if (auto clamp = dyn_cast<math::ClampFOp>(op)) {
    Value capped = arith::MinimumFOp::create(builder, x, clamp.getMax());
    results = {arith::MaximumFOp::create(builder, capped, clamp.getMin())};
  } else if (auto power = dyn_cast<math::FPowIOp>(op)) {
    results = {createPower(builder, power)};
  } else if (isa<math::SincosOp>(op)) {
    results = {math::SinOp::create(builder, x),
               math::CosOp::create(builder, x)};
  } else {
    results = {createClassTest(builder, x, isa<math::IsInfOp>(op))};
  }
  IRRewriter(op).replaceOp(op, results);
}

/// An access through a view would escape the analyses and the bounds checks.
static LogicalResult refuseViews(ModuleOp module) {
  WalkResult result = module.walk([](df::AccessOpInterface access) {
    Operation *view = access.getArray().getDefiningOp();
    if (!isa_and_present<ViewLikeOpInterface>(view))
      return WalkResult::advance();
    view->emitOpError("is a view that cannot be folded into subscripts; only a "
                      "dense, row-major array can be reinterpreted");
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

/// Upstream's verifiers allow one, but its folders read out of bounds.
static LogicalResult refuseMissingDimensions(ModuleOp module) {
  WalkResult result = module.walk([](ShapedDimOpInterface op) -> WalkResult {
    auto type = cast<ShapedType>(op.getShapedValue().getType());
    std::optional<int64_t> dim = getConstantIntValue(op.getDimension());
    if (!dim || !type.hasRank() || (*dim >= 0 && *dim < type.getRank()))
      return success();
    return op->emitOpError("asks for dimension ")
           << *dim << " of an array that has " << type.getRank();
  });
  return failure(result.wasInterrupted());
}

static void addPreparation(OpPassManager &passes) {
  passes.addPass(createInlinerPass());
  passes.addPass(createSymbolDCEPass());
  passes.addPass(createConvertElementwiseToLinalgPass());
}

static void addConversions(OpPassManager &passes) {
  bufferization::OneShotBufferizePassOptions options;
  options.bufferizeFunctionBoundaries = options.allowUnknownOps = true;
  passes.addPass(bufferization::createOneShotBufferizePass(options));
  passes.addPass(createCanonicalizerPass());

  OpPassManager &program = passes.nest<func::FuncOp>();
  program.addPass(createLowerAffinePass());
  program.addPass(createParallelToDataflowPass());
  program.addPass(createLinalgToDataflowPass());
  program.addPass(createMemRefToDataflowPass());
  program.addPass(createSignatureToDataflowPass());
  program.addPass(createCanonicalizerPass());
  passes.addPass(createSymbolDCEPass());
}

namespace {
struct ImportProgram : tileflow::impl::ImportProgramPassBase<ImportProgram> {
  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager passes(ModuleOp::getOperationName());
    addPreparation(passes);
    addConversions(passes);
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(refuseMissingDimensions(module)))
      return signalPassFailure();
    if (!holdsForeignProgram(module))
      return markAllAnalysesPreserved();
    auto run = [&](void (*add)(OpPassManager &)) {
      OpPassManager passes(ModuleOp::getOperationName());
      add(passes);
      return runPipeline(passes, module);
    };
    if (failed(run(addPreparation)))
      return signalPassFailure();
    llvm::for_each(module.getOps<func::FuncOp>(), prepareTensors);
    if (failed(run(addConversions)) || failed(refuseViews(module)))
      return signalPassFailure();
    module.walk(expandMath);
  }
};
} // namespace
