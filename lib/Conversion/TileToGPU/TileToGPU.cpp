//===- TileToGPU.cpp - Distribute kernels, and launch them ----------------===//

#include "Distributor.h"

#include "TileFlow/Conversion/Passes.h"
#include "TileFlow/Dialect/Dataflow/Dataflow.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_TILETOGPUPASS
#include "TileFlow/Conversion/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Bounds the grid that is assumed of a kernel which nothing launches.
static constexpr size_t kMaxUnlaunchedRank = 64;

static int32_t getThreads(tile::KernelOp kernel) {
  return kernel.getWarps() ? *kernel.getWarps() * tile::kWarpSize : 1;
}

/// The dynamic shared memory of a launch; null if the kernel has no stash.
static Value getSharedBytes(ImplicitLocOpBuilder &builder,
                            tile::LaunchOp launch, tile::KernelOp kernel) {
  Value total;
  kernel.walk([&](tile::StashOp stash) {
    auto argument = dyn_cast<BlockArgument>(stash.getSlots());
    Value bytes = getStashBytes(
        builder, stash,
        argument
            ? launch.getInputs()[argument.getArgNumber()]
            : builder.clone(*stash.getSlots().getDefiningOp())->getResult(0));
    total = total ? arith::AddIOp::create(builder, total, bytes) : bytes;
  });
  if (!total)
    return nullptr;
  // The runtime refuses a size that is too large, provided that it does not
  // wrap.
  total = arith::MinUIOp::create(
      builder, total, arith::ConstantIndexOp::create(builder, INT32_MAX));
  return arith::IndexCastOp::create(builder, builder.getI32Type(), total);
}

/// Launches the grid as one dimension, which has no limit of 65,535.
static void convertLaunch(tile::LaunchOp launch, tile::KernelOp kernel,
                          gpu::GPUFuncOp function) {
  ImplicitLocOpBuilder builder(launch.getLoc(), launch);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  Value threads = arith::ConstantIndexOp::create(builder, getThreads(kernel));
  Value blocks = countBlocks(builder, launch.getGrid());
  SmallVector<Value> operands = launch.getInputs();
  if (!launch.getGrid().empty())
    llvm::append_range(operands, launch.getGrid().drop_front());
  std::optional<gpu::KernelDim3> cluster;
  if (kernel.getCluster())
    cluster = {launch.getGrid().back(), one, one};
  gpu::LaunchFuncOp::create(builder, function,
                            gpu::KernelDim3{blocks, one, one},
                            gpu::KernelDim3{threads, one, one},
                            getSharedBytes(builder, launch, kernel), operands,
                            /*asyncTokenType=*/nullptr, ValueRange(), cluster);
  launch.erase();
}

/// Each kernel gets a module of its own, so that they compile in parallel.
static LogicalResult convertKernel(tile::KernelOp kernel,
                                   ArrayRef<tile::LaunchOp> launches) {
  auto getGridRank = [](tile::LaunchOp launch) {
    return launch.getGrid().size();
  };
  if (!llvm::all_equal(llvm::map_range(launches, getGridRank)))
    return kernel.emitOpError("is launched on grids of different ranks");
  size_t gridRank = launches.empty() ? 1 : getGridRank(launches.front());
  if (launches.empty())
    kernel.walk([&](tile::BlockIndexOp index) {
      gridRank = std::clamp<size_t>(index.getDimension() + 1, gridRank,
                                    kMaxUnlaunchedRank);
    });

  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  auto module =
      gpu::GPUModuleOp::create(builder, (kernel.getName() + "_module").str());
  builder.setInsertionPointToStart(module.getBody());
  SmallVector<Type> types(kernel.getArgumentTypes());
  types.append(gridRank ? gridRank - 1 : 0, builder.getIndexType());
  auto function = gpu::GPUFuncOp::create(builder, kernel.getName(),
                                         builder.getFunctionType(types, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  if (kernel.getResident())
    function->setAttr(tile::kResidentAttr, builder.getUnitAttr());
  if (kernel.getOccupancy())
    function->setAttr(tile::kOccupancyAttr, kernel.getOccupancyAttr());
  function.setKnownBlockSize(ArrayRef<int32_t>{getThreads(kernel), 1, 1});
  for (unsigned position = 0; position < kernel.getNumArguments(); ++position)
    if (Attribute name = kernel.getArgAttr(position, df::kNameAttr))
      function.setArgAttr(position, df::kNameAttr, name);

  if (failed(Distributor(kernel, function, gridRank).run()))
    return failure();
  for (tile::LaunchOp launch : launches)
    convertLaunch(launch, kernel, function);
  return success();
}

namespace {
struct TileToGPU : tileflow::impl::TileToGPUPassBase<TileToGPU> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    UnitAttr::get(&getContext()));
    DenseMap<StringRef, SmallVector<tile::LaunchOp>> launches;
    DenseSet<StringRef> inlined;
    module.walk([&](tile::LaunchOp launch) {
      if (launch->getParentOfType<tile::KernelOp>())
        inlined.insert(launch.getKernel());
      else
        launches[launch.getKernel()].push_back(launch);
    });
    auto kernels = llvm::to_vector(module.getOps<tile::KernelOp>());
    for (tile::KernelOp kernel : kernels) {
      ArrayRef<tile::LaunchOp> own = launches[kernel.getName()];
      if ((!own.empty() || !inlined.contains(kernel.getName())) &&
          failed(convertKernel(kernel, own)))
        return signalPassFailure();
    }
    for (tile::KernelOp kernel : kernels)
      kernel.erase();
  }
};
} // namespace
