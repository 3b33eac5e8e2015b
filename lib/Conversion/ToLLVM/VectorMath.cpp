//===- VectorMath.cpp - Math functions on whole CPU vectors ---------------===//
//
// LLVM would call libm once for each lane. glibc's libmvec has the same
// functions on AVX2 registers, within 4 ulp, as NumPy's own vector loops are.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::tileflow;

static constexpr int64_t kRegisterBytes = 32;

static bool isInLibmvec(Operation *op) {
  return isa<math::AcosOp, math::AcoshOp, math::AsinOp, math::AsinhOp,
             math::AtanOp, math::Atan2Op, math::AtanhOp, math::CbrtOp,
             math::CosOp, math::CoshOp, math::ErfOp, math::ErfcOp, math::ExpOp,
             math::Exp2Op, math::ExpM1Op, math::LogOp, math::Log10Op,
             math::Log1pOp, math::Log2Op, math::PowFOp, math::SinOp,
             math::SinhOp, math::TanOp, math::TanhOp>(op);
}

static void lowerToLibmvec(LLVMBuilder &builder, Operation *op) {
  auto type = dyn_cast<VectorType>(op->getResult(0).getType());
  if (!type || tile::getElementBytes(type) < 4)
    return;
  int64_t lanes = kRegisterBytes / tile::getElementBytes(type);
  if (type.getNumElements() < lanes)
    return;
  // The x86-64 vector ABI: AVX2, unmasked, the lanes, and a 'v' for each
  // operand.
  std::string name = llvm::formatv(
      "_ZGVdN{0}{1}_{2}{3}", lanes, std::string(op->getNumOperands(), 'v'),
      isa<math::PowFOp>(op) ? "pow" : op->getName().stripDialect(),
      type.getElementType().isF32() ? "f" : "");

  builder.moveTo(op);
  auto part = VectorType::get(lanes, type.getElementType());
  Value result = LLVM::PoisonOp::create(builder, type);
  for (int64_t first = 0; first < type.getNumElements(); first += lanes) {
    SmallVector<Value> parts;
    for (Value operand : op->getOperands())
      parts.push_back(
          LLVM::vector_extract::create(builder, part, operand, first));
    result = LLVM::vector_insert::create(
        builder, type, result, builder.call(name, part, parts), first);
  }
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

void tileflow::lowerVectorMath(LLVMBuilder &builder, Operation *function) {
  static const bool hasAvx2 = llvm::sys::getHostCPUFeatures().lookup("avx2");
  if (hasAvx2)
    function->walk([&](Operation *op) {
      if (isInLibmvec(op))
        lowerToLibmvec(builder, op);
    });
}
