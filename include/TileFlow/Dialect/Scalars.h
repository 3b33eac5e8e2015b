//===- Scalars.h - Kinds of scalar types ------------------------*- C++ -*-===//

#ifndef TILEFLOW_DIALECT_SCALARS_H
#define TILEFLOW_DIALECT_SCALARS_H

#include "mlir/IR/Types.h"

namespace mlir::tileflow {

/// Whether arithmetic on a type is taken not to wrap, so that it can be linear.
inline bool isWideInteger(Type type) {
  return type.isIndex() || type.isInteger(64);
}

inline bool isShortFloat(Type type) { return type.isF16() || type.isBF16(); }

} // namespace mlir::tileflow

#endif // TILEFLOW_DIALECT_SCALARS_H
