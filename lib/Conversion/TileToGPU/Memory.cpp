//===- Memory.cpp - A thread's share of an access -------------------------===//

#include "Distributor.h"

#include "TileFlow/Analysis/Divisibility.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Remarks.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tileflow;

Value Distributor::both(Value first, Value second) {
  if (!first || !second)
    return first ? first : second;
  return arith::AndIOp::create(builder, first, second);
}

static llvm::MaybeAlign getAlignment(bool onGpu, Value array, int64_t width) {
  return llvm::MaybeAlign((onGpu ? width : 1) *
                          tile::getElementBytes(array.getType()));
}

/// Gives a scalar if `width` is 1. The mask is null, a scalar or a vector.
Value Distributor::createLoad(Value array, ValueRange indices, int64_t width,
                              Value mask, bool isStreaming) {
  auto mark = [&](Operation *load) {
    if (isStreaming)
      load->setAttr(tile::kStreamingAttr, builder.getUnitAttr());
    return load->getResult(0);
  };
  if (!mask && width == 1)
    return mark(memref::LoadOp::create(builder, array, indices));
  auto type = VectorType::get(width, getElementTypeOrSelf(array));
  llvm::MaybeAlign alignment = getAlignment(onGpu, array, width);
  if (!mask)
    return mark(vector::LoadOp::create(builder, type, array, indices,
                                       /*nontemporal=*/false, alignment));
  Value loaded = mark(vector::MaskedLoadOp::create(
      builder, type, array, indices, getVector(mask, width),
      arith::ConstantOp::create(builder, builder.getZeroAttr(type)),
      alignment));
  return width == 1 ? vector::ExtractOp::create(builder, loaded, 0) : loaded;
}

Operation *Distributor::createStore(Value value, Value array,
                                    ValueRange indices, Value mask) {
  auto type = dyn_cast<VectorType>(value.getType());
  if (!mask && !type)
    return memref::StoreOp::create(builder, value, array, indices);
  int64_t width = type ? type.getNumElements() : 1;
  llvm::MaybeAlign alignment = getAlignment(onGpu, array, width);
  if (!mask)
    return vector::StoreOp::create(builder, value, array, indices,
                                   /*nontemporal=*/false, alignment);
  return vector::MaskedStoreOp::create(builder, array, indices,
                                       getVector(mask, width),
                                       getVector(value, width), alignment);
}

/// How many registers one instruction moves. Reports the reason as a remark.
int64_t Distributor::chooseWidth(tile::AccessOpInterface access,
                                 const Fragment &mask) {
  tile::LayoutAttr layout = tile::getLayout(access.getValue().getType());
  if (!layout || isa<tile::AtomicOp>(access))
    return 1;
  bool followsRow = access.getRowAxis() == unsigned(layout.getPackAxis());
  if (!onGpu)
    return followsRow && access.getArray().getType().isLastDimUnitStride()
               ? getPackSize(access.getValue().getType())
               : 1;

  AccessWidth width = getAlignedWidth(access);
  if (int64_t adjacent = followsRow ? layout.getPackSize() : 1;
      adjacent < width.elements)
    width = {adjacent, "a thread holds no more adjacent elements"};
  for (size_t reg = 0; reg < mask.packs.size(); ++reg)
    while (mask.packs[reg] != mask.packs[reg & -width.elements])
      width = {width.elements / 2, "its mask may end inside a vector"};

  remark::analysis(access.getLoc(), remark::RemarkOpts::name("access-width")
                                        .category("tileflow")
                                        .function(kernel.getName()))
      << (Twine(mask.packs.empty() ? "" : "masked ") +
          access->getName().stripDialect() + " of '" +
          df::getUserName(access.getArray()) + "' takes " +
          Twine(width.elements *
                tile::getElementBytes(access.getValue().getType())) +
          " bytes a thread: " + width.reason)
             .str();
  return width.elements;
}

/// The subscript of this thread's first element, less a constant `offset` and
/// any part that is a tile. Accesses that differ by constants share a base, so
/// that LLVM sees which of their elements are the same.
Value Distributor::getIndexBase(tile::AccessOpInterface access, unsigned dim,
                                int64_t &offset) {
  Value base = constant(0), origin = access.getOrigin()[dim];
  auto accumulate = [&](Value term, int64_t factor) {
    base = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(term, constant(factor)), base);
  };
  offset = 0;
  if (origin.getType().isIndex()) {
    LinearExpr expr(origin);
    offset = expr.getConstant();
    for (auto [atom, factor] : expr.getTerms()) {
      Value term = getScalar(atom);
      if (!term.getType().isIndex())
        term = arith::IndexCastOp::create(builder, origin.getType(), term);
      accumulate(term, factor);
    }
  }
  Type type = access.getValue().getType();
  for (unsigned axis = 0; axis < tile::getShape(type).size(); ++axis)
    if (int64_t step = access.getStep(dim, axis))
      accumulate(getThreadOffset(type, axis), step);
  return base;
}

