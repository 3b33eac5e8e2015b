//===- DataflowOps.cpp - Syntax and verifiers of the df dialect -----------===//

#include "TileFlow/Dialect/Combiner.h"
#include "TileFlow/Dialect/Dataflow/Dataflow.h"
#include "TileFlow/Dialect/Dataflow/Exchanges.h"
#include "TileFlow/Dialect/Tile/Tile.h"
#include "TileFlow/Dialect/Version.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::tileflow;
using namespace mlir::tileflow::df;

//===----------------------------------------------------------------------===//
// Arrays
//===----------------------------------------------------------------------===//

Value df::getRootArray(Value array) {
  while (Operation *op = array.getDefiningOp()) {
    if (!isa<ViewLikeOpInterface, memref::TransposeOp>(op))
      break;
    array = op->getOperand(0);
  }
  return array;
}

std::string df::getUserName(Value value) {
  value = getRootArray(value);
  if (auto transient = value.getDefiningOp<TransientOp>())
    return transient.getName().str();
  if (auto choice = value.getDefiningOp<arith::SelectOp>())
    return getUserName(choice.getTrueValue());
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument)
    return "temporary";
  unsigned position = argument.getArgNumber();
  auto function =
      dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (function && position < function.getNumArguments())
    if (auto name = function.getArgAttrOfType<StringAttr>(position, kNameAttr))
      return name.str();
  return "arg" + std::to_string(position);
}

std::string df::getVariantName(Operation *kernel) {
  auto name = kernel->getAttrOfType<StringAttr>(kKernelAttr);
  auto variant = kernel->getAttrOfType<StringAttr>(kVariantAttr);
  return (name ? name.str() : "kernel") + (variant ? "_" + variant.str() : "");
}

std::string df::getSourceLine(Location loc) {
  auto line = loc->findInstanceOf<FileLineColLoc>();
  if (!line)
    return {};
  return (line.getFilename().getValue() + ":" + Twine(line.getLine())).str();
}

std::string df::atSourceLine(Location loc, const Twine &message) {
  std::string line = getSourceLine(loc);
  return (line + (line.empty() ? "" : ": ") + message).str();
}

OpFoldResult df::getDeclaredSize(Value array, unsigned dim) {
  auto type = cast<MemRefType>(array.getType());
  if (!type.isDynamicDim(dim))
    return Builder(type.getContext()).getIndexAttr(type.getDimSize(dim));
  if (auto transient = array.getDefiningOp<TransientOp>())
    return transient.getSizes()[type.getDynamicDimIndex(dim)];
  for (Operation *user : array.getUsers())
    if (auto shape = dyn_cast<ShapeOp>(user))
      return shape.getSizes()[dim];
  return {};
}

Value df::createSize(OpBuilder &builder, Location loc, Value array,
                     unsigned dim) {
  OpFoldResult size = getDeclaredSize(array, dim);
  if (!size)
    return memref::DimOp::create(builder, loc, array, dim);
  if (auto value = dyn_cast<Value>(size))
    return value;
  return arith::ConstantIndexOp::create(builder, loc,
                                        *getConstantIntValue(size));
}

SmallVector<Value> df::createSizes(OpBuilder &builder, Location loc,
                                   Value array) {
  return llvm::map_to_vector(
      llvm::seq(cast<MemRefType>(array.getType()).getRank()),
      [&](int64_t dim) { return createSize(builder, loc, array, dim); });
}

