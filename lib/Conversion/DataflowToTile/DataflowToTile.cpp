//===- DataflowToTile.cpp - Outline maps as tile kernels ------------------===//

#include "Resident.h"
#include "Vectorizer.h"

#include "TileFlow/Analysis/AccessSummary.h"
#include "TileFlow/Conversion/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_DATAFLOWTOTILEPASS
#include "TileFlow/Conversion/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

static LogicalResult verifyScheduled(df::MapOp map) {
  if (map.getNumResults())
    return map.emitOpError("has results outside a kernel; run df-form-kernels");
  WalkResult result = map.walk([](Operation *op) -> WalkResult {
    if (auto transient = dyn_cast<df::TransientOp>(op);
        transient && !isStash(transient))
      return op->emitOpError("is inside a map; run df-expand-private-arrays");
    if (!isa<df::AccessOpInterface, tile::PrefetchOp>(op) &&
        llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
      return op->emitOpError("cannot use an array inside a map");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static void outline(df::MapOp map, SymbolTable &symbols, bool isPlain) {
  OpBuilder builder(map.getContext());
  Location loc = map.getLoc();
  auto kernel = tile::KernelOp::create(builder, loc, df::getVariantName(map),
                                       builder.getFunctionType({}, {}), nullptr,
                                       nullptr, nullptr, /*resident=*/false,
                                       /*cluster=*/false, nullptr);
  if (auto block =
          dyn_cast_if_present<DictionaryAttr>(map->getAttr(df::kBlockAttr)))
    for (NamedAttribute attribute : block)
      kernel->setAttr(attribute.getName(), attribute.getValue());
  kernel->setDiscardableAttrs(map->getDiscardableAttrDictionary());
  kernel->removeAttr(df::kBlockAttr);
  symbols.insert(kernel, map->getParentOfType<func::FuncOp>()->getIterator());
  builder.setInsertionPointToEnd(kernel.addEntryBlock());
  tile::ReturnOp::create(builder, loc);

  Vectorizer vectorizer(map, kernel, isPlain);
  vectorizer.run();

  builder.setInsertionPoint(map);
  SmallVector<Value> grid;
  for (auto [extent, width] : llvm::zip(map.getExtents(), getWidths(map)))
    grid.push_back(builder.createOrFold<arith::CeilDivSIOp>(
        loc, extent, arith::ConstantIndexOp::create(builder, loc, width)));
  tile::LaunchOp::create(builder, loc, kernel.getName(), grid,
                         vectorizer.getInputs());
  map.erase();
}

namespace {
struct DataflowToTile : tileflow::impl::DataflowToTilePassBase<DataflowToTile> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto program : getOperation().getOps<func::FuncOp>()) {
      df::inlineTasklets(program);
      program.walk(insertBarriers);
      for (df::MapOp map : getOutermostMaps(program)) {
        if (map->hasAttr(df::kLibraryAttr))
          continue;
        if (failed(verifyScheduled(map)))
          return signalPassFailure();
        outline(map, symbols, plain);
      }
      program.walk([&](df::ResidentOp op) { outlineResident(op, symbols); });
    }
  }
};
} // namespace
