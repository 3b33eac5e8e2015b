//===- ThreadMemory.cpp - A thread's loads and stores, in LLVM ------------===//

#include "ThreadMemory.h"

#include "TileFlow/Dialect/Combiner.h"
#include "TileFlow/Runtime/Runtime.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tileflow;

namespace {
/// Any of the memory ops, in one form.
struct Instruction {
  static std::optional<Instruction> match(Operation *op);

  int64_t getLength() const {
    auto vector = dyn_cast<VectorType>(type);
    return vector ? vector.getNumElements() : 1;
  }
  bool isStreaming() const { return op->hasAttr(tile::kStreamingAttr); }
  int64_t getBytes() const { return getLength() * tile::getElementBytes(type); }

  Operation *op;
  Type type;
  ValueRange indices;
  /// Null for a load.
  Value stored = nullptr;
  /// Null, one predicate for the whole instruction, or a vector.
  Value mask = nullptr;
  int64_t alignment = 0;
};
} // namespace

std::optional<Instruction> Instruction::match(Operation *op) {
  using Result = std::optional<Instruction>;
  Result found =
      TypeSwitch<Operation *, Result>(op)
          .Case<memref::LoadOp, vector::LoadOp>([](auto load) {
            return Instruction{load, load.getType(), load.getIndices()};
          })
          .Case<memref::StoreOp, vector::StoreOp>([](auto store) {
            Value value = store.getValueToStore();
            return Instruction{store, value.getType(), store.getIndices(),
                               value};
          })
          .Case([](memref::AtomicRMWOp atomic) {
            return Instruction{atomic, atomic.getType(), atomic.getIndices(),
                               atomic.getValue()};
          })
          .Case([](vector::MaskedLoadOp load) -> Result {
            if (!matchPattern(load.getPassThru(), m_Zero()) &&
                !matchPattern(load.getPassThru(), m_PosZeroFloat()))
              return std::nullopt;
            return Instruction{load, load.getType(), load.getIndices(), nullptr,
                               load.getMask()};
          })
          .Case([](vector::MaskedStoreOp store) {
            return Instruction{store, store.getVectorType(), store.getIndices(),
                               store.getValueToStore(), store.getMask()};
          })
          .Default(std::nullopt);
  if (!found)
    return found;
  auto alignment = op->getAttrOfType<IntegerAttr>("alignment");
  found->alignment =
      alignment ? alignment.getInt() : tile::getElementBytes(found->type);
  if (found->mask)
    if (auto splat = found->mask.getDefiningOp<vector::BroadcastOp>())
      found->mask = splat.getSource();
  return found;
}

/// Adds the constant parts of the subscripts last. A thread's accesses then
/// share one address, and differ in the immediate offset of the instruction.
static Value computeAddress(LLVMBuilder &builder, const ArrayView &view,
                            ValueRange indices, Type type) {
  Value varying = builder.getInt(0), fixed = varying, immediate = varying;
  auto accumulate = [&](Value &sum, Value index, Value stride) {
    sum = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(builder.toInt64(index), stride),
        sum);
  };
  for (auto [index, stride] : llvm::zip(indices, view.strides)) {
    auto sum = index.getDefiningOp<arith::AddIOp>();
    bool splits = sum && matchPattern(sum.getRhs(), m_Constant());
    accumulate(varying, splits ? sum.getLhs() : index, stride);
    if (splits)
      accumulate(matchPattern(stride, m_Constant()) ? immediate : fixed,
                 sum.getRhs(), stride);
  }
  Value address = view.address;
  for (Value offset : {varying, fixed, immediate})
    if (!matchPattern(offset, m_Zero()))
      address = builder.advance(address, type, offset);
  return address;
}

static bool changesIn(Operation *loop, Value value) {
  Operation *op = value.getDefiningOp();
  return loop->isAncestor(value.getParentBlock()->getParentOp()) &&
         (!op || op->getNumRegions() || !isPure(op) ||
          llvm::any_of(op->getOperands(), [&](Value operand) {
            return changesIn(loop, operand);
          }));
}

