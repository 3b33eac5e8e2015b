//===- TileFlowOpt.cpp - mlir-opt with TileFlow's dialects and passes -----===//

#include "TileFlow/Driver/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::tileflow::registerDialects(registry);
  mlir::tileflow::registerPasses();
  mlir::registerTransformsPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "TileFlow optimizer\n", registry));
}
