//===- Plugin.cpp - TileFlow as a plugin of the stock mlir-opt ------------===//

#include "TileFlow/Driver/Registration.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "llvm/Config/llvm-config.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "TileFlow", LLVM_VERSION_STRING,
          [](mlir::DialectRegistry *registry) {
            mlir::tileflow::registerDialects(*registry);
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "TileFlow", LLVM_VERSION_STRING,
          mlir::tileflow::registerPasses};
}
