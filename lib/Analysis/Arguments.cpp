//===- Arguments.cpp - What a program does with its arguments -------------===//

#include "TileFlow/Analysis/Arguments.h"

#include "TileFlow/Analysis/AccessSummary.h"
#include "TileFlow/Dialect/Tile/Tile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::tileflow;

/// The argument of the kernel to which a launch passes an operand, or null.
static Value getParameter(OpOperand &use) {
  auto follow = [&](SymbolRefAttr name, OperandRange inputs) -> Value {
    auto kernel = SymbolTable::lookupNearestSymbolFrom<FunctionOpInterface>(
        use.getOwner(), name);
    return kernel.getArgument(use.getOperandNumber() -
                              inputs.getBeginOperandIndex());
  };
  if (auto launch = dyn_cast<tile::LaunchOp>(use.getOwner()))
    return follow(launch.getKernelAttr(), launch.getInputs());
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(use.getOwner()))
    return follow(launch.getKernel(), launch.getKernelOperands());
  return nullptr;
}

template <typename Effect>
static bool mayHave(Value array) {
  return llvm::any_of(array.getUses(), [&](OpOperand &use) {
    if (Value parameter = getParameter(use))
      return mayHave<Effect>(parameter);
    return hasEffect<Effect>(use.getOwner(), array) ||
           llvm::any_of(use.getOwner()->getResults(), [](Value result) {
             return isa<MemRefType>(result.getType()) &&
                    mayHave<Effect>(result);
           });
  });
}

bool tileflow::mayBeRead(Value array) {
  return mayHave<MemoryEffects::Read>(array);
}

bool tileflow::mayBeWritten(Value array) {
  return mayHave<MemoryEffects::Write>(array);
}

bool tileflow::needsContents(BlockArgument array) {
  Operation *first = nullptr;
  for (Operation *user : array.getUsers()) {
    if (isa<df::ShapeOp>(user))
      continue;
    if (!isa<df::AccessOpInterface>(user))
      return true;
    user = array.getOwner()->findAncestorOpInBlock(*user);
    first = !first || user->isBeforeInBlock(first) ? user : first;
  }
  if (!first)
    return false;
  AccessSummary summary(first);
  return llvm::any_of(summary.of(array), std::mem_fn(&Access::reads)) ||
         llvm::none_of(summary.of(array),
                       std::mem_fn(&Access::overwritesArray));
}

static df::MapOp getKernel(Operation *op) {
  df::MapOp kernel;
  while (auto outer = op->getParentOfType<df::MapOp>())
    op = kernel = outer;
  return kernel;
}

bool tileflow::canRunInPlace(const AccessSummary &program, Value input,
                             Value output) {
  // An op that the summary does not describe matters only if it takes one of
  // the two arrays.
  auto isOnlyAccessed = [](Value array) {
    return llvm::all_of(array.getUsers(),
                        llvm::IsaPred<df::AccessOpInterface, df::ShapeOp>);
  };
  if (llvm::any_of(program.of(input), std::mem_fn(&Access::writes)) ||
      (program.isOpaque() &&
       !(isOnlyAccessed(input) && isOnlyAccessed(output))))
    return false;
  for (const Access &write : program.of(output))
    for (Access read : program.of(input)) {
      if (!write.writes())
        continue;
      if (read.array != input || write.array != output)
        return false;
      // Barriers between inner maps are placed for distinct arrays.
      df::MapOp kernel = getKernel(write.op);
      if (kernel && kernel == getKernel(read.op) &&
          !getOutermostMaps(kernel).empty())
        return false;
      read.array = output;
      Reach reach = getReach(write, read);
      if (reach.inOrder || reach.acrossPoints)
        return false;
    }
  return true;
}
