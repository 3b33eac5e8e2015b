//===- Facts.cpp - What passes tell a caller, as JSON ---------------------===//

#include "TileFlow/Analysis/Facts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Remarks.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tileflow;
namespace json = llvm::json;

void tileflow::remarkFact(Location loc, StringRef subject, StringRef key,
                          const json::Value &value) {
  remark::analysis(loc, remark::RemarkOpts::name(kFactRemark)
                            .category("tileflow")
                            .function(subject))
      << remark::metric(key, llvm::formatv("{0}", value).str());
}

std::string tileflow::toText(StringRef bytes) {
  return json::isUTF8(bytes) ? bytes.str() : json::fixUTF8(bytes);
}

/// A comparison as arithmetic that gives 0 or 1; null if it is unsigned.
static json::Value describeTruth(arith::CmpIPredicate predicate,
                                 const json::Value &a, const json::Value &b) {
  using Predicate = arith::CmpIPredicate;
  switch (predicate) {
  case Predicate::slt:
    return {"max", 0, {"min", 1, {"sub", b, a}}};
  case Predicate::sgt:
    return describeTruth(Predicate::slt, b, a);
  case Predicate::ne:
    return {"min", 1, {"max", {"sub", a, b}, {"sub", b, a}}};
  case Predicate::sge:
  case Predicate::sle:
  case Predicate::eq:
    return {"sub", 1, describeTruth(arith::invertPredicate(predicate), a, b)};
  default:
    return nullptr;
  }
}

/// The width of a narrow argument for which a caller may give a negative
/// number.
static std::optional<unsigned> getBitsIfSigned(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto program = dyn_cast<func::FuncOp>(value.getParentBlock()->getParentOp());
  if (!argument || !program || isWideInteger(value.getType()) ||
      value.getType().isInteger(1) ||
      program.getArgAttr(argument.getArgNumber(), df::kUnsignedAttr) ||
      program.getArgAttr(argument.getArgNumber(), df::kSymbolAttr))
    return std::nullopt;
  return value.getType().getIntOrFloatBitWidth();
}

json::Value tileflow::describeSize(OpFoldResult size, unsigned depth) {
  if (!size || depth > 16)
    return nullptr;
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant;
  Operation *op = cast<Value>(size).getDefiningOp();
  if (!op &&
      !isa<func::FuncOp>(cast<Value>(size).getParentBlock()->getParentOp()))
    return nullptr;
  if (!op)
    return toText(df::getUserName(cast<Value>(size)));
  if (isa<arith::IndexCastUIOp, arith::ExtUIOp>(op))
    if (std::optional<unsigned> bits = getBitsIfSigned(op->getOperand(0))) {
      json::Value given = describeSize(op->getOperand(0), depth + 1);
      if (given != nullptr && *bits <= 32)
        return {"add",
                given,
                {"mul", int64_t(1) << *bits,
                 describeTruth(arith::CmpIPredicate::slt, given, 0)}};
    }
  // With its sign, true would be -1.
  if (isa<arith::IndexCastUIOp, arith::ExtUIOp>(op) ||
      (isa<arith::IndexCastOp, arith::ExtSIOp>(op) &&
       !op->getOperand(0).getType().isInteger(1)))
    return describeSize(op->getOperand(0), depth + 1);
  StringRef name = StringSwitch<StringRef>(op->getName().getStringRef())
                       .Case("arith.addi", "add")
                       .Case("arith.subi", "sub")
                       .Case("arith.muli", "mul")
                       .Case("arith.floordivsi", "floordiv")
                       .Case("arith.ceildivsi", "ceildiv")
                       .Case("arith.minsi", "min")
                       .Case("arith.maxsi", "max")
                       .Case("arith.divsi", "div")
                       .Case("arith.remsi", "rem")
                       .Case("math.ipowi", "pow")
                       .Default("");
  if (name.empty() && !isa<arith::CmpIOp, arith::SelectOp>(op))
    return nullptr;
  json::Array expression{name};
  for (Value operand : op->getOperands()) {
    expression.push_back(describeSize(operand, depth + 1));
    if (expression.back() == nullptr)
      return nullptr;
  }
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return compare.getLhs().getType().isInteger(1)
               ? nullptr
               : describeTruth(compare.getPredicate(), expression[1],
                               expression[2]);
  if (isa<arith::SelectOp>(op))
    return {"add",
            {"mul", expression[1], expression[2]},
            {"mul", {"sub", 1, expression[1]}, expression[3]}};
  return expression;
}