LogicalResult DataflowDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                        unsigned position,
                                                        NamedAttribute attr) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return success();
  auto array = dyn_cast<MemRefType>(function.getArgumentTypes()[position]);
  auto dim = dyn_cast<IntegerAttr>(attr.getValue());
  auto expect = [&](bool holds, StringRef what) -> LogicalResult {
    if (holds)
      return success();
    return op->emitError() << attr.getName() << " on argument " << position
                           << " must be " << what;
  };
  StringRef name = attr.getName();
  if (name == kNameAttr)
    return expect(isa<StringAttr>(attr.getValue()), "a string");
  if (name == kSymbolAttr)
    return expect(!array, "on a scalar");
  if (name == kResultAttr)
    return expect(bool(array), "on an array");
  if (name == kHandlerAttr)
    return expect(function.getArgumentTypes()[position].isSignlessInteger(64),
                  "on an i64");
  if (name == kUnitDimAttr)
    return expect(array && dim && dim.getValue().ult(array.getRank()),
                  "a dimension of an array");
  return expect(name == kUnsignedAttr, "a known attribute");
}

void TransientOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getArray(), getName());
}

LogicalResult TransientOp::verify() {
  MemRefType type = getArray().getType();
  if (!type.getLayout().isIdentity() || type.getMemorySpace())
    return emitOpError("leaves layout and memory space to the compiler, but "
                       "has type ")
           << type;
  if (type.getNumDynamicDims() != getSizes().size())
    return emitOpError("needs ") << type.getNumDynamicDims() << " sizes for "
                                 << type << ", but has " << getSizes().size();
  return success();
}

LogicalResult ShapeOp::verify() {
  if (!isa<BlockArgument>(getArray()))
    return emitOpError("applies to arguments only");
  int64_t rank = getArray().getType().getRank();
  if (rank != int64_t(getSizes().size()))
    return emitOpError("needs ")
           << rank << " sizes, but has " << getSizes().size();
  return success();
}

static MemRefType getPartsType(MemRefType array) {
  SmallVector<int64_t> shape(array.getShape());
  SmallVector<int64_t> strides = array.getStridesAndOffset().first;
  for (int64_t &stride : strides)
    stride *= ShapedType::isDynamic(stride) ? 1 : 2;
  shape.push_back(2);
  strides.push_back(1);
  return MemRefType::get(
      shape, cast<ComplexType>(array.getElementType()).getElementType(),
      StridedLayoutAttr::get(array.getContext(), /*offset=*/0, strides));
}

void PartsOp::build(OpBuilder &builder, OperationState &state, Value source) {
  build(builder, state, getPartsType(cast<MemRefType>(source.getType())),
        source);
}

LogicalResult PartsOp::verify() {
  MemRefType expected = getPartsType(getSource().getType());
  if (getType() != expected)
    return emitOpError("must give ") << expected << ", but gives " << getType();
  return success();
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

static ParseResult
parseSubscripts(OpAsmParser &parser, AffineMapAttr &map,
                SmallVectorImpl<OpAsmParser::UnresolvedOperand> &operands) {
  NamedAttrList unused;
  Attribute attr;
  if (parser.parseAffineMapOfSSAIds(operands, attr, "map", unused))
    return failure();
  map = cast<AffineMapAttr>(attr);
  return success();
}

static void printSubscripts(OpAsmPrinter &printer, Operation *,
                            AffineMapAttr map, ValueRange operands) {
  printer << '[';
  printer.printAffineMapOfSSAIds(map, operands);
  printer << ']';
}

static LogicalResult verifyAccess(AccessOpInterface access) {
  AffineMap map = access.getMap();
  int64_t rank = access.getArray().getType().getRank();
  if (map.getNumResults() != rank)
    return access.emitOpError("needs ")
           << rank << " subscripts, but has " << map.getNumResults();
  if (map.getNumInputs() != access.getMapOperands().size())
    return access.emitOpError("needs ")
           << map.getNumInputs() << " operands for its subscripts, but has "
           << access.getMapOperands().size();
  bool linear = true;
  map.walkExprs([&](AffineExpr expr) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    linear &= !binary || expr.getKind() == AffineExprKind::Add ||
              (expr.getKind() == AffineExprKind::Mul &&
               isa<AffineConstantExpr>(binary.getRHS()));
  });
  if (!linear)
    return access.emitOpError("has subscripts that are not linear; compute "
                              "them with arith and name the result");
  return success();
}