/// Where a loop steps down a column of an array, takes the rows out of
/// `indices`, and returns the bytes to the first of them. All threads share
/// those, so each keeps one address however many rows it has in flight. Left to
/// itself, LLVM keeps one for each row.
static Value splitOffRows(LLVMBuilder &builder, const ArrayView &view,
                          const Instruction &access,
                          SmallVectorImpl<Value> &indices) {
  auto loop = access.op->getParentOfType<scf::ForOp>();
  if (!loop || indices.size() < 2 || access.getLength() > 1 || view.isShared ||
      changesIn(loop, indices.back()))
    return nullptr;
  Value bytes, zero = arith::ConstantIndexOp::create(builder, 0);
  for (auto [index, stride] : llvm::zip(indices, view.strides)) {
    if (!changesIn(loop, index))
      continue;
    Value term = arith::MulIOp::create(
        builder, builder.toInt64(std::exchange(index, zero)),
        arith::MulIOp::create(builder, stride,
                              builder.getInt(access.getBytes())));
    bytes = bytes ? arith::AddIOp::create(builder, bytes, term) : term;
  }
  return bytes;
}

static void announce(LLVMBuilder &builder, const ArrayView &view,
                     const Instruction &access, Value address,
                     bool isConstant) {
  TileFlowAccessKind kind = isConstant ? TILEFLOW_LOAD_CONSTANT : TILEFLOW_LOAD;
  if (isa<memref::AtomicRMWOp>(access.op))
    kind = TILEFLOW_ATOMIC;
  else if (access.stored)
    kind = access.op->hasAttr(tile::kScatterAttr) ? TILEFLOW_SCATTER
                                                  : TILEFLOW_STORE;
  Value site = builder.createStruct("access", /*isConstant=*/true, [&] {
    return SmallVector<Value>{
        builder.createString(df::atSourceLine(builder.getLoc(), view.name)),
        builder.getInt(kind, 32), builder.getInt(access.getBytes(), 32),
        builder.getInt(access.alignment, 32)};
  });

  Value inBounds = builder.getInt(1, 1);
  auto require = [&](Value index, Value size) {
    inBounds = arith::AndIOp::create(
        builder, inBounds,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, index, size));
  };
  for (auto [index, size] : llvm::zip(access.indices, view.sizes))
    require(builder.toInt64(index), size);
  if (access.getLength() > 1)
    require(arith::AddIOp::create(builder,
                                  builder.toInt64(access.indices.back()),
                                  builder.getInt(access.getLength() - 1)),
            view.sizes.back());
  auto toWord = [&](Value flag) -> Value {
    return arith::ExtUIOp::create(builder, builder.getI32Type(), flag);
  };
  builder.call("tileflow_sim_access", nullptr,
               {site, address,
                toWord(access.mask ? access.mask : builder.getInt(1, 1)),
                toWord(inBounds)});
}

