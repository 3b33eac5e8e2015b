//===- TileArithmetic.cpp - Where cuTile's arithmetic is not NumPy's ------===//

#include "Arithmetic.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace mlir::tileflow;
using namespace mlir::tileflow::python;

std::string TileArithmetic::getDtype(Type type, bool isUnsigned) {
  if (type.isBF16())
    return "ct.bfloat16";
  return Arithmetic::getDtype(type, isUnsigned).replace(0, 2, "ct");
}

Expr TileArithmetic::reinterpret(const Expr &value, Type type) {
  return call("ct.bitcast", {value, getDtype(type)});
}

Expr TileArithmetic::function(const Twine &twine, ArrayRef<Expr> arguments) {
  std::string name = twine.str();
  if (name == "fmax" || name == "fmin")
    return call(name == "fmax" ? "ct.maximum" : "ct.minimum", arguments);
  return call("ct." + name, arguments);
}

Expr TileArithmetic::select(const Expr &condition, Expr ifTrue,
                            const Expr &ifFalse, Type type) {
  return call(
      "ct.where",
      {condition, ifFalse.isWeak ? typed(ifTrue, type) : ifTrue, ifFalse});
}

/// cuTile reads every literal as a float32, even in `ct.float64(0.1)`.
Expr TileArithmetic::spellConstant(Attribute value, Type type) {
  Expr literal = Arithmetic::spellConstant(value, type);
  auto real = dyn_cast<FloatAttr>(value);
  if (!real || !type.isF64() || !real.getValue().isFinite() ||
      double(float(real.getValueAsDouble())) == real.getValueAsDouble())
    return literal;
  return call(writer.need("_float64"), Expr(quote(literal.text)));
}

Expr TileArithmetic::combine(Combiner combiner, const Expr &a, const Expr &b,
                             Type type) {
  if (combiner == Combiner::maximumf || combiner == Combiner::minimumf)
    return *apply(arith::stringifyEnum(combiner), {typed(a, type), b}, type);
  return Arithmetic::combine(combiner, a, b, type);
}

std::optional<Expr> TileArithmetic::apply(StringRef name, ArrayRef<Expr> x,
                                          Type type) {
  auto isOneOf = [&](std::initializer_list<StringRef> names) {
    return llvm::is_contained(names, name);
  };
  if (isOneOf({"cbrt", "ctpop", "erf", "erfc"}))
    return std::nullopt;
  if (isOneOf({"maximumf", "minimumf"}))
    return function(name.drop_back(), {x[0], x[1], "propagate_nan=True"});
  if (isOneOf({"atan2", "rsqrt"}))
    return function(name, x);
  if (name == "atan")
    return function("atan2", {x[0], "1.0"});
  if (name == "ceildivsi")
    return function("cdiv", x);
  if (isOneOf({"isinf", "isfinite"}))
    return binary(function("abs", x), name == "isinf" ? "==" : "<", "np.inf");
  if (!isOneOf({"acos", "acosh", "asin", "asinh", "atanh", "copysign", "expm1",
                "ipowi", "log10", "log1p", "remf", "remsi", "round",
                "roundeven", "trunc"}))
    return Arithmetic::apply(name, x, type);

  // A helper takes several steps, of which 16 bits would round each.
  bool isNarrow = isShortFloat(type);
  Type wide = isNarrow ? Float32Type::get(type.getContext()) : type;
  Expr result =
      call(writer.need(name == "round" ? "_roundaway" : "_" + name.str()),
           llvm::map_to_vector<2>(x, [&](const Expr &operand) {
             return isNarrow ? convert(operand, wide) : typed(operand, type);
           }));
  return isNarrow ? convert(result, type) : result;
}
