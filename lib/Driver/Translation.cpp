//===- Translation.cpp - From any program to Python, or a picture ---------===//

#include "Manifest.h"
#include "TileFlow/Target/Graphviz.h"
#include "TileFlow/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::tileflow;

LogicalResult tileflow::translateToPython(ModuleOp module, python::Form form,
                                          ArrayRef<int64_t> widths,
                                          raw_ostream &output,
                                          std::string *manifest) {
  PipelineOptions options;
  options.cutile = form == python::Form::CuTile;
  options.target = options.cutile ? Target::Cuda : Target::Cpu;
  options.widths = widths;
  Manifest described(*module.getContext(), options.target);
  for (Stage stage :
       {Stage::Imported, Stage::Canonical, Stage::Dataflow, Stage::Tile}) {
    PassManager passes(module.getContext());
    if (stage != Stage::Tile || options.cutile) {
      addStage(passes, stage, options);
    } else {
      OpPassManager &program = passes.nest<func::FuncOp>();
      program.addPass(createCheckBoundsPass());
      program.addPass(createCanonicalizerPass());
      program.addPass(createCSEPass());
    }
    if (failed(passes.run(module)) || failed(described.observe(module, stage)))
      return failure();
  }
  described.describeKernels(module);
  if (manifest)
    *manifest = described.toJSON();
  return python::emitModule(module, form, described.getCopyable(), output);
}

LogicalResult tileflow::translateToGraphviz(ModuleOp module, Target target,
                                            raw_ostream &output) {
  PipelineOptions options;
  options.target = target;
  output << "digraph {\n";
  for (Stage stage : {Stage::Imported, Stage::Canonical, Stage::Dataflow}) {
    PassManager passes(module.getContext());
    addStage(passes, stage, options);
    if (failed(passes.run(module)))
      return failure();
    if (stage != Stage::Imported)
      drawDataflow(*module.getOps<func::FuncOp>().begin(),
                   stage == Stage::Canonical ? "before" : "after", output);
  }
  output << "}\n";
  return success();
}
