//===- Lowering.cpp - What host code and kernels share --------------------===//

#include "Lowering.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::tileflow;

Value LLVMBuilder::getInt(int64_t value, unsigned bits) {
  return LLVM::ConstantOp::create(*this, getIntegerType(bits), value);
}

Value LLVMBuilder::toInt64(Value index) {
  return arith::IndexCastOp::create(*this, getI64Type(), index);
}

Value LLVMBuilder::advance(Value pointer, Type element, Value offset) {
  Type stride = getIntegerType(8 * tile::getElementBytes(element));
  return LLVM::GEPOp::create(*this, pointer.getType(), stride, pointer, offset);
}

Value LLVMBuilder::toSlot(Value scalar) {
  Type type = scalar.getType();
  if (type.isIndex())
    return toInt64(scalar);
  unsigned bits = type.getIntOrFloatBitWidth();
  scalar = createOrFold<arith::BitcastOp>(getIntegerType(bits), scalar);
  return bits == 64 ? scalar
                    : arith::ExtUIOp::create(*this, getI64Type(), scalar);
}

Value LLVMBuilder::fromSlot(Value slot, Type type) {
  if (type.isIndex())
    return arith::IndexCastOp::create(*this, type, slot);
  if (unsigned bits = type.getIntOrFloatBitWidth(); bits < 64)
    slot = arith::TruncIOp::create(*this, getIntegerType(bits), slot);
  return createOrFold<arith::BitcastOp>(type, slot);
}

Value LLVMBuilder::loadSlot(Value slots, int64_t position) {
  return LLVM::LoadOp::create(*this, getI64Type(),
                              advance(slots, getI64Type(), getInt(position)));
}

void LLVMBuilder::createAssembly(StringRef code, ValueRange operands) {
  std::string constraints;
  for (Type type : operands.getTypes())
    constraints += type.isInteger(1) ? "b," : type.isInteger(32) ? "r," : "l,";
  LLVM::InlineAsmOp::create(
      *this, TypeRange(), operands, code, constraints + "~{memory}",
      /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
}

Value LLVMBuilder::createShared(int64_t bytes) {
  return LLVM::AddressOfOp::create(
      *this, createSymbol<LLVM::GlobalOp>(
                 LLVM::LLVMArrayType::get(getI8Type(), bytes),
                 /*isConstant=*/false,
                 bytes ? LLVM::Linkage::Internal : LLVM::Linkage::External,
                 "shared_buffer", Attribute(), tile::kVectorBytes,
                 unsigned(NVVM::NVVMMemorySpace::Shared)));
}

Value LLVMBuilder::call(StringRef name, Type result, ValueRange arguments) {
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee)
    callee = createSymbol<LLVM::LLVMFuncOp>(
        name, LLVM::LLVMFunctionType::get(
                  result ? result : getType<LLVM::LLVMVoidType>(),
                  llvm::to_vector(arguments.getTypes())));
  return LLVM::CallOp::create(*this, callee, arguments).getResult();
}

Value LLVMBuilder::createStruct(StringRef name, bool isConstant,
                                function_ref<SmallVector<Value>()> fields) {
  auto global = createSymbol<LLVM::GlobalOp>(
      getI8Type(), isConstant, LLVM::Linkage::Private,
      (name + "." + Twine(numGlobals++)).str(), Attribute());
  {
    InsertionGuard guard(*this);
    createBlock(&global.getInitializerRegion());
    SmallVector<Value> members = fields();
    global.setGlobalType(LLVM::LLVMStructType::getLiteral(
        getContext(), llvm::to_vector(ValueRange(members).getTypes())));
    Value whole = LLVM::ZeroOp::create(*this, global.getType());
    for (auto [position, member] : llvm::enumerate(members))
      whole = LLVM::InsertValueOp::create(*this, whole, member, position);
    LLVM::ReturnOp::create(*this, whole);
  }
  return LLVM::AddressOfOp::create(*this, global);
}

Value LLVMBuilder::createString(StringRef text) {
  std::string terminated = text.str() + '\0';
  auto global = createSymbol<LLVM::GlobalOp>(
      LLVM::LLVMArrayType::get(getI8Type(), terminated.size()),
      /*isConstant=*/true, LLVM::Linkage::Private,
      "text." + std::to_string(numGlobals++), getStringAttr(terminated));
  return LLVM::AddressOfOp::create(*this, global);
}
