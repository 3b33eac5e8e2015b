//===- Translation.cpp - From any program to Python, or a picture ---------===//

#include "Manifest.h"
#include "Stages.h"
#include "TileFlow/Target/Graphviz.h"

using namespace mlir;
using namespace mlir::tileflow;

LogicalResult tileflow::translateToPython(ModuleOp module, python::Form form,
                                          ArrayRef<int64_t> widths,
                                          raw_ostream &output,
                                          std::string *manifest) {
  PipelineOptions options;
  options.cutile = form == python::Form::CuTile;
  options.target = options.cutile ? Target::Cuda : Target::Cpu;
  options.arrayExpressions = !options.cutile;
  options.widths = widths;
  options.stage = Stage::Tile;
  Manifest described(*module.getContext(), options.target);
  if (failed(runStages(module, options, [&](Stage stage) {
        return described.observe(module, stage);
      })))
    return failure();
  described.describeKernels(module);
  if (manifest)
    *manifest = described.toJSON();
  return python::emitModule(module, form, described.getCopyable(), output);
}

LogicalResult tileflow::translateToGraphviz(ModuleOp module, Target target,
                                            raw_ostream &output) {
  PipelineOptions options;
  options.target = target;
  options.stage = Stage::Dataflow;
  output << "digraph {\n";
  LogicalResult result = runStages(module, options, [&](Stage stage) {
    if (stage != Stage::Imported)
      drawDataflow(*module.getOps<func::FuncOp>().begin(),
                   stage == Stage::Canonical ? "before" : "after", output);
    return success();
  });
  output << "}\n";
  return result;
}
