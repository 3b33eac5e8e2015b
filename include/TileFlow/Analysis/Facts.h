//===- Facts.h - What passes tell a caller, as JSON -------------*- C++ -*-===//

#ifndef TILEFLOW_ANALYSIS_FACTS_H
#define TILEFLOW_ANALYSIS_FACTS_H

#include "TileFlow/Dialect/Dataflow/LinearExpr.h"

#include "llvm/Support/JSON.h"

namespace mlir::tileflow {

/// Names a remark whose one argument has JSON as its value.
inline constexpr StringLiteral kFactRemark = "fact";

/// Reports a fact about the kernel or variant `subject`.
void remarkFact(Location loc, StringRef subject, StringRef key,
                const llvm::json::Value &value);

/// JSON holds UTF-8 alone, which names and paths need not be.
std::string toText(StringRef bytes);

/// A size as an expression of the program's scalar arguments, in the form of
/// CAPI.h; null if it is not one.
llvm::json::Value describeSize(OpFoldResult size, unsigned depth = 0);

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_FACTS_H
