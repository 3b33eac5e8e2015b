//===- LibraryOps.cpp - Verifiers of the ops that call a library ----------===//

#include "TileFlow/Dialect/Dataflow/Dataflow.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tileflow::df;

/// Checks what every library asks for, given the array that it writes.
static LogicalResult verifyCall(Operation *op, Value written) {
  if (op->getParentOfType<MapOp>())
    return op->emitOpError("cannot call a library inside a map");
  Type element = getElementTypeOrSelf(written);
  if (!isa<Float32Type, Float64Type, ComplexType>(element))
    return op->emitOpError("computes in f32, f64 or complex numbers, not ")
           << element;
  return success();
}

std::array<int64_t, 4> GemmOp::getGroupRanks() {
  auto batch = std::min(int64_t(getBatch()), getResult().getType().getRank());
  int64_t left = getLeft().getType().getRank() - batch;
  int64_t right = getRight().getType().getRank() - batch;
  int64_t depth = (left + right - getResult().getType().getRank() + batch) / 2;
  return {batch, left - depth, right - depth, depth};
}

LogicalResult GemmOp::verify() {
  if (failed(verifyCall(*this, getResult())))
    return failure();
  auto [batch, rows, columns, depth] = getGroupRanks();
  if (std::min({rows, columns, depth}) < 1 ||
      batch + rows + columns != getResult().getType().getRank())
    return emitOpError("has ranks that leave no rows, columns and depth after ")
           << getBatch() << " of batch";

  Type operand = getElementTypeOrSelf(getLeft());
  Type sum = getElementTypeOrSelf(getResult());
  bool widens = isShortFloat(operand) && sum.isF32();
  if (operand != getElementTypeOrSelf(getRight()) ||
      (operand != sum && !widens))
    return emitOpError("cannot multiply ")
           << operand << " by " << getElementTypeOrSelf(getRight()) << " into "
           << sum;

  auto pair = dyn_cast<ComplexType>(sum);
  SmallVector<Type> parts(pair ? 2 : 1, pair ? pair.getElementType() : sum);
  if (!llvm::equal(getAlpha().getTypes(), parts) ||
      !llvm::equal(getBeta().getTypes(), parts))
    return emitOpError("expects each scale to be (") << parts << ")";
  return success();
}

/// A transient is dense, and overlaps no other array.
static LogicalResult verifyFactorization(Operation *op) {
  for (Value array : op->getOperands())
    if (!array.getDefiningOp<TransientOp>())
      return op->emitOpError("works on whole transients, which '")
             << getUserName(array) << "' is not";
  return verifyCall(op, op->getOperand(0));
}

LogicalResult CholeskyOp::verify() { return verifyFactorization(*this); }

LogicalResult SolveOp::verify() {
  if (getMatrix() == getSides() ||
      getElementTypeOrSelf(getMatrix()) != getElementTypeOrSelf(getSides()))
    return emitOpError("needs two distinct arrays of one element type");
  return verifyFactorization(*this);
}
