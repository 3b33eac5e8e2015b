//===- Number.h - Index arithmetic that reads as such -----------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_NUMBER_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_NUMBER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::tileflow {

/// An index or an i1. Its operators create ops wherever the builder stands when
/// they are applied. Divisions are unsigned, and comparisons signed.
class Number {
public:
  Number() = default;
  Number(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}
  Number(ImplicitLocOpBuilder &builder, int64_t constant)
      : Number(builder, arith::ConstantIndexOp::create(builder, constant)) {}

  operator Value() const { return value; }
  std::optional<int64_t> getConstant() const {
    return getConstantIntValue(value);
  }

#define TILEFLOW_DEFINE_OPERATOR(name, ...)                                    \
  template <typename T>                                                        \
  Number name(T other) const {                                                 \
    return {*builder, builder->createOrFold<__VA_ARGS__>(value, lift(other))}; \
  }
  TILEFLOW_DEFINE_OPERATOR(operator+, arith::AddIOp)
  TILEFLOW_DEFINE_OPERATOR(operator-, arith::SubIOp)
  TILEFLOW_DEFINE_OPERATOR(operator*, arith::MulIOp)
  TILEFLOW_DEFINE_OPERATOR(operator/, arith::DivUIOp)
  TILEFLOW_DEFINE_OPERATOR(operator%, arith::RemUIOp)
  TILEFLOW_DEFINE_OPERATOR(operator&, arith::AndIOp)
  TILEFLOW_DEFINE_OPERATOR(operator|, arith::OrIOp)
  TILEFLOW_DEFINE_OPERATOR(operator>>, arith::ShRUIOp)
  TILEFLOW_DEFINE_OPERATOR(ceilDiv, arith::CeilDivUIOp)
  TILEFLOW_DEFINE_OPERATOR(min, arith::MinSIOp)
  TILEFLOW_DEFINE_OPERATOR(max, arith::MaxSIOp)
#undef TILEFLOW_DEFINE_OPERATOR

#define TILEFLOW_DEFINE_COMPARISON(name, predicate)                            \
  template <typename T>                                                        \
  Number name(T other) const {                                                 \
    return {*builder,                                                          \
            builder->createOrFold<arith::CmpIOp>(                              \
                arith::CmpIPredicate::predicate, value, lift(other))};         \
  }
  TILEFLOW_DEFINE_COMPARISON(operator==, eq)
  TILEFLOW_DEFINE_COMPARISON(operator!=, ne)
  TILEFLOW_DEFINE_COMPARISON(operator<, slt)
  TILEFLOW_DEFINE_COMPARISON(operator<=, sle)
  TILEFLOW_DEFINE_COMPARISON(operator>=, sge)
#undef TILEFLOW_DEFINE_COMPARISON

  Number operator-() const { return *this * -1; }

  template <typename T, typename U>
  Number choose(T ifTrue, U ifFalse) const {
    Value first = lift(ifTrue);
    return {*builder, builder->createOrFold<arith::SelectOp>(value, first,
                                                             lift(ifFalse))};
  }

private:
  static Value lift(Value other) { return other; }
  Value lift(int64_t other) const { return Number(*builder, other); }

  ImplicitLocOpBuilder *builder = nullptr;
  Value value;
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_NUMBER_H
