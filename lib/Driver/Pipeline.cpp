//===- Pipeline.cpp - From a df program to a binary -----------------------===//
//
// Each stage leaves alone what is already past it, so a program may enter as
// linalg or loops, as df, as tile kernels, or as per-thread code.
//
//===----------------------------------------------------------------------===//

#include "TileFlow/Driver/Pipeline.h"

#include "Stages.h"
#include "TileFlow/Target/Passes.h"
#include "TileFlow/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/Process.h"

using namespace mlir;
using namespace mlir::tileflow;

/// Leaves linear subscripts, and scalars as values. Arrays are still accessed
/// in the order of the source.
static void canonicalize(OpPassManager &passes) {
  OpPassManager &program = passes.nest<func::FuncOp>();
  // Before any folding, whose results differ from rank to rank.
  program.addPass(createPlaceExchangesPass());
  program.addPass(createCanonicalizerPass());
  program.addPass(createSplitLiveRangesPass({/*arguments=*/false}));
  program.addPass(createPromoteScalarsPass());
  program.addPass(createCanonicalizerPass());
  program.addPass(createHoistScalarsPass());
  program.addPass(createCSEPass());
}

static void parallelizeLoops(OpPassManager &program, bool gpu, bool isLastTry) {
  program.addPass(createFoldConditionsPass());
  addSimplification(program);
  program.addPass(createParallelizeLoopsPass({gpu, isLastTry}));
  program.addPass(createCanonicalizerPass());
  program.addPass(createPromoteScalarsPass());
  addSimplification(program);
}

/// Leaves one outermost map for each kernel. What `gpu` changes is only
/// speed, so the result suits any target. With `versions`,
/// a loop may get a second form that only pays as native GPU code.
static void optimize(OpPassManager &program, bool gpu, bool versions) {
  // Fusing the bodies of loops first leaves few temporaries to make private.
  program.addPass(createInlineTaskletsPass());
  addSimplification(program);
  program.addPass(createResolveHazardsPass());
  program.addPass(createLowerUpdatesPass());
  program.addPass(createPromoteScalarsPass());
  addSimplification(program);
  program.addPass(createSplitLiveRangesPass());
  program.addPass(createFusePass({/*siblings=*/false}));
  program.addPass(createHoistInvariantsPass());

  // Loops that are maps.
  program.addPass(createSplitLiveRangesPass());
  program.addPass(createRecognizeExtremaPass());
  parallelizeLoops(program, gpu, /*isLastTry=*/!gpu);
  if (versions) {
    program.addPass(createSkewLoopsPass());
    parallelizeLoops(program, gpu, /*isLastTry=*/false);
  }
  if (gpu) {
    program.addPass(createCarryValuesPass());
    program.addPass(createPromoteScalarsPass());
    program.addPass(createCanonicalizerPass());
    program.addPass(createSplitScansPass());
    program.addPass(createCanonicalizerPass());
    parallelizeLoops(program, gpu, /*isLastTry=*/true);
  }
  program.addPass(createResolveHazardsPass());
  program.addPass(createFlattenMapsPass());
  addSimplification(program);
  program.addPass(createLowerUpdatesPass());

  // Loops inside threads. The others stay with the host for now.
  program.addPass(createFormKernelsPass());
  program.addPass(createPromoteScalarsPass());
  addSimplification(program);
  if (versions) {
    program.addPass(createAlternateArraysPass());
    addSimplification(program);
  }
  program.addPass(createSinkReadsPass());
  // Before independent maps merge, after which all would have to wait.
  program.addPass(createOverlapExchangesPass());
  program.addPass(createFusePass());
  program.addPass(createSinkLoopsPass());
  program.addPass(createFusePass());
  program.addPass(createCarryValuesPass());
  program.addPass(createPromoteScalarsPass());
  program.addPass(createHoistInvariantsPass());
  addSimplification(program);
}

/// Leaves tile kernels, and host code that checks arguments, holds workspace
/// and picks a variant of each kernel.
static void schedule(OpPassManager &passes, bool gpu,
                     const PipelineOptions &options) {
  ArrayRef<int64_t> widths = options.widths;
  OpPassManager &program = passes.nest<func::FuncOp>();
  program.addPass(createCheckBoundsPass());
  program.addPass(createCallLibrariesPass({gpu}));
  program.addPass(createPromoteScalarsPass());
  program.addPass(createExpandPrivateArraysPass());
  program.addPass(createHalveProductsPass({gpu}));
  program.addPass(createOrientPass());
  program.addPass(createCountBytesPass());
  if (gpu && widths.empty()) {
    program.addPass(createMakeResidentPass());
    program.addPass(createShareSweepsPass());
    program.addPass(createForwardValuesPass());
    // sm_120 has clusters too, but as little shared memory as sm_80.
    StringRef chip = options.chip;
    program.addPass(createScheduleRowsPass(
        {chip.starts_with("sm_9") || chip.starts_with("sm_10")}));
    program.addPass(createReplicateBinsPass());
  }
  if (widths.empty())
    program.addPass(createBlockLevelsPass({gpu}));
  program.addPass(
      createSpecializePass({gpu, llvm::to_vector(widths), /*guards=*/true}));
  program.addPass(createSplitReductionsPass({gpu}));
  if (gpu && widths.empty())
    program.addPass(createReadAheadPass());
  program.addPass(createSplitComplexPass());
  passes.addPass(createDataflowToTilePass());

  OpPassManager &host = passes.nest<func::FuncOp>();
  host.addPass(createCSEPass());
  host.addPass(createPlanWorkspacePass());
  OpPassManager &kernel = passes.nest<tile::KernelOp>();
  kernel.addPass(createCanonicalizerPass());
  kernel.addPass(createCSEPass());
}

