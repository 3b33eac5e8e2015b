//===- TileFlowOpt.cpp - mlir-opt with TileFlow's dialects and passes -----===//

#include "TileFlow/Driver/Registration.h"
#include "TileFlow/Driver/Source.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/Support/WithColor.h"

static int refuse(const llvm::Twine &message) {
  llvm::WithColor::error() << message << '\n';
  return EXIT_FAILURE;
}

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::tileflow::registerDialects(registry);
  mlir::tileflow::registerPasses();
  mlir::registerTransformsPasses();
  auto [inputName, outputName] = mlir::registerAndParseCLIOptions(
      argc, argv, "TileFlow optimizer\n", registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(
        mlir::MlirOptMain(argc, argv, inputName, outputName, registry));

  llvm::InitLLVM llvm(argc, argv);
  std::string error;
  auto input = mlir::openInputFile(inputName, &error);
  if (!input)
    return refuse(error);
  llvm::StringRef name = input->getBufferIdentifier();
  auto admitted = mlir::tileflow::admitSource(input->getBuffer(), name);
  if (!admitted)
    return refuse(llvm::toString(admitted.takeError()));
  auto output = mlir::openOutputFile(outputName, &error);
  if (!output)
    return refuse(error);
  if (failed(mlir::MlirOptMain(
          output->os(), llvm::MemoryBuffer::getMemBuffer(*admitted, name),
          registry, config)))
    return EXIT_FAILURE;
  output->keep();
  return EXIT_SUCCESS;
}
