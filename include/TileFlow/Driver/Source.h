//===- Source.h - From a user's file to a module ----------------*- C++ -*-===//

#ifndef TILEFLOW_DRIVER_SOURCE_H
#define TILEFLOW_DRIVER_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::tileflow {

/// The contents of a file as MLIR's parser should get them, without a
/// byte-order mark. It refuses what would exhaust the parser's stack or memory.
llvm::Expected<StringRef> admitSource(StringRef contents, StringRef name);

/// Admits and parses text or bytecode.
OwningOpRef<ModuleOp> parseSource(StringRef contents, StringRef name,
                                  MLIRContext &context);

} // namespace mlir::tileflow

#endif // TILEFLOW_DRIVER_SOURCE_H
