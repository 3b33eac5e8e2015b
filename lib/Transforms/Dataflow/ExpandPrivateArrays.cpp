//===- ExpandPrivateArrays.cpp - Move transients out of maps --------------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_EXPANDPRIVATEARRAYSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// A value that `size` never exceeds, and that is known before `op` runs.
static std::optional<LinearExpr> getUpperBound(LinearExpr size, Operation *op) {
  while (!size.isInvariantIn(op)) {
    auto [atom, factor] = *llvm::find_if(size.getTerms(), [&](auto &term) {
      return isDefinedInside(term.atom, op);
    });
    std::optional<IndexRange> range = getIndexRange(atom);
    if (!range)
      return std::nullopt;
    size = size.substitute(atom, factor > 0 ? range->end - 1 : range->begin);
  }
  return size;
}

/// Moves a transient out of its kernel, with a dimension for each map index.
static LogicalResult expand(df::TransientOp transient) {
  SmallVector<Value> owners, sizes;
  df::MapOp kernel;
  for (auto map = transient->getParentOfType<df::MapOp>(); map;
       map = map->getParentOfType<df::MapOp>()) {
    owners.insert(owners.begin(), map.getIndices().begin(),
                  map.getIndices().end());
    kernel = map;
  }
  if (!kernel)
    return success();

  SmallVector<LinearExpr> exact;
  for (Value index : owners)
    exact.push_back(getIndexRange(index)->end);
  for (unsigned dim = 0; dim < transient.getType().getRank(); ++dim)
    exact.emplace_back(df::getDeclaredSize(transient, dim));

  OpBuilder builder(kernel);
  Location loc = transient.getLoc();
  for (const LinearExpr &size : exact) {
    std::optional<LinearExpr> bound = getUpperBound(size, kernel);
    if (!bound)
      return emitError(loc, "the size of '")
             << transient.getName()
             << "' is not known before its map runs; make it a linear function "
                "of the map's indices and of values from outside";
    sizes.push_back(bound->materialize(builder, loc));
  }

  Value shared =
      df::createTransient(builder, loc, transient.getName(),
                          transient.getType().getElementType(), sizes);
  for (Operation *user : llvm::make_early_inc_range(transient->getUsers())) {
    auto access = dyn_cast<df::AccessOpInterface>(user);
    if (!access)
      return user->emitOpError("cannot use a transient that is inside a map");
    Subscripts element = df::toSubscripts(owners);
    llvm::append_range(element, df::getSubscripts(access));
    df::setElement(builder, access, shared, element);
  }
  transient.erase();
  return success();
}

namespace {
struct ExpandPrivateArrays
    : tileflow::impl::ExpandPrivateArraysPassBase<ExpandPrivateArrays> {
  void runOnOperation() override {
    if (getOperation()
            .walk([](df::TransientOp op) -> WalkResult { return expand(op); })
            .wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
