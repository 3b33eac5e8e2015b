//===- Layout.cpp - Which thread holds which element of a tile ------------===//

#include "TileFlow/Dialect/Tile/Tile.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace mlir::tileflow::tile;

static constexpr StringLiteral kLevels[] = {"register", "lane", "warp"};

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SmallVector<LayoutBit> bits[3];
  if (parser.parseLess())
    return {};
  for (unsigned level = 0; level < 3; ++level) {
    auto parseBit = [&]() -> ParseResult {
      LayoutBit &bit = bits[level].emplace_back();
      if (succeeded(parser.parseOptionalKeyword("_")))
        return success();
      return failure(parser.parseInteger(bit.axis) || parser.parseColon() ||
                     parser.parseInteger(bit.bit));
    };
    if ((level && parser.parseComma()) || parser.parseKeyword(kLevels[level]) ||
        parser.parseEqual() ||
        parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseBit))
      return {};
  }
  if (parser.parseGreater())
    return {};
  return get(parser.getContext(), bits[0], bits[1], bits[2]);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  ArrayRef<LayoutBit> bits[] = {getRegisters(), getLanes(), getWarps()};
  for (unsigned level = 0; level < 3; ++level) {
    printer << (level ? ", " : "<") << kLevels[level] << " = [";
    llvm::interleaveComma(bits[level], printer, [&](LayoutBit bit) {
      if (bit.isCopy())
        printer << '_';
      else
        printer << bit.axis << ':' << bit.bit;
    });
    printer << ']';
  }
  printer << '>';
}

SmallVector<LayoutBit> LayoutAttr::getThreadBits() const {
  SmallVector<LayoutBit> bits(getLanes());
  llvm::append_range(bits, getWarps());
  return bits;
}

LayoutAttr LayoutAttr::restrictTo(ArrayRef<int64_t> shape) const {
  auto exists = [&](LayoutBit bit) {
    return size_t(bit.axis) < shape.size() &&
           unsigned(bit.bit) < llvm::Log2_64(shape[bit.axis]);
  };
  auto orCopy = [&](LayoutBit bit) { return exists(bit) ? bit : LayoutBit(); };
  return get(getContext(), llvm::filter_to_vector(getRegisters(), exists),
             llvm::map_to_vector(getLanes(), orCopy),
             llvm::map_to_vector(getWarps(), orCopy));
}

int LayoutAttr::getPackAxis() const {
  ArrayRef<LayoutBit> registers = getRegisters();
  if (registers.empty() || registers.front().bit != 0)
    return -1;
  return registers.front().axis;
}

int64_t LayoutAttr::getPackSize() const {
  ArrayRef<LayoutBit> registers = getRegisters();
  int bits = 0;
  while (bits < int(registers.size()) &&
         registers[bits] == LayoutBit{getPackAxis(), bits})
    ++bits;
  return int64_t(1) << bits;
}

SmallVector<int64_t> LayoutAttr::getPosition(int64_t reg, unsigned rank) const {
  SmallVector<int64_t> position(rank);
  for (auto [place, bit] : llvm::enumerate(getRegisters()))
    position[bit.axis] |= (reg >> place & 1) << bit.bit;
  return position;
}

int64_t LayoutAttr::getRegister(ArrayRef<int64_t> position) const {
  int64_t reg = 0;
  for (auto [place, bit] : llvm::enumerate(getRegisters()))
    reg |= (position[bit.axis] >> bit.bit & 1) << place;
  return reg;
}

LayoutAttr mlir::tileflow::tile::getLayout(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile ? dyn_cast_if_present<LayoutAttr>(tile.getEncoding()) : nullptr;
}
