//===- FlattenMaps.cpp - Nests of maps into flat ones ---------------------===//
//
// An inner map is the work of one block, which wastes the device if the outer
// map has few points, and the block if the inner one has. The points of a map
// are independent, so it can be distributed over the statements of its body:
//
//   map (i) { a; for t { map (j) { b } } }
//     => map (i) { a }; for t { map (i, j) { b } }
//
// Branches go along as guards. A value that one piece needs of another is
// computed again if it can be, and else passes through a transient. Fusion
// later puts together what belongs together.
//
//===----------------------------------------------------------------------===//

#include "../PrivateArrays.h"

#include "TileFlow/Analysis/Contiguity.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_FLATTENMAPSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static bool isInvariant(ValueRange values, Operation *op) {
  return llvm::none_of(values,
                       [&](Value value) { return isDefinedInside(value, op); });
}

namespace {
/// Ops of one block that become one map.
using Piece = SmallVector<Operation *>;

/// A branch around a piece, and the side that it is on.
using Guard = std::pair<Value, bool>;

class Flattener {
public:
  explicit Flattener(df::MapOp map) : map(map), summary(map), builder(map) {}

  /// Gives the maps that take the place of this one; none if it stays.
  SmallVector<df::MapOp> run();

private:
  bool isOpened(Operation *op);
  bool isRecomputable(Operation *op);
  void findPieces(Block &block);
  void spillResults();
  void emit(Block &block, SmallVector<Guard> guards);
  void emitPiece(const Piece &piece, ArrayRef<Guard> guards);

  df::MapOp map;
  AccessSummary summary;
  OpBuilder builder;
  /// By their first op.
  llvm::MapVector<Operation *, Piece> pieces;
  DenseSet<Operation *> opened, recomputable;
  SmallVector<df::TransientOp> transients;
  /// The indices of the loops that have moved out.
  IRMapping loopIndices;
  SmallVector<df::MapOp> results;
};
} // namespace

/// Whether the map moves into a branch or loop.
bool Flattener::isOpened(Operation *op) {
  return (isa<scf::IfOp>(op) ||
          (isa<scf::ForOp>(op) && isInvariant(op->getOperands(), map))) &&
         op->getNumResults() == 0 &&
         llvm::any_of(getOutermostMaps(op), [](df::MapOp inner) {
           return inner.getNumResults() == 0;
         });
}

bool Flattener::isRecomputable(Operation *op) {
  AccessSummary own(op);
  return op->getNumResults() && !holds<df::MapOp, LoopLikeOpInterface>(op) &&
         !own.writesAnything() && llvm::none_of(own, [&](const auto &entry) {
           return isDefinedInside(entry.first, map) ||
                  llvm::any_of(entry.second, [&](const Access &read) {
                    return summary.mayChange(read);
                  });
         });
}

void Flattener::findPieces(Block &block) {
  Operation *first = nullptr;
  for (Operation &op : block.without_terminator()) {
    if (auto transient = dyn_cast<df::TransientOp>(op)) {
      transients.push_back(transient);
    } else if (isOpened(&op)) {
      opened.insert(&op);
      first = nullptr;
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          findPieces(inner);
    } else if (isRecomputable(&op)) {
      recomputable.insert(&op);
    } else {
      // A map with no results stands alone, and a piece has one reduction.
      bool standsAlone = isa<df::MapOp>(op) && op.getNumResults() == 0;
      if (!first || standsAlone ||
          (holds<df::MapOp>(&op) &&
           llvm::any_of(pieces[first], holds<df::MapOp>)))
        first = &op;
      pieces[first].push_back(&op);
      if (standsAlone)
        first = nullptr;
    }
  }
}

/// Makes the users of a piece's values, outside it, read them from transients.
void Flattener::spillResults() {
  for (auto &[first, piece] : pieces) {
    // What this piece alone needs may use its values directly.
    std::function<bool(OpOperand &)> escapes = [&,
                                                &ops = piece](OpOperand &use) {
      Operation *user = use.getOwner();
      if (llvm::any_of(ops,
                       [&](Operation *op) { return op->isAncestor(user); }))
        return false;
      while (user != map && !recomputable.contains(user))
        user = user->getParentOp();
      return user == map || llvm::any_of(user->getUses(), escapes);
    };
    for (Operation *op : Piece(piece))
      for (Value value : op->getResults()) {
        SmallVector<OpOperand *> uses(llvm::make_pointer_range(
            llvm::make_filter_range(value.getUses(), escapes)));
        if (uses.empty())
          continue;
        OpBuilder local(op);
        Location loc = op->getLoc();
        Value slot = df::createTransient(local, loc, "value", value.getType());
        transients.push_back(slot.getDefiningOp<df::TransientOp>());
        local.setInsertionPointAfter(op);
        piece.insert(llvm::find(piece, op) + 1,
                     df::createWrite(local, loc, value, slot));
        Value spilled = df::createRead(local, loc, slot);
        for (OpOperand *use : uses)
          use->set(spilled);
      }
  }
}

/// Runs an inner index up to a bound that no point exceeds. Where all
/// subscripts add one offset to it, as in `A[i, i + j]`, the new index takes
/// that in, so that the box lines up with the arrays.
static std::optional<std::pair<LinearExpr, LinearExpr>>
getBoundAndOffset(df::MapOp outer, df::MapOp inner, BlockArgument index) {
  LinearExpr extent(inner.getExtents()[index.getArgNumber()]);
  if (extent.isInvariantIn(outer))
    return std::pair(extent, LinearExpr());
  for (const auto &[array, accesses] : AccessSummary(inner))
    for (const Access &access : accesses)
      for (const LinearExpr &subscript : access.subscripts) {
        LinearExpr offset = subscript.without(index);
        if (subscript.getFactor(index) == 1 && offset.isInvariantIn(inner) &&
            (extent + offset).isInvariantIn(outer) &&
            isProvablyNonNegative(offset, inner))
          return std::pair(extent + offset, offset);
      }
  if (std::optional<LinearExpr> bound = getUpperBound(extent, outer))
    return std::pair(*bound, LinearExpr());
  return std::nullopt;
}

