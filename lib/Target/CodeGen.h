//===- CodeGen.h - LLVM's optimiser and back ends ---------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TARGET_CODEGEN_H
#define TILEFLOW_LIB_TARGET_CODEGEN_H

#include "mlir/IR/Operation.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::tileflow {

/// Registers the back ends of this machine and of NVPTX, once.
void initializeBackEnds();

/// Translates a module of LLVM dialect for a machine; null after an error.
std::unique_ptr<llvm::Module> translate(Operation *module,
                                        llvm::LLVMContext &context,
                                        llvm::TargetMachine &machine);

/// Optimises a module, and compiles it.
std::string generateCode(llvm::Module &module, llvm::TargetMachine &machine,
                         llvm::CodeGenFileType format);

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TARGET_CODEGEN_H
