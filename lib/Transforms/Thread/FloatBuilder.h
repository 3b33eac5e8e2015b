//===- FloatBuilder.h - Scalar arithmetic in f32 ----------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_THREAD_FLOATBUILDER_H
#define TILEFLOW_LIB_TRANSFORMS_THREAD_FLOATBUILDER_H

#include "TileFlow/Dialect/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Builders.h"

namespace mlir::tileflow {

class FloatBuilder : public ImplicitLocOpBuilder {
public:
  /// Inserts before `op`, with its location.
  explicit FloatBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Value constant(float value) {
    return arith::ConstantOp::create(*this, getF32FloatAttr(value));
  }
  Value word(uint32_t value) {
    return arith::ConstantOp::create(*this, getI32IntegerAttr(value));
  }
  Value widen(Value value) {
    if (value.getType().isF32())
      return value;
    return arith::ExtFOp::create(*this, getF32Type(), value);
  }
  Value round(Value value, Type type) {
    if (type.isF32())
      return value;
    return arith::TruncFOp::create(*this, type, value);
  }
  Value negate(Value a) { return arith::NegFOp::create(*this, a); }
  Value abs(Value a) { return math::AbsFOp::create(*this, a); }
  Value multiply(Value a, Value b) {
    return arith::MulFOp::create(*this, a, b);
  }
  Value fma(Value a, Value b, Value c) {
    return math::FmaOp::create(*this, a, b, c);
  }
  Value compare(arith::CmpFPredicate predicate, Value a, Value b) {
    return arith::CmpFOp::create(*this, predicate, a, b);
  }
  Value both(Value a, Value b) { return arith::AndIOp::create(*this, a, b); }
  Value select(Value condition, Value a, Value b) {
    return arith::SelectOp::create(*this, condition, a, b);
  }
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_THREAD_FLOATBUILDER_H
