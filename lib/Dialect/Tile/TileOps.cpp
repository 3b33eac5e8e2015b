//===- TileOps.cpp - Syntax, verifiers and folders of the tile dialect ----===//

#include "TileFlow/Dialect/Combiner.h"
#include "TileFlow/Dialect/Tile/Tile.h"
#include "TileFlow/Dialect/Version.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tileflow;
using namespace mlir::tileflow::tile;

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

ArrayRef<int64_t> tile::getShape(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile ? tile.getShape() : ArrayRef<int64_t>();
}

Type tile::withElementType(Type type, Type element) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(element) : element;
}

Type tile::getMaskType(Type type) {
  return withElementType(type, IntegerType::get(type.getContext(), 1));
}

int64_t tile::getElementBytes(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (auto pair = dyn_cast<ComplexType>(element))
    return 2 * getElementBytes(pair.getElementType());
  return element.isIndex() ? 8 : (element.getIntOrFloatBitWidth() + 7) / 8;
}

bool tile::mayContract(Operation *op) {
  auto isInteger = [](Value factor) {
    while (auto repeated = factor.getDefiningOp<BroadcastOp>())
      factor = repeated.getSource();
    return isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(
        factor.getDefiningOp());
  };
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op) &&
         getElementBytes(op->getResult(0).getType()) >= 4 &&
         !(isa<arith::MulFOp>(op) &&
           llvm::any_of(op->getOperands(), isInteger));
}

SmallVector<int64_t> tile::getSharedOffsets(ValueRange buffers) {
  SmallVector<int64_t> offsets{0};
  for (Value buffer : buffers) {
    auto type = cast<MemRefType>(buffer.getType());
    offsets.push_back(llvm::alignTo(offsets.back() + type.getNumElements() *
                                                         getElementBytes(type),
                                    kVectorBytes));
  }
  return offsets;
}

/// Whether `from` is a scalar, or differs from `to` in axes of size 1 alone.
static bool broadcastsTo(Type from, Type to) {
  ArrayRef<int64_t> source = getShape(from), target = getShape(to);
  if (source.empty())
    return true;
  if (source.size() != target.size())
    return false;
  for (auto [own, other] : llvm::zip(source, target))
    if (own != 1 && own != other)
      return false;
  LayoutAttr layout = getLayout(to);
  return getLayout(from) == (layout ? layout.restrictTo(source) : nullptr);
}

static LogicalResult verifyTile(Operation *op, TensorType type) {
  int64_t positionBits = 0;
  bool valid = type.hasStaticShape() && type.getRank() > 0;
  for (int64_t size : getShape(type)) {
    valid &= size > 0 && llvm::isPowerOf2_64(size);
    positionBits += llvm::Log2_64_Ceil(size);
  }
  if (!valid || positionBits > llvm::Log2_64(kMaxTileElements))
    return op->emitOpError("uses ")
           << type << ", but a tile has power-of-two sizes and at most "
           << kMaxTileElements << " elements";

  LayoutAttr layout = getLayout(type);
  if (!layout)
    return success();
  SmallVector<LayoutBit> bits = layout.getThreadBits();
  llvm::erase_if(bits, [](LayoutBit bit) { return bit.isCopy(); });
  llvm::append_range(bits, layout.getRegisters());
  valid = int64_t(bits.size()) == positionBits;
  for (auto [axis, size] : llvm::enumerate(type.getShape()))
    for (int bit = 0; (int64_t(1) << bit) < size; ++bit)
      valid &= llvm::is_contained(bits, LayoutBit{int(axis), bit});
  if (!valid)
    return op->emitOpError("uses ")
           << type << ", whose layout does not hold each element once";
  return success();
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &state) {
  auto buildType = [](Builder &builder, ArrayRef<Type> inputs,
                      ArrayRef<Type> results, auto, std::string &) {
    return builder.getFunctionType(inputs, results);
  };
  return function_interface_impl::parseFunctionOp(
      parser, state, /*allowVariadic=*/false,
      getFunctionTypeAttrName(state.name), buildType,
      getArgAttrsAttrName(state.name), getResAttrsAttrName(state.name));
}

void KernelOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(
      printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
      getArgAttrsAttrName(), getResAttrsAttrName());
}

