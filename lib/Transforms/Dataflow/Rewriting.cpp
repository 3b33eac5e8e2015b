//===- Rewriting.cpp - Steps that several df passes share -----------------===//

#include "Rewriting.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tileflow;

SetVector<Value> tileflow::getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

static SmallVector<Operation *> inOrder(SetVector<Operation *> ops) {
  SmallVector<Operation *> sorted = ops.takeVector();
  llvm::sort(sorted, std::mem_fn(&Operation::isBeforeInBlock));
  return sorted;
}

SmallVector<Operation *> tileflow::getSlice(ValueRange roots, Block *block) {
  SetVector<Operation *> slice;
  SmallVector<Value> pending(roots);
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (op && op->getBlock() == block && slice.insert(op))
      llvm::append_range(pending, getInputs(op));
  }
  return inOrder(std::move(slice));
}

SmallVector<Operation *> tileflow::getUsersIn(Block *block, Value value) {
  SetVector<Operation *> users;
  for (Operation *user : value.getUsers())
    if (Operation *ancestor = block->findAncestorOpInBlock(*user))
      users.insert(ancestor);
  return inOrder(std::move(users));
}

df::MapOp tileflow::createMap(OpBuilder &builder, Location loc,
                              ValueRange extents,
                              function_ref<void(ValueRange)> fill) {
  auto map = df::MapOp::create(builder, loc, extents);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(map.getBody());
  fill(map.getIndices());
  return map;
}

std::pair<df::MapOp, df::MapOp> tileflow::nestMap(df::MapOp map,
                                                  ArrayRef<unsigned> outer,
                                                  ArrayRef<unsigned> inner) {
  IRRewriter rewriter(map);
  SmallVector<Value> indices(map.getRank());
  auto createLevel = [&](ArrayRef<unsigned> positions) {
    auto level = df::MapOp::create(
        rewriter, map.getLoc(),
        llvm::map_to_vector(positions, [&](unsigned position) {
          return map.getExtents()[position];
        }));
    for (auto [position, index] : llvm::zip(positions, level.getIndices()))
      indices[position] = index;
    rewriter.setInsertionPointToStart(level.getBody());
    return level;
  };
  df::MapOp first = createLevel(outer);
  df::MapOp second = inner.empty() ? first : createLevel(inner);
  first->setDiscardableAttrs(map->getDiscardableAttrDictionary());
  second.getYield().erase();
  rewriter.mergeBlocks(map.getBody(), second.getBody(), indices);
  map.erase();
  return {first, second};
}

Operation *tileflow::appendResult(Operation *op, Type type) {
  SmallVector<Type> types(op->getResultTypes());
  types.push_back(type);
  Operation *wider = OpBuilder(op).insert(Operation::create(
      op->getLoc(), op->getName(), types, op->getOperands(),
      op->getDiscardableAttrDictionary(), op->getPropertiesStorage(),
      /*successors=*/{}, op->getNumRegions()));
  for (auto [to, from] : llvm::zip(wider->getRegions(), op->getRegions()))
    to.takeBody(from);
  op->replaceAllUsesWith(wider->getResults().drop_back());
  op->erase();
  return wider;
}

df::MapOp tileflow::cloneForWrites(df::MapOp map, ArrayRef<Access> kept,
                                   IRMapping &mapping) {
  SmallVector<Operation *> dropped;
  AccessSummary summary(map);
  for (const auto &[array, accesses] : summary)
    for (const Access &write : accesses) {
      if (!write.writes())
        continue;
      for (const Access &read : accesses)
        if (isa<df::ReadOp>(read.op) && getReach(write, read).inOrder)
          return nullptr;
      if (llvm::none_of(kept, [&](auto &k) { return k.op == write.op; }))
        dropped.push_back(write.op);
    }
  if (summary.isOpaque())
    return nullptr;
  auto copy = cast<df::MapOp>(OpBuilder(map).clone(*map, mapping));
  for (Operation *write : dropped)
    mapping.lookup(write)->erase();
  return copy;
}

Operation *tileflow::cloneWithInputs(OpBuilder &builder, Operation *op,
                                     Operation *scope, IRMapping &mapping) {
  for (Value input : getInputs(op))
    recompute(builder, input, scope, mapping);
  return builder.clone(*op, mapping);
}