/// Leaves kernels that cuTile can express. It specialises them to strides and
/// places their threads itself, and has no shared memory or barriers to offer.
static void scheduleForCuTile(OpPassManager &passes, ArrayRef<int64_t> widths) {
  OpPassManager &program = passes.nest<func::FuncOp>();
  program.addPass(createCheckBoundsPass());
  program.addPass(createExtractProductsPass());
  program.addPass(createPromoteScalarsPass());
  program.addPass(createExpandPrivateArraysPass());
  program.addPass(createOrientPass());
  program.addPass(createSpecializePass(
      {/*gpu=*/true, llvm::to_vector(widths), /*guards=*/false}));
  program.addPass(createSplitReductionsPass());
  program.addPass(createSplitComplexPass());
  program.addPass(createCanonicalizerPass());
  program.addPass(createCSEPass());
  passes.addPass(createDataflowToTilePass({/*plain=*/true}));
  OpPassManager &kernel = passes.nest<tile::KernelOp>();
  kernel.addPass(createCanonicalizerPass());
  kernel.addPass(createCSEPass());
}

/// Leaves checked maps, which become NumPy's or CuPy's array expressions.
static void scheduleForArrays(OpPassManager &program) {
  program.addPass(createCheckBoundsPass());
  program.addPass(createCanonicalizerPass());
  program.addPass(createCSEPass());
}

/// Leaves a GPU thread fewer floating-point instructions to issue.
static void shortenArithmetic(OpPassManager &kernels) {
  kernels.addPass(createApproximateMathPass());
  kernels.addPass(createNarrowFloatsPass());
  kernels.addPass(createShareReciprocalsPass());
  kernels.addPass(createPackPairsPass());
}

void tileflow::addStage(OpPassManager &passes, Stage stage,
                        const PipelineOptions &options) {
  bool gpu = options.target != Target::Cpu;
  switch (stage) {
  case Stage::Imported:
    passes.addPass(createImportProgramPass());
    return passes.addPass(createVerifyProgramPass());
  case Stage::Canonical:
    return canonicalize(passes);
  case Stage::Dataflow:
    return optimize(passes.nest<func::FuncOp>(), gpu, gpu && !options.cutile);
  case Stage::Tile:
    if (options.arrayExpressions)
      return scheduleForArrays(passes.nest<func::FuncOp>());
    return options.cutile ? scheduleForCuTile(passes, options.widths)
                          : schedule(passes, gpu, options);
  case Stage::Layout:
    passes.addNestedPass<tile::KernelOp>(createAssignLayoutsPass({gpu}));
    return passes.addNestedPass<tile::KernelOp>(createInsertBarriersPass());
  case Stage::Gpu:
    passes.addPass(createTileToGPUPass());
    return passes.addNestedPass<gpu::GPUModuleOp>(createCSEPass());
  case Stage::Llvm:
    passes.addPass(createHostToLLVMPass({options.target}));
    if (gpu)
      shortenArithmetic(passes.nest<gpu::GPUModuleOp>());
    return passes.addNestedPass<gpu::GPUModuleOp>(
        createKernelsToLLVMPass({options.target}));
  case Stage::Ptx:
  case Stage::Binary:
    if (options.target != Target::Cuda || stage != options.stage)
      return;
    if (options.lineInfo)
      passes.addPass(LLVM::createDIScopeForLLVMFuncOpPass(
          {LLVM::DIEmissionKind::DebugDirectivesOnly}));
    passes.addPass(createEmitCubinsPass({options.chip, stage == Stage::Binary,
                                         options.ptxas, options.libdevice}));
  }
}

static auto getStages(const PipelineOptions &options) {
  return llvm::enum_seq_inclusive(Stage::Imported, Stage(options.stage),
                                  llvm::force_iteration_on_noniterable_enum);
}

void tileflow::buildPipeline(OpPassManager &passes,
                             const PipelineOptions &options) {
  for (Stage stage : getStages(options))
    addStage(passes, stage, options);
}

LogicalResult tileflow::runStages(ModuleOp module,
                                  const PipelineOptions &options,
                                  function_ref<LogicalResult(Stage)> after) {
  for (Stage stage : getStages(options)) {
    PassManager passes(module.getContext());
    passes.enableVerifier(
        llvm::sys::Process::GetEnv("TILEFLOW_VERIFY").has_value());
    addStage(passes, stage, options);
    if (failed(passes.run(module)) || failed(after(stage)))
      return failure();
  }
  return success();
}