bool KernelOp::hasStash() {
  return walk([](StashOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

LogicalResult KernelOp::verifyRegions() {
  if (getNumResults())
    return emitOpError("cannot have results");
  uint64_t warps = getWarps().value_or(1);
  if (!llvm::isPowerOf2_64(warps) || warps > kMaxWarps)
    return emitOpError("has ")
           << warps << " warps, but needs a power of two up to " << kMaxWarps;
  if ((getCluster() || getOccupancy()) && (getResident() || !getWarps()))
    return emitOpError("can have a cluster or an occupancy only if it has "
                       "warps and is not resident");
  DenseSet<Type> seen;
  WalkResult result = walk([&](Operation *op) -> WalkResult {
    if (isa<ClusterReduceOp>(op) && !getCluster())
      return op->emitOpError("needs a cluster kernel around it");
    if (isa<StashOp>(op) && (getResident() || !getWarps()))
      return op->emitOpError("needs a kernel with warps that is not resident");
    if (isa<LaunchOp, GridBarrierOp>(op) && !(getResident() && getWarps()))
      return op->emitOpError("needs a resident kernel with warps around it");
    for (Type type : op->getResultTypes())
      if (auto tile = dyn_cast<TensorType>(type))
        if (seen.insert(type).second && failed(verifyTile(op, tile)))
          return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError("names ") << getKernelAttr() << ", which is no kernel";
  if (auto caller = (*this)->getParentOfType<KernelOp>();
      caller &&
      (kernel.getResident() || kernel.getWarps() != caller.getWarps()))
    return emitOpError("is in a kernel, so it needs one that is not resident "
                       "and has as many warps");
  if ((*this)->getParentOfType<KernelOp>() &&
      (kernel.getCluster() || kernel.hasStash()))
    return emitOpError("is in a kernel, so it needs one with no cluster and "
                       "no stash");
  if (kernel.getCluster() && getGrid().empty())
    return emitOpError("needs a grid of rank 1 or more for a cluster kernel");
  if (kernel.getResident() && getGrid().size() != 1)
    return emitOpError("needs a grid of rank 1 for a resident kernel");
  if (!llvm::equal(getInputs().getTypes(), kernel.getArgumentTypes()))
    return emitOpError("passes (")
           << getInputs().getTypes() << "), but the kernel takes ("
           << kernel.getArgumentTypes() << ")";
  return success();
}

//===----------------------------------------------------------------------===//
// Making and rearranging tiles
//===----------------------------------------------------------------------===//

static LogicalResult verifyAxis(Operation *op, uint64_t axis, Type type) {
  if (axis < getShape(type).size())
    return success();
  return op->emitOpError("names axis ") << int64_t(axis) << " of " << type;
}

LogicalResult IotaOp::verify() {
  return verifyAxis(*this, getAxis(), getType());
}

LogicalResult MaskOp::verify() {
  return verifyAxis(*this, getAxis(), getType());
}

OpFoldResult MaskOp::fold(FoldAdaptor) {
  std::optional<int64_t> bound = getConstantIntValue(getBound());
  if (!bound || (*bound > 0 && *bound < getType().getDimSize(getAxis())))
    return {};
  return DenseElementsAttr::get(getType(), *bound > 0);
}

LogicalResult BroadcastOp::verify() {
  Type source = getSource().getType();
  if (getElementTypeOrSelf(source) != getType().getElementType() ||
      !broadcastsTo(source, getType()))
    return emitOpError("cannot broadcast ") << source << " to " << getType();
  return success();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  if (getSource().getType() == getType())
    return getSource();
  Attribute constant = adaptor.getSource();
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(constant))
    return splat.resizeSplat(getType());
  if (isa_and_present<IntegerAttr, FloatAttr>(constant))
    return DenseElementsAttr::get(getType(), constant);
  if (auto earlier = getSource().getDefiningOp<BroadcastOp>()) {
    getSourceMutable().assign(earlier.getSource());
    return getResult();
  }
  return {};
}

LogicalResult TransposeOp::verify() {
  RankedTensorType source = getSource().getType();
  if (int64_t(getPermutation().size()) != source.getRank() ||
      !isPermutationVector(getPermutation()))
    return emitOpError("needs a permutation of the axes of ") << source;
  if (applyPermutation(source.getShape(), getPermutation()) !=
          getType().getShape() ||
      source.getElementType() != getType().getElementType())
    return emitOpError("cannot transpose ") << source << " to " << getType();
  return success();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (getSource().getType() == getType() &&
      isIdentityPermutation(getPermutation()))
    return getSource();
  return {};
}

LogicalResult ReduceOp::verify() {
  RankedTensorType source = getSource().getType();
  SmallVector<int64_t> shape(source.getShape());
  for (int64_t axis : getAxes()) {
    if (failed(verifyAxis(*this, axis, source)))
      return failure();
    shape[axis] = 1;
  }
  bool fits = isa<TensorType>(getType())
                  ? getShape(getType()) == ArrayRef(shape)
                  : computeProduct(shape) == 1;
  if (!fits || !broadcastsTo(getType(), source) ||
      getElementTypeOrSelf(getType()) != source.getElementType())
    return emitOpError("cannot reduce ") << source << " to " << getType();
  return verifyCombiner(*this, getCombiner(), source);
}

OpFoldResult ReduceOp::fold(FoldAdaptor) {
  return getSource().getType() == getType() ? getSource() : OpFoldResult();
}

static ParseResult parseCombiners(OpAsmParser &parser, ArrayAttr &combiners) {
  SmallVector<Attribute> parsed;
  auto parseOne = [&]() -> ParseResult {
    FailureOr<Combiner> combiner = FieldParser<Combiner>::parse(parser);
    if (succeeded(combiner))
      parsed.push_back(
          arith::AtomicRMWKindAttr::get(parser.getContext(), *combiner));
    return LogicalResult(combiner);
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
    return failure();
  combiners = parser.getBuilder().getArrayAttr(parsed);
  return success();
}

static void printCombiners(OpAsmPrinter &printer, Operation *,
                           ArrayAttr combiners) {
  printer << '[';
  llvm::interleaveComma(combiners.getAsValueRange<arith::AtomicRMWKindAttr>(),
                        printer.getStream());
  printer << ']';
}

LogicalResult ClusterReduceOp::verify() {
  if (getCombiners().size() != getTerms().size())
    return emitOpError("has ") << getCombiners().size() << " combiners for "
                               << getTerms().size() << " terms";
  for (auto [combiner, type] :
       llvm::zip(getCombiners().getAsValueRange<arith::AtomicRMWKindAttr>(),
                 getTerms().getTypes()))
    if (failed(verifyCombiner(*this, combiner, type)))
      return failure();
  return success();
}

//===----------------------------------------------------------------------===//
// Stashes
//===----------------------------------------------------------------------===//

/// The tile that an op puts in a stash or takes from it; null for other ops.
static RankedTensorType getStashedType(Operation *op) {
  return TypeSwitch<Operation *, RankedTensorType>(op)
      .Case<KeepOp, RecallOp>([](auto use) { return use.getValue().getType(); })
      .Default(nullptr);
}

RankedTensorType StashOp::getTileType() {
  return use_empty() ? nullptr : getStashedType(*(*this)->user_begin());
}

LogicalResult StashOp::verify() {
  auto argument = dyn_cast<BlockArgument>(getSlots());
  if (!(*this)->getParentOfType<KernelOp>() ||
      !(argument ? isa<KernelOp>(argument.getOwner()->getParentOp())
                 : getConstantIntValue(getSlots()).has_value()))
    return emitOpError("needs a kernel around it, and a constant or an "
                       "argument of that as the number of slots");
  for (Operation *user : (*this)->getUsers()) {
    RankedTensorType type = getStashedType(user);
    if (!type || type != getTileType() ||
        type.getElementType() != getType().getElementType())
      return emitOpError("can only keep and recall tiles of one type, with "
                         "elements of ")
             << getType().getElementType();
  }
  return success();
}

static LogicalResult verifyIsStash(Operation *op, Value stash) {
  if (stash.getDefiningOp<StashOp>())
    return success();
  return op->emitOpError("needs the result of a tile.stash");
}

LogicalResult KeepOp::verify() { return verifyIsStash(*this, getStash()); }

LogicalResult RecallOp::verify() { return verifyIsStash(*this, getStash()); }

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

int64_t AccessOpInterface::getStep(unsigned dim, unsigned axis) {
  size_t rank = getShape(getValue().getType()).size();
  if (!getStepsAttr())
    return getOrigin().size() - dim == rank - axis;
  Builder builder(getContext());
  SmallVector<AffineExpr> unit(rank, builder.getAffineConstantExpr(0));
  unit[axis] = builder.getAffineConstantExpr(1);
  AffineExpr step = getStepsAttr().getValue().getResult(dim).replaceDims(unit);
  return cast<AffineConstantExpr>(step).getValue();
}

/// The axis that steps by 1 along the dimension `row`, and along no other.
static std::optional<unsigned> getAxisAlong(AccessOpInterface access,
                                            int64_t row) {
  for (auto [axis, size] :
       llvm::enumerate(getShape(access.getValue().getType()))) {
    bool adjacent = size > 1 && row >= 0;
    for (auto [dim, origin] : llvm::enumerate(access.getOrigin())) {
      ArrayRef<int64_t> varies = getShape(origin.getType());
      adjacent &= access.getStep(dim, axis) == (int64_t(dim) == row) &&
                  (varies.empty() || varies[axis] == 1);
    }
    if (adjacent)
      return axis;
  }
  return std::nullopt;
}

std::optional<unsigned> AccessOpInterface::getRowAxis() {
  return getAxisAlong(*this, getArray().getType().getRank() - 1);
}

std::optional<unsigned> AccessOpInterface::getLaneAxis() {
  ArrayRef<int64_t> shape = getArray().getType().getShape();
  std::optional<unsigned> axis = getRowAxis();
  if (axis || shape.empty() || shape.back() != 2)
    return axis;
  return getAxisAlong(*this, int64_t(shape.size()) - 2);
}

static bool isSumOfMultiples(AffineExpr expr) {
  if (expr == 0 || isa<AffineDimExpr>(expr))
    return true;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary || !isSumOfMultiples(binary.getLHS()))
    return false;
  if (expr.getKind() == AffineExprKind::Mul)
    return isa<AffineConstantExpr>(binary.getRHS());
  return expr.getKind() == AffineExprKind::Add &&
         isSumOfMultiples(binary.getRHS());
}

static LogicalResult verifyAccess(AccessOpInterface access) {
  MemRefType array = access.getArray().getType();
  Type value = access.getValue().getType();
  size_t arrayRank = array.getRank(), tileRank = getShape(value).size();
  if (getElementTypeOrSelf(value) != array.getElementType())
    return access.emitOpError("cannot access ") << array << " as " << value;
  if (access.getOrigin().size() != arrayRank)
    return access.emitOpError("needs an origin of ")
           << arrayRank << " indices, but has " << access.getOrigin().size();
  for (Type origin : access.getOrigin().getTypes())
    if (!broadcastsTo(origin, value))
      return access.emitOpError("cannot broadcast origin ")
             << origin << " to " << value;
  AffineMap steps =
      access.getStepsAttr() ? access.getStepsAttr().getValue() : AffineMap();
  bool valid = steps ? steps.getNumDims() == tileRank &&
                           steps.getNumResults() == arrayRank &&
                           llvm::all_of(steps.getResults(), isSumOfMultiples)
                     : tileRank <= arrayRank;
  if (!valid)
    return access.emitOpError("needs steps that map the ")
           << tileRank << " axes of the tile linearly to the " << arrayRank
           << " dimensions of the array";
  return success();
}

static LogicalResult dropTrueMask(AccessOpInterface access,
                                  PatternRewriter &rewriter) {
  if (!access.getMask() || !matchPattern(access.getMask(), m_One()))
    return failure();
  rewriter.modifyOpInPlace(access, [&] { access.getMaskMutable().clear(); });
  return success();
}

#define TILEFLOW_DEFINE_ACCESS(Op)                                             \
  LogicalResult Op::verify() { return verifyAccess(*this); }                   \
  LogicalResult Op::canonicalize(Op op, PatternRewriter &rewriter) {           \
    return dropTrueMask(op, rewriter);                                         \
  }
TILEFLOW_DEFINE_ACCESS(LoadOp)
TILEFLOW_DEFINE_ACCESS(StoreOp)
TILEFLOW_DEFINE_ACCESS(GatherOp)
TILEFLOW_DEFINE_ACCESS(ScatterOp)
#undef TILEFLOW_DEFINE_ACCESS

LogicalResult PrefetchOp::verify() {
  MemRefType array = getArray().getType();
  if (int64_t(getOrigin().size()) != array.getRank() ||
      !array.isLastDimUnitStride())
    return emitOpError("needs an index for each dimension of an array with "
                       "contiguous rows, but has ")
           << getOrigin().size() << " for " << array;
  return success();
}

LogicalResult AtomicOp::verify() {
  if (failed(verifyAccess(*this)))
    return failure();
  return verifyCombiner(*this, getCombiner(), getValue().getType());
}

LogicalResult AtomicOp::canonicalize(AtomicOp op, PatternRewriter &rewriter) {
  return dropTrueMask(op, rewriter);
}

//===----------------------------------------------------------------------===//
// Generated definitions
//===----------------------------------------------------------------------===//

#include "TileFlow/Dialect/Tile/TileDialect.cpp.inc"
#include "TileFlow/Dialect/Tile/TileInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "TileFlow/Dialect/Tile/TileAttrs.cpp.inc"

#define GET_OP_CLASSES
#include "TileFlow/Dialect/Tile/TileOps.cpp.inc"

namespace {
/// Prints each layout once, as `#layout`, instead of in every type.
struct LayoutAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attr, raw_ostream &os) const override {
    if (!isa<LayoutAttr>(attr))
      return AliasResult::NoAlias;
    os << "layout";
    return AliasResult::FinalAlias;
  }
};
} // namespace

void TileDialect::initialize() {
  addInterfaces<LayoutAliases, VersionedBytecode>();
  addAttributes<LayoutAttr>();
  addOperations<
#define GET_OP_LIST
#include "TileFlow/Dialect/Tile/TileOps.cpp.inc"
      >();
}

Operation *TileDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                            Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
