//===- Passes.td - Passes from one dialect to the next -----*- tablegen -*-===//

#ifndef TILEFLOW_CONVERSION_PASSES_TD
#define TILEFLOW_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar targetOption = Option<"target", "target", "::mlir::tileflow::Target",
    "::mlir::tileflow::Target::Cuda", "Where kernels run",
    "::mlir::tileflow::getTargetNames()">;

def DataflowToTilePass : Pass<"convert-df-to-tile", "::mlir::ModuleOp"> {
  let summary = "Outline each outermost map as a kernel over tiles";
  let description = [{
    Takes maps with widths and no transients inside. A value becomes a tile
    along the indices on which it depends, and stays a scalar if there are none.
    A branch or loop that depends on a tile becomes masks and selects.
  }];
  let dependentDialects = ["::mlir::tileflow::tile::TileDialect",
                           "::mlir::gpu::GPUDialect",
                           "::mlir::scf::SCFDialect"];
}

def TileToGPUPass : Pass<"convert-tile-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Distribute each kernel to the threads of a block";
  let description = [{
    Takes tiles with layouts, and leaves the program of one thread in `gpu`,
    `vector`, `scf` and `memref`. A kernel with no `warps` is for a CPU: its
    block is one thread, which computes on vectors.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def HostToLLVMPass : Pass<"convert-tileflow-host-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower the program to `tileflow_main` and calls of the runtime";
  let options = [targetOption];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::memref::MemRefDialect"];
}

def KernelsToLLVMPass
    : Pass<"convert-tileflow-kernels-to-llvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower per-thread code for a GPU, a CPU or the simulator";
  let options = [targetOption];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // TILEFLOW_CONVERSION_PASSES_TD