/// A load or store under a PTX predicate. LLVM would make a branch of each, and
/// then move uses into the branches, so that loads no longer overlap. `offset`
/// is null, or bytes to add.
static Value createPredicated(LLVMBuilder &builder, const Instruction &access,
                              Value address, Value offset) {
  int64_t bytes = access.getBytes(), words = std::max<int64_t>(bytes / 4, 1);
  int64_t wordBits = 8 * bytes / words;
  Type word = builder.getIntegerType(wordBits);
  // PTX has no 8-bit registers.
  Type reg = bytes == 1 ? builder.getI16Type() : word;
  auto packed = VectorType::get(words, word);
  bool isLoad = !access.stored;

  std::string registers, constraints, code;
  SmallVector<Value> operands;
  for (int64_t position = 0; position < words; ++position) {
    registers += llvm::formatv("{0}${1}", position ? ", " : "", position).str();
    constraints +=
        llvm::formatv("{0}{1},", isLoad ? "=" : "", wordBits < 32 ? 'h' : 'r')
            .str();
    if (isLoad) {
      code += llvm::formatv("mov.b{0} ${1}, 0; ", reg.getIntOrFloatBitWidth(),
                            position)
                  .str();
      continue;
    }
    Value part = vector::ExtractOp::create(
        builder, LLVM::BitcastOp::create(builder, packed, access.stored),
        position);
    operands.push_back(bytes == 1 ? arith::ExtUIOp::create(builder, reg, part)
                                  : part);
  }
  bool isShared = address.getType() != builder.getPointerType();
  operands.push_back(isShared
                         ? address
                         : LLVM::AddrSpaceCastOp::create(
                               builder, builder.getPointerType(1), address));
  operands.push_back(access.mask ? access.mask : builder.getInt(1, 1));
  StringRef space = isShared               ? "shared"
                    : access.isStreaming() ? "global.L2::128B"
                                           : "global";
  std::string data = "{ " + registers + " }",
              where = "[$" + std::to_string(words) + "]";
  constraints += "l,b";
  if (offset) {
    operands.push_back(offset);
    constraints += ",l";
    code += llvm::formatv(".reg .b64 at; add.s64 at, ${0}, ${1}; ", words,
                          words + 2)
                .str();
    where = "[at]";
  }
  code += llvm::formatv("@${0} {1}.{2}{3}.b{4} {5}, {6};", words + 1,
                        isLoad ? "ld" : "st", space,
                        words > 1 ? ".v" + std::to_string(words) : "", wordBits,
                        isLoad ? data : where, isLoad ? where : data)
              .str();

  SmallVector<Type> results;
  if (isLoad)
    results.push_back(
        words == 1 ? reg
                   : LLVM::LLVMStructType::getLiteral(
                         builder.getContext(), SmallVector<Type>(words, reg)));
  auto assembly = LLVM::InlineAsmOp::create(
      builder, results, operands, offset ? "{ " + code + " }" : code,
      constraints,
      /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
  if (!isLoad)
    return nullptr;

  SmallVector<Value> parts;
  for (int64_t position = 0; position < words; ++position) {
    Value part = assembly.getRes();
    if (words > 1)
      part = LLVM::ExtractValueOp::create(builder, part, position);
    parts.push_back(bytes == 1 ? arith::TruncIOp::create(builder, word, part)
                               : part);
  }
  return LLVM::BitcastOp::create(
      builder, access.type,
      vector::FromElementsOp::create(builder, packed, parts));
}

static Value createPlain(LLVMBuilder &builder, const Instruction &access,
                         Value address) {
  if (!access.stored)
    return LLVM::LoadOp::create(builder, access.type, address,
                                access.alignment);
  LLVM::StoreOp::create(builder, access.stored, address, access.alignment);
  return nullptr;
}

/// Stack space for an access that is masked off.
static Value getSink(LLVMBuilder &builder, const Instruction &access) {
  Block &entry =
      access.op->getParentOfType<LLVM::LLVMFuncOp>().getBody().front();
  for (auto sink : entry.getOps<LLVM::AllocaOp>())
    if (sink.getElemType() == access.type)
      return sink;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&entry);
  return LLVM::AllocaOp::create(builder, builder.getPointerType(), access.type,
                                builder.getInt(1), tile::kVectorBytes);
}

/// On the host one predicate chooses the address, because LLVM takes quadratic
/// time over a branch for each element of a tile.
static Value createMaskedOnHost(LLVMBuilder &builder, const Instruction &access,
                                Value address) {
  Value zero = LLVM::ZeroOp::create(builder, access.type);
  if (!isa<VectorType>(access.mask.getType())) {
    Value loaded =
        createPlain(builder, access,
                    LLVM::SelectOp::create(builder, access.mask, address,
                                           getSink(builder, access)));
    return loaded ? LLVM::SelectOp::create(builder, access.mask, loaded, zero)
                  : loaded;
  }
  if (!access.stored)
    return LLVM::MaskedLoadOp::create(builder, access.type, address,
                                      access.mask, zero, access.alignment);
  LLVM::MaskedStoreOp::create(builder, access.stored, address, access.mask,
                              access.alignment);
  return nullptr;
}

