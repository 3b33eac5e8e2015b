//===- Contiguity.cpp - Which index walks along memory --------------------===//

#include "TileFlow/Analysis/Contiguity.h"

#include "TileFlow/Dialect/Tile/Tile.h"

using namespace mlir;
using namespace mlir::tileflow;

unsigned tileflow::getUnitDim(Value array) {
  auto type = cast<MemRefType>(array.getType());
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  if (auto unit = llvm::find(llvm::reverse(strides), 1); unit != strides.rend())
    return strides.rend() - unit - 1;
  if (auto argument = dyn_cast<BlockArgument>(array))
    if (auto function =
            dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()))
      if (auto hint = function.getArgAttrOfType<IntegerAttr>(
              argument.getArgNumber(), df::kUnitDimAttr))
        return hint.getValue().getZExtValue();
  return type.getRank() - 1;
}

BlockArgument tileflow::getContiguousIndex(const Access &access) {
  if (access.subscripts.empty())
    return nullptr;
  BlockArgument best;
  for (auto [atom, factor] :
       access.subscripts[getUnitDim(access.array)].getTerms()) {
    auto index = dyn_cast<BlockArgument>(atom);
    if (index && isa<df::MapOp>(index.getOwner()->getParentOp()) &&
        isDefinedInside(index, access.scope) && (!best || factor == 1))
      best = index;
  }
  return best;
}

/// How many indices the element depends on. An access with more of them moves
/// more data, whatever the sizes are.
static unsigned countIndices(const Access &access) {
  llvm::SmallDenseSet<Value> atoms;
  for (const LinearExpr &subscript : access.subscripts)
    for (const LinearExpr::Term &term : subscript.getTerms())
      if (isDefinedInside(term.atom, access.scope))
        atoms.insert(term.atom);
  return atoms.size();
}

SmallVector<BlockArgument, 2> tileflow::getContiguousIndices(df::MapOp map) {
  llvm::MapVector<BlockArgument, int64_t> traffic;
  unsigned mostIndices = 0;
  for (const auto &[array, accesses] : AccessSummary(map))
    for (const Access &access : accesses) {
      BlockArgument index = getContiguousIndex(access);
      unsigned indices = countIndices(access);
      if (!index || indices < mostIndices)
        continue;
      if (indices > std::exchange(mostIndices, indices))
        traffic.clear();
      // A scattered write costs more than a scattered read.
      traffic[index] +=
          tile::getElementBytes(array.getType()) * (access.writes() ? 3 : 2);
    }
  auto ranked = traffic.takeVector();
  llvm::stable_sort(ranked, [](auto a, auto b) { return a.second > b.second; });
  return llvm::to_vector<2>(llvm::make_first_range(ranked));
}

bool tileflow::isRowwise(df::MapOp map) {
  SmallVector<BlockArgument, 2> indices = getContiguousIndices(map);
  return !indices.empty() && indices.front().getOwner() != map.getBody();
}
