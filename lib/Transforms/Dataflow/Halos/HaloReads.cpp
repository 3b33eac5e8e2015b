//===- HaloReads.cpp - Which reads need a current halo --------------------===//
//
// A polyhedral proof would use the constants of one rank, where the halo or the
// map may happen to be empty, and the other ranks would then wait for an
// exchange that this one has left out. So only the form of a subscript counts.
//
//===----------------------------------------------------------------------===//

#include "HaloReads.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tileflow;

df::HaloOp tileflow::getHalo(Value array) {
  for (Operation *user : array.getUsers())
    if (auto halo = dyn_cast<df::HaloOp>(user))
      return halo;
  return nullptr;
}

/// Whether the subscript is bounded by a symbolic `owned` itself.
static bool staysOwned(const Access &read, df::HaloOp halo) {
  LinearExpr owned(halo.getOwned());
  if (owned.isConstant())
    return false;
  LinearExpr slack = owned - read.subscripts[halo.getDim()] - 1;
  // The bound may rest on the indices of any loop around the read.
  for (Operation *op = read.op; !isa<func::FuncOp>(op); op = op->getParentOp())
    if (std::optional<LinearExpr> excess = getUpperBound(slack * -1, op);
        excess && excess->isConstant())
      return excess->getConstant() <= 0;
  return false;
}

/// The outermost map around `op` in each point of which `expr` has one value.
static df::MapOp getMapThatFixes(const LinearExpr &expr, Operation *op) {
  df::MapOp found;
  for (auto map = op->getParentOfType<df::MapOp>(); map;
       map = map->getParentOfType<df::MapOp>())
    if (llvm::all_of(expr.getTerms(), [&](LinearExpr::Term term) {
          return !isDefinedInside(term.atom, map) ||
                 term.atom.getParentBlock() == map.getBody();
        }))
      found = map;
  return found;
}

namespace {
/// Follows a stale value, to see that it ends up only in the halos of other
/// arrays. A write makes those stale anyway.
class StaleValue {
public:
  explicit StaleValue(Value handler) : handler(handler) {}

  /// The result of `read` is stale only where `point` is in the halo.
  bool staysInHalos(Operation *read, const LinearExpr &point);

private:
  bool writesToHalos(const Access &write, const LinearExpr &point);

  Value handler;
  /// The transients passed on the way, each with the dimension that follows the
  /// points, and the index there of point 0.
  DenseMap<Value, std::pair<size_t, LinearExpr>> carriers;
};
} // namespace

bool StaleValue::staysInHalos(Operation *read, const LinearExpr &point) {
  df::MapOp map = getMapThatFixes(point, read);
  // A stale integer could fail a check, as a subscript.
  if (!map || map.getNumResults() || read->getResultTypes()[0].isIntOrIndex())
    return false;
  AccessSummary summary(map);
  for (const auto &[array, accesses] : summary)
    for (const Access &access : accesses)
      if (access.writes() && !writesToHalos(access, point))
        return false;
  return !summary.isOpaque();
}

bool StaleValue::writesToHalos(const Access &write, const LinearExpr &point) {
  if (df::HaloOp halo = getHalo(write.array))
    return halo.getHandler() == handler &&
           write.subscripts[halo.getDim()] == point;
  if (!write.array.getDefiningOp<df::TransientOp>())
    return false;

  auto isFixedForCall = [](LinearExpr::Term term) {
    return isa<func::FuncOp>(term.atom.getParentBlock()->getParentOp());
  };
  const auto *along = llvm::find_if(write.subscripts, [&](const LinearExpr &s) {
    return llvm::all_of((s - point).getTerms(), isFixedForCall);
  });
  if (along == write.subscripts.end())
    return false;
  size_t dim = along - write.subscripts.begin();
  LinearExpr origin = *along - point;
  if (auto [known, isNew] = carriers.try_emplace(write.array, dim, origin);
      !isNew)
    return known->second == std::pair(dim, origin);
  return llvm::all_of(write.array.getUsers(), [&](Operation *user) {
    auto read = dyn_cast<df::ReadOp>(user);
    return read ? staysInHalos(read, df::getSubscripts(read)[dim] - origin)
                : isa<df::AccessOpInterface>(user);
  });
}

bool tileflow::needsHalo(const Access &read, df::HaloOp halo) {
  if (read.array != halo.getArray())
    return true;
  return !staysOwned(read, halo) &&
         !StaleValue(halo.getHandler())
              .staysInHalos(read.op, read.subscripts[halo.getDim()]);
}

/// Whether a loop inside their map may run `read` after `writer`.
static bool shareLoop(Operation *writer, Operation *read) {
  for (Operation *op = writer->getParentOp(); op->getParentOfType<df::MapOp>();
       op = op->getParentOp())
    if (isa<LoopLikeOpInterface>(op) && op->isAncestor(read))
      return true;
  return false;
}

LogicalResult tileflow::verifyReadsInMaps(df::HaloOp halo) {
  for (df::MapOp kernel : getHostOps<df::MapOp>(halo->getParentOp())) {
    AccessSummary summary(kernel);
    ArrayRef<Access> accesses = summary.of(halo.getArray());
    for (const Access &write : accesses) {
      if (!write.writes() || write.array != halo.getArray())
        continue;
      // Points of this map do not see each other's writes, on any rank.
      Operation *writer =
          getMapThatFixes(write.subscripts[halo.getDim()], write.op);
      writer = writer ? writer : write.op;
      for (const Access &read : accesses)
        if (!read.writes() &&
            ((&write < &read && !writer->isAncestor(read.op)) ||
             shareLoop(writer, read.op)) &&
            needsHalo(read, halo))
          return emitError(read.op->getLoc(), "the halo of '")
                 << df::getUserName(read.array)
                 << "' must be exchanged here, which is inside a map; write "
                    "and read it in maps of their own";
    }
  }
  return success();
}
