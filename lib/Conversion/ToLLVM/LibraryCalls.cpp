//===- LibraryCalls.cpp - Library ops as calls of the runtime -------------===//

#include "LibraryCalls.h"
#include "Records.h"

#include "TileFlow/Runtime/Libraries.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tileflow;

static TileFlowElement getElement(Value array) {
  Type type = getElementTypeOrSelf(array);
  if (auto pair = dyn_cast<ComplexType>(type))
    return pair.getElementType().isF32() ? TILEFLOW_COMPLEX64
                                         : TILEFLOW_COMPLEX128;
  return type.isF64()   ? TILEFLOW_FLOAT64
         : type.isF32() ? TILEFLOW_FLOAT32
         : type.isF16() ? TILEFLOW_FLOAT16
                        : TILEFLOW_BFLOAT16;
}

static void lowerGemm(LLVMBuilder &builder, df::GemmOp gemm,
                      const HostServices &host) {
  Records records(builder, host);
  // The members of a TileFlowGemm.
  SmallVector<Value> members{builder.getInt(getElement(gemm.getLeft()))};
  for (ValueRange scale : {gemm.getAlpha(), gemm.getBeta()}) {
    for (Value part : scale)
      members.push_back(
          part.getType().isF64()
              ? part
              : arith::ExtFOp::create(builder, builder.getF64Type(), part));
    if (scale.size() == 1)
      members.push_back(builder.getInt(0));
  }
  for (int64_t rank : gemm.getGroupRanks())
    members.push_back(builder.getInt(rank));
  for (Value array : {gemm.getLeft(), gemm.getRight(), gemm.getResult()})
    members.push_back(records.addArray(array));

  Value done = records.add(builder.getInt(0));
  host.call(gemm->hasAttr(df::kSymmetricAttr) ? "tileflow_symmetric_gemm"
                                              : "tileflow_gemm",
            {records.add(members), done});
  gemm.getDone().replaceAllUsesWith(
      builder.fromSlot(builder.loadSlot(done, 0), builder.getI1Type()));
}

void tileflow::lowerLibraryOp(LLVMBuilder &builder, Operation *op,
                              const HostServices &host) {
  if (auto gemm = dyn_cast<df::GemmOp>(op))
    return lowerGemm(builder, gemm, host);
  Records records(builder, host);
  SmallVector<Value> arguments{builder.getInt(getElement(op->getOperand(0)))};
  for (Value matrix : op->getOperands().drop_back())
    arguments.push_back(records.addArray(matrix));
  arguments.push_back(records.getAddress(op->getOperands().back()));
  host.call(isa<df::SolveOp>(op) ? "tileflow_solve" : "tileflow_cholesky",
            arguments);
}
