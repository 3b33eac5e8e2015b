//===- Combiner.h - The combiners of reductions and updates -----*- C++ -*-===//

#ifndef TILEFLOW_DIALECT_COMBINER_H
#define TILEFLOW_DIALECT_COMBINER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tileflow {

using Combiner = arith::AtomicRMWKind;

/// Checks that `combiner` applies to `type`, or to its elements.
inline LogicalResult verifyCombiner(Operation *op, Combiner combiner,
                                    Type type) {
  bool takesFloats = llvm::is_contained({Combiner::addf, Combiner::mulf,
                                         Combiner::maximumf, Combiner::minimumf,
                                         Combiner::maxnumf, Combiner::minnumf},
                                        combiner);
  Type element = getElementTypeOrSelf(type);
  if (combiner == Combiner::assign || element.isIndex() ||
      takesFloats != isa<FloatType>(element))
    return op->emitOpError("cannot combine ")
           << element << " with '" << stringifyEnum(combiner) << "'";
  return success();
}

} // namespace mlir::tileflow

#endif // TILEFLOW_DIALECT_COMBINER_H
