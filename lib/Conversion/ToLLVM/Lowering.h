//===- Lowering.h - What host code and kernels share ------------*- C++ -*-===//
//
// A kernel takes a run of 8-byte parameters. A scalar lies in the low bytes of
// one. An array takes the address of its first element and each stride that its
// type leaves open; on the simulator, its sizes follow.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_LIB_CONVERSION_TOLLVM_LOWERING_H
#define TILEFLOW_LIB_CONVERSION_TOLLVM_LOWERING_H

#include "TileFlow/Conversion/Passes.h"
#include "TileFlow/Dialect/Dataflow/Dataflow.h"
#include "TileFlow/Dialect/Tile/Tile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::tileflow {

/// Builds LLVM dialect, and the globals that it refers to, in one module.
class LLVMBuilder : public ImplicitLocOpBuilder {
public:
  explicit LLVMBuilder(Operation *module)
      : ImplicitLocOpBuilder(module->getLoc(), module->getContext()),
        symbols(module) {}

  /// Inserts before `op`, with its location.
  void moveTo(Operation *op) {
    setInsertionPoint(op);
    setLoc(op->getLoc());
  }

  Type getPointerType(unsigned addressSpace = 0) {
    return LLVM::LLVMPointerType::get(getContext(), addressSpace);
  }
  Value getInt(int64_t value, unsigned bits = 64);
  Value toInt64(Value index);

  /// The address `offset` elements of type `element` on.
  Value advance(Value pointer, Type element, Value offset);

  Value toSlot(Value scalar);
  Value fromSlot(Value slot, Type type);
  Value loadSlot(Value slots, int64_t position);

  /// Calls an external function; a null `result` is void.
  Value call(StringRef name, Type result, ValueRange arguments);

  /// PTX with no result, which no access to memory may pass. Its operands are
  /// predicates, i32, i64 or pointers.
  void createAssembly(StringRef code, ValueRange operands = {});

  /// A new global with a unique name; `fields` builds its members.
  Value createStruct(StringRef name, bool isConstant,
                     function_ref<SmallVector<Value>()> fields);
  /// The address of new shared memory; with no `bytes`, of the dynamic part.
  Value createShared(int64_t bytes);
  /// A new zero-terminated string.
  Value createString(StringRef text);

  /// Creates a symbol of the module, renaming it if need be.
  template <typename Op, typename... Arguments>
  Op createSymbol(Arguments &&...arguments) {
    OpBuilder detached(getContext());
    Op op =
        Op::create(detached, getLoc(), std::forward<Arguments>(arguments)...);
    symbols.insert(op, symbols.getOp()->getRegion(0).front().begin());
    return op;
  }

  SymbolTable symbols;

private:
  unsigned numGlobals = 0;
};

/// Replaces the math ops on vectors that this machine has a library function
/// for.
void lowerVectorMath(LLVMBuilder &builder, Operation *function);

/// Lowers the ops by which the blocks of a cuda kernel meet: grid barriers,
/// which share `counter`, and gathers from a cluster.
void lowerGridBarriers(LLVMBuilder &builder, Operation *function,
                       Value counter);
void lowerClusterGathers(LLVMBuilder &builder, LLVM::LLVMFuncOp function);

/// Lowers scf to cf.
LogicalResult lowerControlFlow(Operation *function);

/// Lowers the arith, math, cf, vector and memref ops that are left in a module.
LogicalResult lowerComputation(Operation *module, bool forGpu);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_CONVERSION_TOLLVM_LOWERING_H
