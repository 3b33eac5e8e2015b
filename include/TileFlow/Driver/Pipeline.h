//===- Pipeline.h - From a df program to a binary ---------------*- C++ -*-===//

#ifndef TILEFLOW_DRIVER_PIPELINE_H
#define TILEFLOW_DRIVER_PIPELINE_H

#include "TileFlow/Conversion/Passes.h"
#include "TileFlow/Target/Python.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::tileflow {

/// The forms that a program passes through, in order.
enum class Stage {
  Imported,
  Canonical,
  Dataflow,
  Tile,
  Layout,
  Gpu,
  Llvm,
  Ptx,
  Binary
};

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<Target> target{*this, "target", llvm::cl::desc("Where kernels run"),
                        llvm::cl::init(Target::Cuda), getTargetNames()};
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The GPU architecture"),
                           llvm::cl::init("sm_90a")};
  ListOption<int64_t> widths{
      *this, "widths",
      llvm::cl::desc("1 to 3 tile widths; chosen if left out")};
  Option<std::string> ptxas{*this, "ptxas",
                            llvm::cl::desc("The path of ptxas")};
  Option<std::string> libdevice{*this, "libdevice",
                                llvm::cl::desc("The path of libdevice")};
  Option<bool> cutile{
      *this, "cutile",
      llvm::cl::desc(
          "Make the stage `tile` as tileflow-translate does for cuTile")};
  Option<bool> lineInfo{
      *this, "line-info",
      llvm::cl::desc("Put source lines in cubins, for profilers")};
  Option<Stage> stage{
      *this, "stage", llvm::cl::desc("Where to stop"),
      llvm::cl::init(Stage::Binary),
      llvm::cl::values(
          clEnumValN(Stage::Imported, "imported", "The input, as a df program"),
          clEnumValN(Stage::Dataflow, "df", "Fused maps"),
          clEnumValN(Stage::Tile, "tile", "Kernels over tiles"),
          clEnumValN(Stage::Gpu, "gpu", "The code of one thread"),
          clEnumValN(Stage::Llvm, "llvm", "LLVM and NVVM dialects"),
          clEnumValN(Stage::Ptx, "ptx", "PTX"),
          clEnumValN(Stage::Binary, "binary", "Cubins"))};
  /// Makes the stage `tile` the last, as for NumPy and CuPy, with no kernels.
  bool arrayExpressions = false;
};

/// Adds the passes that lead to `stage` from the one before.
void addStage(OpPassManager &passes, Stage stage,
              const PipelineOptions &options);

/// Adds every stage up to `options.stage`.
void buildPipeline(OpPassManager &passes, const PipelineOptions &options);

/// Takes a program to a module of Python. If a `manifest` is given, it becomes
/// that of CAPI.h.
LogicalResult translateToPython(ModuleOp module, python::Form form,
                                ArrayRef<int64_t> widths, raw_ostream &output,
                                std::string *manifest = nullptr);

/// Draws the maps and arrays of a program, before fusion and after.
LogicalResult translateToGraphviz(ModuleOp module, Target target,
                                  raw_ostream &output);

} // namespace mlir::tileflow

#endif // TILEFLOW_DRIVER_PIPELINE_H
