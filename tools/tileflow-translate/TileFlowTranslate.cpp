//===- TileFlowTranslate.cpp - From MLIR to what is not MLIR --------------===//

#include "TileFlow/Driver/Pipeline.h"
#include "TileFlow/Driver/Registration.h"
#include "TileFlow/Driver/Source.h"
#include "TileFlow/Target/Object.h"

#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static LogicalResult writeObject(ModuleOp module, raw_ostream &output) {
  FailureOr<std::string> object = tileflow::emitObject(module);
  output << object.value_or("");
  return object;
}

static void registerTranslation(
    StringRef name, StringRef description,
    const std::function<LogicalResult(ModuleOp, raw_ostream &)> &translate) {
  TranslateRegistration registration(
      name, description,
      [translate](const std::shared_ptr<llvm::SourceMgr> &files,
                  raw_ostream &output, MLIRContext *context) {
        DialectRegistry registry;
        tileflow::registerDialects(registry);
        context->appendDialectRegistry(registry);
        const auto *file = files->getMemoryBuffer(files->getMainFileID());
        OwningOpRef<ModuleOp> module = tileflow::parseSource(
            file->getBuffer(), file->getBufferIdentifier(), *context);
        return module ? translate(*module, output) : failure();
      });
}

int main(int argc, char **argv) {
  registerTranslation(
      "to-object", "Compile the result of tileflow-pipeline for this processor",
      writeObject);
  llvm::cl::list<int64_t> widths(
      "widths", llvm::cl::desc("1 to 3 tile widths, for --to-cutile"),
      llvm::cl::CommaSeparated);
  for (auto [name, form] : tileflow::python::kForms)
    registerTranslation(
        ("to-" + name).str(), "Write a program as a module of Python",
        [&widths, form = form](ModuleOp module, raw_ostream &output) {
          return tileflow::translateToPython(module, form, widths, output);
        });
  return failed(mlirTranslateMain(argc, argv, "TileFlow translator\n"));
}