/// Whether a load sweeps rows that no other load here shares, and takes only
/// parts of cache lines. It gains from fetching them whole.
static bool isStreaming(tile::AccessOpInterface access, int64_t width) {
  if (!isa<tile::LoadOp>(access) || !access.getRowAxis() ||
      !access.getArray().getType().isLastDimUnitStride())
    return false;
  Type type = access.getValue().getType();
  int64_t bytes = tile::getElementBytes(type);
  for (auto [axis, size] : llvm::enumerate(tile::getShape(type)))
    bytes *= access.getStep(access.getOrigin().size() - 1, axis) ? size : 1;
  // Rows that are loaded by the element may start anywhere in a line.
  if (width > 1 && bytes >= tile::kLineBytes)
    return false;
  return llvm::count_if(access.getArray().getUsers(), [&](Operation *user) {
           return user->getBlock() == access->getBlock();
         }) == 1;
}

void Distributor::distributeAccess(tile::AccessOpInterface access) {
  Type type = access.getValue().getType();
  bool isLoad = access->getNumResults();
  Fragment value = isLoad ? Fragment{type} : fragments.at(access.getValue());
  Fragment mask =
      access.getMask() ? fragments.at(access.getMask()) : Fragment();
  Value array = getScalar(access.getArray());
  Value owner = isLoad ? nullptr : isOwner(type);
  // The other warps then skip the address of a scalar too.
  OpBuilder::InsertionGuard outside(builder);
  if (owner && !tile::getLayout(type))
    builder.setInsertionPoint(
        scf::IfOp::create(builder, std::exchange(owner, nullptr)).thenYield());
  int64_t width = chooseWidth(access, mask);
  bool streams = onGpu && isStreaming(access, width);
  bool movesPacks = !onGpu && width == getPackSize(type);

  size_t rank = access.getOrigin().size(), axes = tile::getShape(type).size();
  SmallVector<Value> bases;
  SmallVector<int64_t> offsets(rank), steps;
  for (unsigned dim = 0; dim < rank; ++dim) {
    bases.push_back(getIndexBase(access, dim, offsets[dim]));
    for (unsigned axis = 0; axis < axes; ++axis)
      steps.push_back(access.getStep(dim, axis));
  }
  auto getIndices = [&](int64_t reg) {
    Fragment::Position position = value.getPosition(reg);
    SmallVector<Value> indices;
    for (auto [dim, origin] : llvm::enumerate(access.getOrigin())) {
      Value base = bases[dim];
      if (const Fragment &lanes = fragments.at(origin); lanes.getLayout())
        base = builder.createOrFold<arith::AddIOp>(
            getElement(lanes, lanes.getRegister(position)), base);
      indices.push_back(add(
          base, std::inner_product(position.begin(), position.end(),
                                   steps.begin() + dim * axes, offsets[dim])));
    }
    return indices;
  };

  SmallVector<Value> loaded;
  for (int64_t reg = 0; reg < value.getNumRegisters(); reg += width) {
    SmallVector<Value> indices = getIndices(reg);
    Value live;
    if (!mask.packs.empty())
      live = movesPacks ? mask.packs[reg / width] : getElement(mask, reg);
    live = both(live, owner);

    if (isLoad) {
      Value part = createLoad(array, indices, width, live, streams);
      if (movesPacks || width == 1)
        loaded.push_back(part);
      else
        for (int64_t lane = 0; lane < width; ++lane)
          loaded.push_back(vector::ExtractOp::create(builder, part, lane));
      continue;
    }

    Value part =
        width == 1 ? getElement(value, reg)
        : movesPacks
            ? getVector(value.packs[reg / width], width)
            : vector::FromElementsOp::create(
                  builder, VectorType::get(width, getElementTypeOrSelf(type)),
                  ArrayRef(value.packs).slice(reg, width));
    if (auto atomic = dyn_cast<tile::AtomicOp>(*access)) {
      OpBuilder::InsertionGuard guard(builder);
      if (live)
        builder.setInsertionPoint(scf::IfOp::create(builder, live).thenYield());
      memref::AtomicRMWOp::create(builder, atomic.getCombiner(), part, array,
                                  indices);
      continue;
    }
    Operation *store = createStore(part, array, indices, live);
    if (isa<tile::ScatterOp>(access))
      store->setAttr(tile::kScatterAttr, builder.getUnitAttr());
  }

  if (isLoad)
    fragments[access.getValue()] =
        movesPacks
            ? Fragment{type, loaded}
            : createFragment(type, [&](int64_t reg) { return loaded[reg]; });
}

void Distributor::distributePrefetch(tile::PrefetchOp op) {
  if (!onGpu)
    return;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(
      scf::IfOp::create(builder, isOwner(op.getCount().getType())).thenYield());
  tile::PrefetchOp::create(builder, getScalar(op.getArray()),
                           flatten(op.getOrigin()), getScalar(op.getCount()));
}