LogicalResult ReadOp::verify() { return verifyAccess(*this); }
LogicalResult WriteOp::verify() { return verifyAccess(*this); }
LogicalResult UpdateOp::verify() {
  if (failed(verifyAccess(*this)))
    return failure();
  return verifyCombiner(*this, getCombiner(), getValue().getType());
}

//===----------------------------------------------------------------------===//
// Regions
//===----------------------------------------------------------------------===//

static LogicalResult verifyYield(Operation *op) {
  Operation *yield = op->getRegion(0).front().getTerminator();
  if (llvm::equal(yield->getOperandTypes(), op->getResultTypes()))
    return success();
  return op->emitOpError("has results (")
         << op->getResultTypes() << "), but yields ("
         << yield->getOperandTypes() << ")";
}

LogicalResult ScopeOp::verifyRegions() { return verifyYield(*this); }

LogicalResult TaskletOp::verifyRegions() {
  if (getBody()->getNumArguments())
    return emitOpError("takes no block arguments");
  for (Operation &op : *getBody())
    if (!isMemoryEffectFree(&op))
      return op.emitOpError("touches memory inside a tasklet");
  return verifyYield(*this);
}

void MapOp::build(OpBuilder &builder, OperationState &state, ValueRange extents,
                  ValueRange inits, ArrayRef<Combiner> combiners) {
  state.addOperands(extents);
  state.addOperands(inits);
  state.addTypes(inits.getTypes());
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.operandSegmentSizes = {int32_t(extents.size()),
                                    int32_t(inits.size())};
  properties.combiners = builder.getArrayAttr(
      llvm::map_to_vector(combiners, [&](Combiner combiner) -> Attribute {
        return arith::AtomicRMWKindAttr::get(builder.getContext(), combiner);
      }));
  Region &region = *state.addRegion();
  Block &body = region.emplaceBlock();
  for (Value extent : extents)
    body.addArgument(extent.getType(), state.location);
  ensureTerminator(region, builder, state.location);
}

YieldOp MapOp::getYield() { return cast<YieldOp>(getBody()->getTerminator()); }

SmallVector<Combiner> MapOp::getCombinerKinds() {
  return llvm::to_vector(
      getCombiners().getAsValueRange<arith::AtomicRMWKindAttr>());
}

void MapOp::getAsmBlockArgumentNames(Region &region,
                                     OpAsmSetValueNameFn setName) {
  static constexpr StringLiteral kLetters = "ijklmnpq";
  size_t position = 0;
  for (auto outer = (*this)->getParentOfType<MapOp>(); outer;
       outer = outer->getParentOfType<MapOp>())
    position += outer.getRank();
  for (Value index : region.getArguments())
    setName(index, kLetters.substr(position++ % kLetters.size(), 1));
}

ParseResult MapOp::parse(OpAsmParser &parser, OperationState &state) {
  Builder &builder = parser.getBuilder();
  Properties &properties = state.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::Argument> indices;
  SmallVector<OpAsmParser::UnresolvedOperand> extents;
  if (parser.parseArgumentList(indices, AsmParser::Delimiter::OptionalParen))
    return failure();
  if (!indices.empty() &&
      (parser.parseKeyword("in") ||
       parser.parseOperandList(extents, int(indices.size()),
                               AsmParser::Delimiter::Paren) ||
       parser.resolveOperands(extents, builder.getIndexType(), state.operands)))
    return failure();
  for (OpAsmParser::Argument &index : indices)
    index.type = builder.getIndexType();

  if (succeeded(parser.parseOptionalKeyword("widths")) &&
      parser.parseCustomAttributeWithFallback(properties.widths))
    return failure();

  SmallVector<Attribute> combiners;
  auto parseReduction = [&]() -> ParseResult {
    SMLoc where = parser.getCurrentLocation();
    StringRef keyword;
    OpAsmParser::UnresolvedOperand init;
    if (parser.parseKeyword(&keyword) || parser.parseOperand(init) ||
        parser.parseColonType(state.types.emplace_back()))
      return failure();
    std::optional<Combiner> combiner = arith::symbolizeAtomicRMWKind(keyword);
    if (!combiner)
      return parser.emitError(where, "unknown combiner '") << keyword << "'";
    combiners.push_back(
        arith::AtomicRMWKindAttr::get(builder.getContext(), *combiner));
    return parser.resolveOperand(init, state.types.back(), state.operands);
  };
  if (succeeded(parser.parseOptionalKeyword("reduce")) &&
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                     parseReduction))
    return failure();
  properties.combiners = builder.getArrayAttr(combiners);
  properties.operandSegmentSizes = {int32_t(extents.size()),
                                    int32_t(combiners.size())};

  Region &region = *state.addRegion();
  if (parser.parseRegion(region, indices))
    return failure();
  ensureTerminator(region, builder, state.location);
  return parser.parseOptionalAttrDict(state.attributes);
}

