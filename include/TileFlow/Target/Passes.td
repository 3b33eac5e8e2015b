//===- Passes.td - Passes that emit binaries ---------------*- tablegen -*-===//

#ifndef TILEFLOW_TARGET_PASSES_TD
#define TILEFLOW_TARGET_PASSES_TD

include "mlir/Pass/PassBase.td"

def EmitCubinsPass : Pass<"tileflow-emit-cubins", "::mlir::ModuleOp"> {
  let summary = "Compile each gpu.module to a gpu.binary";
  let description = [{
    Needs no GPU. A tool that no option names is taken from `TILEFLOW_PTXAS` or
    `TILEFLOW_LIBDEVICE`, `CUDA_HOME`, the toolkit of the build, the toolkit on
    `PATH`, or `/usr/local/cuda`, in that order. The PTX is kept as the property
    `ptx` of each object.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "\"sm_90a\"", "The GPU architecture">,
    Option<"assemble", "assemble", "bool", "true", "Go on from PTX to a cubin">,
    Option<"ptxas", "ptxas", "std::string", "", "The path of ptxas">,
    Option<"libdevice", "libdevice", "std::string", "", "The path of libdevice">,
  ];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect"];
}

#endif // TILEFLOW_TARGET_PASSES_TD
