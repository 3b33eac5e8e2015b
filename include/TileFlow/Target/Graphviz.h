//===- Graphviz.h - A picture of a program ----------------------*- C++ -*-===//

#ifndef TILEFLOW_TARGET_GRAPHVIZ_H
#define TILEFLOW_TARGET_GRAPHVIZ_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tileflow {

/// Writes a cluster of Graphviz, with a box for each outermost map or library
/// call, and an oval for each state of an array. `title` is one word.
void drawDataflow(func::FuncOp program, StringRef title, raw_ostream &output);

} // namespace mlir::tileflow

#endif // TILEFLOW_TARGET_GRAPHVIZ_H
