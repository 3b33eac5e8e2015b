//===- Divisibility.cpp - Powers of two that divide an index --------------===//

#include "TileFlow/Analysis/Divisibility.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tileflow;

static constexpr int64_t kMaxDivisor = tile::kMaxTileElements;
static constexpr unsigned kMaxSearchDepth = 6;

/// What an attribute of a kernel's argument promises, or 1.
static int64_t getPromise(Value value, StringRef name) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    if (auto kernel =
            dyn_cast<tile::KernelOp>(argument.getOwner()->getParentOp()))
      if (auto promise = kernel.getArgAttrOfType<IntegerAttr>(
              argument.getArgNumber(), name))
        return llvm::MinAlign(promise.getValue().sextOrTrunc(64).getZExtValue(),
                              kMaxDivisor);
  return 1;
}

static int64_t divisorOf(const LinearExpr &expr, unsigned depth);

static int64_t divisorOfAtom(Value atom, unsigned depth) {
  if (depth == kMaxSearchDepth)
    return 1;
  auto of = [&](Value value) {
    return divisorOf(LinearExpr(value), depth + 1);
  };
  if (scf::ForOp loop = scf::getForInductionVarOwner(atom))
    return std::min(of(loop.getLowerBound()), of(loop.getStep()));
  Operation *op = atom.getDefiningOp();
  if (isa_and_present<arith::MinSIOp, arith::MaxSIOp>(op))
    return std::min(of(op->getOperand(0)), of(op->getOperand(1)));
  if (isa_and_present<arith::AndIOp>(op))
    return std::max(of(op->getOperand(0)), of(op->getOperand(1)));
  if (isa_and_present<arith::MulIOp>(op))
    return std::min(of(op->getOperand(0)) * of(op->getOperand(1)), kMaxDivisor);
  return getPromise(atom, tile::kMultipleOfAttr);
}

static int64_t divisorOf(const LinearExpr &expr, unsigned depth) {
  int64_t divisor = std::gcd(expr.getConstant(), kMaxDivisor);
  for (auto [atom, factor] : expr.getTerms())
    divisor = std::gcd(divisor, factor * divisorOfAtom(atom, depth));
  return divisor;
}

int64_t tileflow::getDivisor(const LinearExpr &expr) {
  return divisorOf(expr, 0);
}

int64_t tileflow::getRowAlignment(Value array) {
  int64_t bytes = tile::getElementBytes(array.getType());
  auto assumed = array.getDefiningOp<memref::AssumeAlignmentOp>();
  if (!assumed)
    return std::max(bytes, getPromise(array, tile::kAlignmentAttr));
  int64_t alignment = assumed.getAlignment();
  if (assumed.getType().getRank() <= 1)
    return alignment;
  auto view = assumed.getMemref().getDefiningOp<memref::ReinterpretCastOp>();
  if (!view)
    return bytes;
  SmallVector<OpFoldResult> strides = view.getMixedStrides();
  for (OpFoldResult stride : ArrayRef(strides).drop_back())
    alignment = std::min(alignment, getDivisor(stride) * bytes);
  return alignment;
}

AccessWidth tileflow::getAlignedWidth(tile::AccessOpInterface access) {
  MemRefType type = access.getArray().getType();
  if (!access.getRowAxis())
    return {1, "it does not run along the array's rows"};
  if (!type.isLastDimUnitStride())
    return {1, "the stride is not known to be 1"};
  int64_t bytes = tile::getElementBytes(type);
  AccessWidth width{tile::kVectorBytes / bytes, "that is the widest access"};
  auto limit = [&](int64_t elements, StringRef reason) {
    if (elements < width.elements)
      width = {elements, reason};
  };
  limit(getRowAlignment(access.getArray()) / bytes,
        "rows are not known to be aligned");
  Value origin = access.getOrigin().back();
  limit(origin.getType().isIndex() ? getDivisor(origin) : 1,
        "it starts at an offset in the row");
  for (auto [axis, size] :
       llvm::enumerate(tile::getShape(access.getValue().getType())))
    if (size > 1 && axis != access.getRowAxis())
      limit(getDivisor(access.getStep(type.getRank() - 1, axis)),
            "another axis moves along the row");
  return width;
}
