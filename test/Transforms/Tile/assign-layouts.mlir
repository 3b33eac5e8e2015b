// RUN: tileflow-opt %s --split-input-file --mlir-print-local-scope \
// RUN:   --pass-pipeline='builtin.module(tile.kernel(tile-assign-layouts))' | FileCheck %s
// RUN: tileflow-opt %s --split-input-file --mlir-print-local-scope \
// RUN:   --pass-pipeline='builtin.module(tile.kernel(tile-assign-layouts{gpu=false}))' \
// RUN:   | FileCheck %s --check-prefix=CPU --implicit-check-not=tile.transpose

// A thread gets 16 adjacent bytes, and a column is copied along the lanes.
// CHECK-LABEL: @aligned_rows
// CHECK: tensor<2x1xf32, #tile.layout<register = [], lane = [_, _, _, _, _], warp = [0:0]>>
// CHECK: tile.store {{.*}} #tile.layout<register = [1:0, 1:1], lane = [1:2, 1:3, 1:4, 1:5, 1:6], warp = [0:0]>
// CPU: tile.store {{.*}} lane = [], warp = []>
tile.kernel @aligned_rows(%A: memref<?x?xf32> {tile.alignment = 16}, %x: f32) attributes {warps = 2} {
  %c0 = arith.constant 0 : index
  %column = tile.broadcast %x : f32 to tensor<2x1xf32>
  %all = tile.broadcast %column : tensor<2x1xf32> to tensor<2x128xf32>
  tile.store %all, %A[%c0, %c0] : memref<?x?xf32>, tensor<2x128xf32>
  tile.return
}

// -----

// Lanes run along the rows of both arrays.
// CHECK-LABEL: @transpose
// CHECK: tile.load {{.*}} lane = [0:0, 0:1, 0:2, 0:3, 0:4]
// CHECK-NEXT: tile.transpose
// CHECK-NEXT: tile.store {{.*}} lane = [1:0, 1:1, 1:2, 1:3, 1:4]
tile.kernel @transpose(%A: memref<?x?xf32>, %B: memref<?x?xf32>, %i: index) attributes {warps = 4} {
  %a = tile.load %A[%i, %i] steps affine_map<(i, j) -> (j, i)> : memref<?x?xf32>, tensor<32x32xf32>
  tile.store %a, %B[%i, %i] : memref<?x?xf32>, tensor<32x32xf32>
  tile.return
}
