//===- Combiner.cpp - The combiners of reductions and updates -------------===//

#include "TileFlow/Dialect/Combiner.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;
using namespace mlir::tileflow;

LogicalResult tileflow::verifyCombiner(Operation *op, Combiner combiner,
                                       Type type) {
  bool takesFloats = llvm::is_contained({Combiner::addf, Combiner::mulf,
                                         Combiner::maximumf, Combiner::minimumf,
                                         Combiner::maxnumf, Combiner::minnumf},
                                        combiner);
  Type element = getElementTypeOrSelf(type);
  if (isa<ComplexType>(element) && combiner == Combiner::addf)
    return success();
  if (isa<ComplexType>(element) || combiner == Combiner::assign ||
      element.isIndex() || takesFloats != isa<FloatType>(element))
    return op->emitOpError("cannot combine ")
           << element << " with '" << stringifyEnum(combiner) << "'";
  return success();
}

Value tileflow::createIdentity(OpBuilder &builder, Location loc,
                               Combiner combiner, Type type) {
  if (combiner != Combiner::addf)
    return arith::getIdentityValue(combiner, type, builder, loc);
  // Adding +0 would turn -0 into +0, and so does not fold away.
  auto pair = dyn_cast<ComplexType>(type);
  TypedAttr zero =
      builder.getFloatAttr(pair ? pair.getElementType() : type, -0.0);
  if (!pair)
    return arith::ConstantOp::create(builder, loc, zero);
  return complex::ConstantOp::create(builder, loc, type,
                                     builder.getArrayAttr({zero, zero}));
}

Value tileflow::createCombination(OpBuilder &builder, Location loc,
                                  Combiner combiner, Value lhs, Value rhs) {
  if (!isa<ComplexType>(lhs.getType()))
    return arith::getReductionOp(combiner, builder, loc, lhs, rhs);
  assert(combiner == Combiner::addf && "complex numbers are only summed");
  return complex::AddOp::create(builder, loc, lhs, rhs);
}
