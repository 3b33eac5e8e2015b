// DEFINE: %{lower} = tileflow-opt %s --convert-tile-to-gpu --convert-tileflow-kernels-to-llvm
// RUN: %{lower}=target=cuda | FileCheck %s --check-prefix=CUDA
// RUN: %{lower}=target=sim | FileCheck %s --check-prefix=SIM --implicit-check-not=nvvm
// RUN: not %{lower}=target=cpu 2>&1 | FileCheck %s --check-prefix=CPU

// CUDA: llvm.func @shift({{.*}}nvvm.kernel
// CUDA: nvvm.read.ptx.sreg.tid.x
// CUDA: llvm.load
// CUDA: nvvm.barrier
// CUDA: llvm.store

// SIM: llvm.call @tileflow_sim_thread
// SIM: llvm.call @tileflow_sim_access
// SIM: llvm.call @tileflow_sim_barrier
// SIM: llvm.call @tileflow_sim_access

// CPU: error: this kernel was distributed for another target

!tile = tensor<32xf32, #tile.layout<register = [], lane = [0:0, 0:1, 0:2, 0:3, 0:4], warp = []>>

tile.kernel @shift(%A: memref<?xf32>, %from: index, %to: index) attributes {warps = 1} {
  %a = tile.load %A[%from] : memref<?xf32>, !tile
  gpu.barrier
  tile.store %a, %A[%to] : memref<?xf32>, !tile
  tile.return
}