void Flattener::emitPiece(const Piece &piece, ArrayRef<Guard> guards) {
  Location loc = piece.front()->getLoc();
  IRMapping mapping = loopIndices;
  auto compute = [&](const LinearExpr &expr) {
    OpBuilder original(piece.front());
    return recompute(builder, expr.materialize(original, loc), map, mapping);
  };
  SmallVector<Value> extents = map.getExtents();
  Subscripts offsets;
  auto inner = dyn_cast<df::MapOp>(piece.front());
  if (inner && inner.getNumResults() == 0)
    for (BlockArgument index : inner.getIndices())
      if (auto found = getBoundAndOffset(map, inner, index)) {
        extents.push_back(found->first.materialize(builder, loc));
        offsets.push_back(found->second);
      }
  if (!inner || inner.getNumResults() || offsets.size() != inner.getRank()) {
    extents.truncate(map.getRank());
    inner = nullptr;
  }

  results.push_back(createMap(builder, loc, extents, [&](ValueRange indices) {
    auto enter = [&](Value condition, bool side) {
      auto branch = scf::IfOp::create(builder, loc, condition, !side);
      builder.setInsertionPoint(side ? branch.thenYield() : branch.elseYield());
    };
    auto requireLess = [&](Value lhs, Value rhs) {
      enter(arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::slt, lhs,
                                  rhs),
            true);
    };
    mapping.map(map.getIndices(), indices.take_front(map.getRank()));
    for (auto [condition, side] : guards)
      enter(recompute(builder, condition, map, mapping), side);
    if (!inner) {
      for (Operation *op : piece)
        cloneWithInputs(builder, op, map, mapping);
      return;
    }
    for (auto [old, extent, offset, index] :
         llvm::zip(inner.getIndices(), inner.getExtents(), offsets,
                   indices.drop_front(map.getRank()))) {
      Value own = arith::SubIOp::create(builder, loc, index, compute(offset));
      mapping.map(Value(old), own);
      if (offset != 0)
        requireLess(compute(-1), own);
      else if (!LinearExpr(extent).isInvariantIn(map))
        requireLess(own, compute(LinearExpr(extent)));
    }
    for (Operation &op : inner.getBody()->without_terminator())
      cloneWithInputs(builder, &op, map, mapping);
  }));
}

void Flattener::emit(Block &block, SmallVector<Guard> guards) {
  for (Operation &op : block) {
    if (const auto *piece = pieces.find(&op); piece != pieces.end())
      emitPiece(piece->second, guards);
    if (!opened.contains(&op))
      continue;
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      guards.emplace_back(branch.getCondition(), true);
      emit(*branch.thenBlock(), guards);
      guards.back().second = false;
      if (branch.elseBlock())
        emit(*branch.elseBlock(), guards);
      guards.pop_back();
      continue;
    }
    auto loop = cast<scf::ForOp>(op);
    auto outer = scf::ForOp::create(
        builder, loop.getLoc(), loop.getLowerBound(), loop.getUpperBound(),
        loop.getStep(), ValueRange(), nullptr, loop.getUnsignedCmp());
    loopIndices.map(loop.getInductionVar(), outer.getInductionVar());
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(outer.getBody());
    emit(*loop.getBody(), guards);
  }
}

/// Whether a block does well to take a point whole: it reduces rows, and goes
/// over them again while they are in its cache.
static bool revisitsRows(df::MapOp map) {
  SmallVector<df::MapOp> inner = getOutermostMaps(map);
  return isRowwise(map) && !holds<df::TransientOp>(map) &&
         llvm::any_of(inner, [](df::MapOp m) { return m.getNumResults(); }) &&
         llvm::all_of(inner, [&](df::MapOp m) {
           return m.getRank() == 1 && m->getParentOp() == map;
         });
}

SmallVector<df::MapOp> Flattener::run() {
  if (map.getNumResults() || isScheduled(map) || map.getRank() == 0 ||
      getOutermostMaps(map).empty() || revisitsRows(map))
    return {};
  findPieces(*map.getBody());
  auto isJoinable = [&](Operation *op) {
    auto inner = dyn_cast<df::MapOp>(op);
    return inner && inner.getNumResults() == 0 &&
           llvm::all_of(inner.getIndices(), [&](BlockArgument index) {
             return getBoundAndOffset(map, inner, index).has_value();
           });
  };
  auto firsts = llvm::make_first_range(pieces);
  if (llvm::none_of(firsts, isJoinable) &&
      llvm::count_if(pieces, [](auto &entry) {
        return llvm::any_of(entry.second, holds<df::MapOp>);
      }) < 2)
    return {};
  if (!llvm::all_of(transients, [&](df::TransientOp transient) {
        return getExpandedSizes(transient, map).has_value();
      }))
    return {};

  spillResults();
  expandPrivateArrays(map, transients);
  builder.setInsertionPoint(map);
  emit(*map.getBody(), {});
  map.erase();
  return results;
}

namespace {
struct FlattenMaps : tileflow::impl::FlattenMapsPassBase<FlattenMaps> {
  void runOnOperation() override {
    SmallVector<df::MapOp> pending = getOutermostMaps(getOperation());
    while (!pending.empty())
      pending.append(Flattener(pending.pop_back_val()).run());
  }
};
} // namespace