void MapOp::print(OpAsmPrinter &printer) {
  if (getRank())
    printer << " (" << ValueRange(getIndices()) << ") in (" << getExtents()
            << ")";
  if (getWidths()) {
    printer << " widths ";
    printer.printStrippedAttrOrType(getWidthsAttr());
  }
  if (getNumResults()) {
    printer << " reduce(";
    llvm::interleaveComma(llvm::zip(getCombinerKinds(), getInits()), printer,
                          [&](auto reduction) {
                            auto [combiner, init] = reduction;
                            printer << stringifyEnum(combiner) << ' ' << init
                                    << " : " << init.getType();
                          });
    printer << ')';
  }
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false,
                      /*printBlockTerminators=*/getNumResults() != 0);
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
}

LogicalResult MapOp::verifyRegions() {
  if (!llvm::equal(getBody()->getArgumentTypes(), getExtents().getTypes()))
    return emitOpError("needs one index for each of its ")
           << getRank() << " extents";
  if (!llvm::equal(getInits().getTypes(), getResultTypes()) ||
      getCombiners().size() != getNumResults())
    return emitOpError("needs one combiner and one initial value for each "
                       "result");
  for (auto [combiner, type] : llvm::zip(getCombinerKinds(), getResultTypes()))
    if (failed(verifyCombiner(*this, combiner, type)))
      return failure();
  if (std::optional<ArrayRef<int64_t>> widths = getWidths()) {
    if (widths->size() != getRank())
      return emitOpError("needs ")
             << getRank() << " widths, but has " << widths->size();
    for (int64_t width : *widths)
      if (width < 1 || !llvm::isPowerOf2_64(width))
        return emitOpError("has width ")
               << width << ", which is not a power of two";
    unsigned bits = 0;
    for (MapOp map = *this; map; map = map->getParentOfType<MapOp>())
      for (int64_t width : map.getWidths().value_or(ArrayRef<int64_t>()))
        bits += llvm::Log2_64(width);
    if (bits > llvm::Log2_64(tile::kMaxTileElements))
      return emitOpError("has a tile of more than ")
             << tile::kMaxTileElements << " elements";
  }
  return verifyYield(*this);
}

//===----------------------------------------------------------------------===//
// Generated definitions
//===----------------------------------------------------------------------===//

#include "TileFlow/Dialect/Dataflow/DataflowDialect.cpp.inc"
#include "TileFlow/Dialect/Dataflow/DataflowInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "TileFlow/Dialect/Dataflow/DataflowOps.cpp.inc"

void DataflowDialect::initialize() {
  addInterfaces<VersionedBytecode>();
  addOperations<
#define GET_OP_LIST
#include "TileFlow/Dialect/Dataflow/DataflowOps.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "TileFlow/Dialect/Dataflow/ExchangeOps.cpp.inc"
      >();
}
