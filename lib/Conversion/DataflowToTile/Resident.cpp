//===- Resident.cpp - A resident kernel from host code --------------------===//
//
// Every block runs the host's control flow for itself, and takes its share of
// each launch.
//
//===----------------------------------------------------------------------===//

#include "Resident.h"

#include "TileFlow/Dialect/Dataflow/LinearExpr.h"
#include "TileFlow/Dialect/Tile/Tile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tileflow;

void tileflow::outlineResident(df::ResidentOp resident, SymbolTable &symbols) {
  Location loc = resident.getLoc();
  std::string name = "resident";
  resident.walk([&](Operation *op) {
    OpBuilder builder(op);
    // Flags, and views and sizes of arrays, are the host's to make.
    if (isa<tile::FaultFlagOp>(op) ||
        (isMemoryEffectFree(op) &&
         llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))) {
      op->moveBefore(resident);
    } else if (auto launch = dyn_cast<tile::LaunchOp>(op)) {
      symbols.lookup<tile::KernelOp>(launch.getKernel())
          .setWarps(tile::kResidentWarps);
      name = launch.getKernel().str() + "_loop";
    } else if (auto read = dyn_cast<df::ReadOp>(op)) {
      SmallVector<Value> origin;
      for (const LinearExpr &subscript : df::getSubscripts(read))
        origin.push_back(subscript.materialize(builder, read.getLoc()));
      read->replaceAllUsesWith(
          tile::LoadOp::create(builder, read.getLoc(), read.getType(),
                               read.getArray(), origin, nullptr, nullptr));
      read.erase();
    }
  });

  OpBuilder builder(resident.getContext());
  auto kernel = tile::KernelOp::create(
      builder, loc, name, builder.getFunctionType({}, {}), nullptr, nullptr,
      builder.getI64IntegerAttr(tile::kResidentWarps), /*resident=*/true,
      /*cluster=*/false, nullptr);
  symbols.insert(kernel,
                 resident->getParentOfType<func::FuncOp>()->getIterator());
  builder.setInsertionPointToEnd(kernel.addEntryBlock());
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(resident.getRegion(), captured);
  IRMapping mapping;
  SmallVector<Value> inputs;
  for (Value value : captured) {
    if (auto constant = value.getDefiningOp<arith::ConstantOp>()) {
      builder.clone(*constant, mapping);
      continue;
    }
    NamedAttrList facts;
    if (isa<MemRefType>(value.getType()))
      facts.set(df::kNameAttr, builder.getStringAttr(df::getUserName(value)));
    (void)kernel.insertArgument(inputs.size(), value.getType(),
                                facts.getDictionary(builder.getContext()),
                                value.getLoc());
    inputs.push_back(value);
    mapping.map(value, kernel.getArguments().back());
  }
  for (Operation &op : resident.getBody()->without_terminator())
    builder.clone(op, mapping);
  tile::ReturnOp::create(builder, loc);

  builder.setInsertionPoint(resident);
  tile::LaunchOp::create(builder, loc, kernel.getName(), resident.getBlocks(),
                         inputs);
  resident.erase();
}
