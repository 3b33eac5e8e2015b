// RUN: tileflow-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @only_a_full_mask_is_dropped
// CHECK: tile.load %{{[a-z0-9]+}}[%{{[a-z0-9]+}}] :
// CHECK: tile.store {{.*}} mask
tile.kernel @only_a_full_mask_is_dropped(%A: memref<?xf32>, %i: index) {
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %full = tile.mask %c8 along 0 : tensor<8xi1>
  %partial = tile.mask %c7 along 0 : tensor<8xi1>
  %a = tile.load %A[%i] mask %full : memref<?xf32>, tensor<8xf32>
  tile.store %a, %A[%i] mask %partial : memref<?xf32>, tensor<8xf32>
  tile.return
}

// CHECK-LABEL: @identities
// CHECK-NEXT: %[[T:.*]] = tile.broadcast %{{.*}} : f32 to tensor<4x8xf32>
// CHECK-NEXT: tile.store %[[T]]
tile.kernel @identities(%A: memref<?x?xf32>, %i: index, %x: f32) {
  %row = tile.broadcast %x : f32 to tensor<1x8xf32>
  %sum = tile.reduce addf %row [0] : tensor<1x8xf32> to tensor<1x8xf32>
  %all = tile.broadcast %sum : tensor<1x8xf32> to tensor<4x8xf32>
  %same = tile.transpose %all [0, 1] : tensor<4x8xf32> to tensor<4x8xf32>
  tile.store %same, %A[%i, %i] : memref<?x?xf32>, tensor<4x8xf32>
  tile.return
}

// CHECK-LABEL: @square_transpose_stays
// CHECK: tile.transpose
tile.kernel @square_transpose_stays(%A: memref<?x?xf32>, %i: index) {
  %a = tile.load %A[%i, %i] : memref<?x?xf32>, tensor<8x8xf32>
  %t = tile.transpose %a [1, 0] : tensor<8x8xf32> to tensor<8x8xf32>
  tile.store %t, %A[%i, %i] : memref<?x?xf32>, tensor<8x8xf32>
  tile.return
}
