//===- Combiner.h - The combiners of reductions and updates -----*- C++ -*-===//

#ifndef TILEFLOW_DIALECT_COMBINER_H
#define TILEFLOW_DIALECT_COMBINER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tileflow {

using Combiner = arith::AtomicRMWKind;

/// Checks that `combiner` applies to `type`, or to its elements.
LogicalResult verifyCombiner(Operation *op, Combiner combiner, Type type);

/// The identity of `combiner` in `type`, which may be complex.
Value createIdentity(OpBuilder &builder, Location loc, Combiner combiner,
                     Type type);

/// Applies `combiner` to two values of one type, which may be complex.
Value createCombination(OpBuilder &builder, Location loc, Combiner combiner,
                        Value lhs, Value rhs);

} // namespace mlir::tileflow

#endif // TILEFLOW_DIALECT_COMBINER_H