static std::optional<LLVM::AtomicBinOp> getNativeAtomic(Combiner combiner) {
  switch (combiner) {
  case Combiner::addf:
    return LLVM::AtomicBinOp::fadd;
  case Combiner::addi:
    return LLVM::AtomicBinOp::add;
  case Combiner::andi:
    return LLVM::AtomicBinOp::_and;
  case Combiner::ori:
    return LLVM::AtomicBinOp::_or;
  case Combiner::xori:
    return LLVM::AtomicBinOp::_xor;
  case Combiner::maxs:
    return LLVM::AtomicBinOp::max;
  case Combiner::mins:
    return LLVM::AtomicBinOp::min;
  case Combiner::maxu:
    return LLVM::AtomicBinOp::umax;
  case Combiner::minu:
    return LLVM::AtomicBinOp::umin;
  default:
    return std::nullopt;
  }
}

static void createAtomic(LLVMBuilder &builder, memref::AtomicRMWOp atomic,
                         Value address, StringRef scope) {
  constexpr auto kRelaxed = LLVM::AtomicOrdering::monotonic;
  Value term = atomic.getValue();
  Type type = term.getType();
  if (auto native = getNativeAtomic(atomic.getKind());
      native && !type.isInteger(1)) {
    LLVM::AtomicRMWOp::create(builder, *native, address, term, kRelaxed, scope);
    return;
  }
  // Compare and swap, starting from a guess of 0.
  Type bits = builder.getIntegerType(8 * tile::getElementBytes(type));
  auto loop = scf::WhileOp::create(
      builder, bits, builder.getInt(0, bits.getIntOrFloatBitWidth()), nullptr,
      nullptr);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBeforeBody());
  Value expected = loop.getBeforeArguments().front();
  Value combined = arith::getReductionOp(
      atomic.getKind(), builder, atomic.getLoc(),
      builder.fromSlot(builder.toSlot(expected), type), term);
  Value outcome = LLVM::AtomicCmpXchgOp::create(
      builder, address, expected,
      builder.fromSlot(builder.toSlot(combined), bits), kRelaxed, kRelaxed,
      scope);
  Value seen = LLVM::ExtractValueOp::create(builder, outcome, 0);
  scf::ConditionOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, seen, expected),
      seen);
  builder.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(builder, loop.getAfterArguments());
}

static void lowerTransfer(LLVMBuilder &builder, Instruction access,
                          Value address, Value offset, Target target) {
  // In memory a bool is a byte, and an index an i64.
  Type type = access.type, element = getElementTypeOrSelf(type);
  if (element.isIndex() || element.isInteger(1))
    access.type = tile::withElementType(
        type, builder.getIntegerType(8 * tile::getElementBytes(type)));
  if (access.stored && element.isIndex())
    access.stored =
        arith::IndexCastOp::create(builder, access.type, access.stored);
  else if (access.stored && element.isInteger(1))
    access.stored = arith::ExtUIOp::create(builder, access.type, access.stored);

  Value loaded;
  if (target == Target::Cuda && (access.mask || access.isStreaming() || offset))
    loaded = createPredicated(builder, access, address, offset);
  else if (access.mask)
    loaded = createMaskedOnHost(builder, access, address);
  else
    loaded = createPlain(builder, access, address);
  if (!loaded)
    return;
  if (element.isIndex())
    loaded = arith::IndexCastOp::create(builder, type, loaded);
  else if (element.isInteger(1))
    loaded = arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, loaded,
                                   LLVM::ZeroOp::create(builder, access.type));
  access.op->getResult(0).replaceAllUsesWith(loaded);
}

/// The whole 16-byte vectors around the elements are asked for.
static void lowerPrefetch(LLVMBuilder &builder, tile::PrefetchOp prefetch,
                          const ArrayView &view) {
  Type type = prefetch.getArray().getType();
  builder.createAssembly(
      R"({
    .reg .pred p;
    .reg .b64 first, end;
    .reg .b32 bytes;
    setp.gt.s64 p, $1, 0;
    cvta.to.global.u64 first, $0;
    add.s64 end, first, $1;
    add.s64 end, end, 15;
    and.b64 first, first, -16;
    sub.s64 end, end, first;
    cvt.u32.u64 bytes, end;
    and.b32 bytes, bytes, -16;
    @p cp.async.bulk.prefetch.L2.global [first], bytes;
  })",
      {computeAddress(builder, view, prefetch.getOrigin(), type),
       arith::MulIOp::create(builder, builder.toInt64(prefetch.getCount()),
                             builder.getInt(tile::getElementBytes(type)))});
}

