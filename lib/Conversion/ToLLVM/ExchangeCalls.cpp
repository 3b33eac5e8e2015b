//===- ExchangeCalls.cpp - Exchanges as calls of the runtime --------------===//

#include "ExchangeCalls.h"
#include "Records.h"

#include "TileFlow/Dialect/Dataflow/LinearExpr.h"
#include "TileFlow/Runtime/Exchanges.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tileflow;

static int64_t getKind(Value array, func::FuncOp program) {
  Type type = getElementTypeOrSelf(array);
  auto argument = dyn_cast<BlockArgument>(array);
  bool isUnsigned = argument && program.getArgAttr(argument.getArgNumber(),
                                                   df::kUnsignedAttr);
  return type.isInteger(1)        ? TILEFLOW_KIND_BOOL
         : type.isBF16()          ? TILEFLOW_KIND_BFLOAT
         : isa<FloatType>(type)   ? TILEFLOW_KIND_FLOAT
         : isa<ComplexType>(type) ? TILEFLOW_KIND_COMPLEX
         : isUnsigned             ? TILEFLOW_KIND_UINT
                                  : TILEFLOW_KIND_INT;
}

/// With the number of iterations if that is a constant, which ranks must share.
static std::string describeLoop(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop)
    return "repeatedly";
  LinearExpr step(loop.getStep());
  LinearExpr span =
      LinearExpr(loop.getUpperBound()) - LinearExpr(loop.getLowerBound());
  if (!span.isConstant() || !step.isConstant() || step.getConstant() < 1)
    return "repeatedly";
  return std::to_string(
             llvm::divideCeilSigned(span.getConstant(), step.getConstant())) +
         " times";
}

/// As in `cells('A', 'B'), 10 times [edges('C')]`.
static std::string describeExchanges(Operation *op) {
  if (auto start = dyn_cast<df::ExchangeStartOp>(op))
    return df::getUserName(start.getHandler()) + "(" +
           df::listUserNames(start.getArrays()) + ")";
  SmallVector<std::string> parts;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      if (std::string part = describeExchanges(&inner); !part.empty())
        parts.push_back(part);
  std::string text = llvm::join(parts, ", ");
  if (text.empty() || !isa<LoopLikeOpInterface>(op))
    return text;
  return describeLoop(op) + " [" + text + "]";
}

ExchangeLowering::ExchangeLowering(func::FuncOp program)
    : plan(describeExchanges(program)) {
  program.walk([&](df::ExchangeStartOp start) {
    for (Value array : start.getArrays())
      kinds[start].push_back(getKind(array, program));
  });
}

static Value getPointer(LLVMBuilder &builder, Value handler) {
  return LLVM::IntToPtrOp::create(builder, builder.getPointerType(), handler);
}

void ExchangeLowering::lower(LLVMBuilder &builder, df::ExchangeStartOp start,
                             const HostServices &host) const {
  Records records(builder, host);
  // The members of one TileFlowArray after another.
  SmallVector<Value> members;
  for (auto [position, array] : llvm::enumerate(start.getArrays())) {
    auto type = cast<MemRefType>(array.getType());
    MemRefDescriptor descriptor = host.describe(array);
    auto dims = llvm::to_vector(llvm::seq(type.getRank()));
    auto *along = dims.begin() + start.getDim(position);
    std::rotate(dims.begin(), along, along + 1);
    SmallVector<Value> sizes, strides;
    for (int64_t dim : dims) {
      sizes.push_back(descriptor.size(builder, start.getLoc(), dim));
      strides.push_back(descriptor.stride(builder, start.getLoc(), dim));
    }
    members.append({records.getAddress(array),
                    builder.getInt(kinds.at(start)[position]),
                    builder.getInt(8 * tile::getElementBytes(type)),
                    builder.getInt(type.getRank()), records.add(sizes),
                    records.add(strides)});
  }
  Value handle = records.add(builder.getInt(0));
  host.call("tileflow_exchange_start",
            {getPointer(builder, start.getHandler()), records.add(members),
             builder.getInt(int64_t(start.getArrays().size())), handle});
  start.getHandle().replaceAllUsesWith(builder.loadSlot(handle, 0));
}

void ExchangeLowering::lower(LLVMBuilder &builder, df::ExchangeWaitOp wait,
                             const HostServices &host) const {
  host.call(
      "tileflow_exchange_wait",
      {getPointer(builder, wait.getStart().getHandler()), wait.getHandle()});
}

void ExchangeLowering::lower(LLVMBuilder &builder,
                             df::ExchangeCompareOp compare,
                             const HostServices &host) const {
  host.call(
      "tileflow_exchange_compare",
      {getPointer(builder, compare.getHandler()), builder.createString(plan)});
}
