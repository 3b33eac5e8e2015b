//===- ExchangeOps.cpp - Verifiers of halo exchanges ----------------------===//

#include "TileFlow/Dialect/Dataflow/Exchanges.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tileflow;
using namespace mlir::tileflow::df;

bool df::communicates(Operation *op) {
  WalkResult found = op->walk<WalkOrder::PreOrder>([](Operation *inner) {
    if (isa<ExchangeStartOp, ExchangeWaitOp, ExchangeCompareOp>(inner))
      return WalkResult::interrupt();
    return isa<MapOp>(inner) ? WalkResult::skip() : WalkResult::advance();
  });
  return found.wasInterrupted();
}

std::string df::listUserNames(ValueRange arrays) {
  auto quote = [](Value array) { return "'" + getUserName(array) + "'"; };
  return llvm::join(llvm::map_to_vector(arrays, quote), ", ");
}

static LogicalResult verifyHandler(Operation *op, Value handler) {
  for (Operation *outer = op; outer; outer = outer->getParentOp())
    if (isa<MapOp, TaskletOp, ResidentOp>(outer))
      return op->emitOpError("belongs to the host, but is inside ")
             << outer->getName();
  auto argument = dyn_cast<BlockArgument>(handler);
  auto program =
      dyn_cast<func::FuncOp>(handler.getParentBlock()->getParentOp());
  if (!argument || !program || !argument.getOwner()->isEntryBlock() ||
      !program.getArgAttr(argument.getArgNumber(), kHandlerAttr))
    return op->emitOpError("needs as its handler an argument marked '")
           << kHandlerAttr << "'";
  return success();
}

static LogicalResult verifyArray(Operation *op, Value array, int64_t dim) {
  if (!isa<BlockArgument>(array) && !array.getDefiningOp<TransientOp>())
    return op->emitOpError("applies to arguments and transients only");
  int64_t rank = cast<MemRefType>(array.getType()).getRank();
  if (dim < 0 || dim >= rank)
    return op->emitOpError("puts the halo of '")
           << getUserName(array) << "' along dimension " << dim
           << ", but its rank is " << rank;
  return success();
}

LogicalResult HaloOp::verify() {
  Value array = getArray();
  if (failed(verifyHandler(*this, getHandler())) ||
      failed(verifyArray(*this, array, int64_t(getDim()))))
    return failure();
  Block *block = array.getParentBlock();
  auto comesLater = [&](Operation *user) {
    Operation *holder = block->findAncestorOpInBlock(*user);
    return user == *this || isa<ShapeOp>(user) ||
           (holder && (*this)->isBeforeInBlock(holder));
  };
  if ((*this)->getBlock() != block ||
      !llvm::all_of(array.getUsers(), comesLater))
    return emitOpError("must be the first use of '")
           << getUserName(array) << "', in the block that declares it";
  return success();
}

ExchangeWaitOp ExchangeStartOp::getWait() {
  return cast<ExchangeWaitOp>(*getHandle().user_begin());
}

LogicalResult ExchangeStartOp::verify() {
  if (failed(verifyHandler(*this, getHandler())))
    return failure();
  if (getArrays().empty())
    return emitOpError("needs at least one array");
  if (getDims() && getDims()->size() != getArrays().size())
    return emitOpError("has ") << getArrays().size() << " arrays, but "
                               << getDims()->size() << " dims";
  for (auto [position, array] : llvm::enumerate(getArrays()))
    if (failed(
            verifyArray(*this, array, getDims() ? (*getDims())[position] : 0)))
      return failure();
  if (!getHandle().hasOneUse() ||
      !isa<ExchangeWaitOp>(*getHandle().user_begin()) ||
      getWait()->getBlock() != (*this)->getBlock())
    return emitOpError("needs exactly one df.exchange_wait, in the same block");
  return success();
}

ExchangeStartOp ExchangeWaitOp::getStart() {
  return getHandle().getDefiningOp<ExchangeStartOp>();
}

LogicalResult ExchangeWaitOp::verify() {
  if (!getStart())
    return emitOpError("needs the result of a df.exchange_start");
  if (!llvm::equal(getArrays(), getStart().getArrays()))
    return emitOpError("must name the arrays of its start, ")
           << listUserNames(getStart().getArrays());
  return success();
}

LogicalResult ExchangeCompareOp::verify() {
  return verifyHandler(*this, getHandler());
}

#define GET_OP_CLASSES
#include "TileFlow/Dialect/Dataflow/ExchangeOps.cpp.inc"