void tileflow::lowerAsyncCopies(LLVMBuilder &builder, const ArrayViews &views) {
  SmallVector<vector::StoreOp> stores;
  bool prefetches = false;
  for (Value array : llvm::make_first_range(views))
    for (Operation *user : array.getUsers()) {
      prefetches |= isa<tile::PrefetchOp>(user);
      if (isa<vector::StoreOp>(user) && user->hasAttr(tile::kAsyncAttr))
        stores.push_back(cast<vector::StoreOp>(user));
    }

  for (vector::StoreOp store : stores) {
    Operation *source = store.getValueToStore().getDefiningOp();
    std::optional<Instruction> load =
        isa_and_present<vector::LoadOp, vector::MaskedLoadOp>(source)
            ? Instruction::match(source)
            : std::nullopt;
    if (!load || !source->hasOneUse() || load->getBytes() < 4 ||
        load->alignment < load->getBytes() ||
        getElementTypeOrSelf(load->type).isInteger(1) ||
        (load->mask && isa<VectorType>(load->mask.getType())))
      continue;
    const auto *from = views.find(source->getOperand(0)),
               *to = views.find(store.getBase());
    if (from == views.end() || from->second.isShared || !to->second.isShared)
      continue;
    builder.moveTo(store);
    // An H100 streams 3% faster through L1, unless the data is in L2 already.
    bool skipsL1 = prefetches && load->getBytes() == tile::kVectorBytes;
    builder.createAssembly(
        llvm::formatv("cp.async.{0}.shared.global [$0], [$1], {1}, $2;",
                      skipsL1 ? "cg" : "ca", load->getBytes())
            .str(),
        {computeAddress(builder, to->second, store.getIndices(), load->type),
         LLVM::AddrSpaceCastOp::create(
             builder, builder.getPointerType(1),
             computeAddress(builder, from->second, load->indices, load->type)),
         load->mask ? builder.createOrFold<arith::XOrIOp>(load->mask,
                                                          builder.getInt(1, 1))
                    : builder.getInt(0, 1)});
    store.erase();
    source->erase();
  }
}

LogicalResult tileflow::lowerAccesses(LLVMBuilder &builder, Value array,
                                      const ArrayView &view, Target target) {
  bool isConstant = llvm::all_of(
      array.getUsers(), llvm::IsaPred<memref::LoadOp, vector::LoadOp,
                                      vector::MaskedLoadOp, tile::PrefetchOp>);
  for (Operation *op : llvm::make_early_inc_range(array.getUsers())) {
    builder.moveTo(op);
    if (auto prefetch = dyn_cast<tile::PrefetchOp>(op)) {
      if (target == Target::Cuda)
        lowerPrefetch(builder, prefetch, view);
      op->erase();
      continue;
    }
    std::optional<Instruction> access = Instruction::match(op);
    auto atomic = dyn_cast<memref::AtomicRMWOp>(op);
    if (!access || (atomic && !atomic->use_empty()) ||
        (target != Target::Cpu && access->mask &&
         isa<VectorType>(access->mask.getType())))
      return op->emitOpError("is not an access that a thread can make");
    SmallVector<Value> indices = access->indices;
    Value offset = target == Target::Cuda && !atomic
                       ? splitOffRows(builder, view, *access, indices)
                       : nullptr;
    Value address = computeAddress(builder, view, indices, access->type);
    if (target == Target::Sim)
      announce(builder, view, *access, address, isConstant && !view.isShared);
    if (atomic)
      createAtomic(builder, atomic, address,
                   target == Target::Cuda ? "device" : "");
    else
      lowerTransfer(builder, *access, address, offset, target);
    op->erase();
  }
  return success();
}