Value tileflow::recompute(OpBuilder &builder, Value value, Operation *scope,
                          IRMapping &mapping) {
  if (!mapping.contains(value) && isDefinedInside(value, scope))
    cloneWithInputs(builder, value.getDefiningOp(), scope, mapping);
  return mapping.lookupOrDefault(value);
}

void tileflow::inheritName(Value value, Value array) {
  Operation *op = value.getDefiningOp();
  auto transient = array.getDefiningOp<df::TransientOp>();
  if (op && op->getNumResults() == 1 && op->getNumOperands() &&
      !isa<NameLoc>(op->getLoc()) && transient &&
      transient.getName().count('_') < 2)
    op->setLoc(NameLoc::get(transient.getNameAttr(), op->getLoc()));
}

void tileflow::nameKernels(func::FuncOp program) {
  // The name becomes a symbol of PTX and of the object file.
  std::string stem = program.getName().str();
  std::replace_if(stem.begin(), stem.end(), std::not_fn(llvm::isAlnum), '_');
  if (stem.empty() || llvm::isDigit(stem.front()))
    stem.insert(0, "_");
  DenseSet<Attribute> taken;
  program.walk(
      [&](df::MapOp map) { taken.insert(map->getAttr(df::kKernelAttr)); });
  unsigned number = 0;
  for (df::MapOp kernel : getOutermostMaps(program))
    while (!kernel->hasAttr(df::kKernelAttr))
      if (auto name = StringAttr::get(program.getContext(),
                                      stem + "_" + Twine(number++));
          !taken.contains(name))
        kernel->setAttr(df::kKernelAttr, name);
}

bool tileflow::isScheduled(Operation *op) {
  return op
      ->walk([](df::MapOp map) {
        return map.getWidths() ? WalkResult::interrupt()
                               : WalkResult::advance();
      })
      .wasInterrupted();
}

Value tileflow::createAreNonNegative(OpBuilder &builder, Location loc,
                                     ArrayRef<LinearExpr> margins) {
  Value all = arith::ConstantIntOp::create(builder, loc, 1, 1);
  for (const LinearExpr &margin : margins)
    all = builder.createOrFold<arith::AndIOp>(
        loc,
        builder.createOrFold<arith::CmpIOp>(
            loc, arith::CmpIPredicate::sge, margin.materialize(builder, loc),
            LinearExpr().materialize(builder, loc)),
        all);
  return all;
}

Value tileflow::createIsNonEmpty(OpBuilder &builder, scf::ForOp loop) {
  return arith::CmpIOp::create(builder, loop.getLoc(),
                               loop.getUnsignedCmp()
                                   ? arith::CmpIPredicate::ult
                                   : arith::CmpIPredicate::slt,
                               loop.getLowerBound(), loop.getUpperBound());
}

Value tileflow::createIndexCast(OpBuilder &builder, Value value, Type type) {
  return value.getType() == type
             ? value
             : arith::IndexCastOp::create(builder, value.getLoc(), type, value);
}

Value tileflow::createZero(OpBuilder &builder, Location loc, Type type) {
  if (isa<ComplexType>(type))
    return createIdentity(builder, loc, Combiner::addf, type);
  return arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
}

Value tileflow::createIsNonEmpty(OpBuilder &builder, df::MapOp map) {
  Location loc = map.getLoc();
  Value least = arith::ConstantIndexOp::create(builder, loc, 1);
  for (Value extent : map.getExtents())
    least = arith::MinSIOp::create(builder, loc, extent, least);
  return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::sgt, least,
                               createZero(builder, loc, least.getType()));
}

void tileflow::guardAccess(Operation *access, Value condition) {
  OpBuilder builder(access);
  Location loc = access->getLoc();
  bool isRead = access->getNumResults();
  auto branch = scf::IfOp::create(builder, loc, access->getResultTypes(),
                                  condition, /*withElseRegion=*/isRead);
  access->moveBefore(branch.thenBlock(), branch.thenBlock()->begin());
  if (!isRead)
    return;
  access->replaceAllUsesWith(branch);
  builder.setInsertionPointAfter(access);
  scf::YieldOp::create(builder, loc, access->getResults());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, loc,
                       createZero(builder, loc, branch.getType(0)));
}

CodeSize::CodeSize(ArrayRef<Operation *> roots) {
  for (Operation *root : roots)
    root->walk([&](Operation *op) {
      ops += !isa<df::TaskletOp, df::YieldOp, scf::YieldOp>(op);
      accesses += isa<df::AccessOpInterface>(op);
    });
}

CodeSize CodeSize::operator+(CodeSize other) const {
  other.ops += ops;
  other.accesses += accesses;
  return other;
}

void tileflow::remarkMissed(Operation *op, StringRef pass,
                            const Twine &reason) {
  remark::missed(op->getLoc(),
                 remark::RemarkOpts::name(pass).category("tileflow"))
      << reason.str();
}

void tileflow::remarkDone(Operation *op, StringRef pass, const Twine &text) {
  remark::analysis(op->getLoc(),
                   remark::RemarkOpts::name(pass).category("tileflow"))
      << text.str();
}

void tileflow::permuteIndices(df::MapOp map, ArrayRef<unsigned> order) {
  SmallVector<Value> extents = map.getExtents();
  Block *body = map.getBody();
  for (auto [position, old] : llvm::enumerate(order)) {
    map.getExtentsMutable()[position].set(extents[old]);
    BlockArgument index = body->getArgument(old);
    index.replaceAllUsesWith(
        body->addArgument(index.getType(), index.getLoc()));
  }
  body->eraseArguments(0, order.size());
}

df::MapOp
tileflow::stripMine(df::MapOp kernel,
                    ArrayRef<std::pair<BlockArgument, LinearExpr>> blocks) {
  Location loc = kernel.getLoc();
  Block *body = kernel.getBody();
  Operation *first = &body->front();
  OpBuilder host(kernel), builder(first);
  SmallVector<Value> extents, starts;
  SmallVector<SmallVector<OpOperand *>> uses;
  for (const auto &[index, size] : blocks) {
    uses.emplace_back(llvm::make_pointer_range(index.getUses()));
    OpOperand &extent = kernel.getExtentsMutable()[index.getArgNumber()];
    Value block = size.materialize(host, loc);
    starts.push_back(arith::MulIOp::create(builder, loc, index, block));
    extents.push_back(arith::MinSIOp::create(
        builder, loc, block,
        arith::SubIOp::create(builder, loc, extent.get(), starts.back())));
    extent.set(arith::CeilDivSIOp::create(host, loc, extent.get(), block));
  }
  df::MapOp inner = createMap(builder, loc, extents, [&](ValueRange indices) {
    for (auto [start, index, users] : llvm::zip(starts, indices, uses)) {
      Value whole = arith::AddIOp::create(builder, loc, start, index);
      for (OpOperand *use : users)
        use->set(whole);
    }
  });
  inner.getBody()->getOperations().splice(
      inner.getYield()->getIterator(), body->getOperations(),
      first->getIterator(), kernel.getYield()->getIterator());
  inner.setWidths(SmallVector<int64_t>(extents.size(), 1));
  return inner;
}

void tileflow::nameVariant(df::MapOp variant, df::MapOp kernel, StringRef name,
                           StringRef when) {
  Builder builder(kernel);
  auto outer = kernel->getAttrOfType<StringAttr>(df::kVariantAttr);
  if (Attribute group = kernel->getAttr(df::kKernelAttr))
    variant->setAttr(df::kKernelAttr, group);
  variant->setAttr(
      df::kVariantAttr,
      builder.getStringAttr((outer ? outer.str() + "_" : "") + name));
  variant->setAttr(df::kWhenAttr, builder.getStringAttr(when));
}

bool tileflow::mayStop(Operation *op) {
  return !getHostOps<df::AssertOp>(op).empty();
}

Value tileflow::createProduct(ImplicitLocOpBuilder &builder, Value a, Value b) {
  if (!a)
    return b;
  if (isa<ComplexType>(a.getType()))
    return complex::MulOp::create(builder, a, b);
  return builder.createOrFold<arith::MulFOp>(a, b);
}
