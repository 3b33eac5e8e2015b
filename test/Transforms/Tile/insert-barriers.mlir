// RUN: tileflow-opt %s --pass-pipeline='builtin.module(tile.kernel(tile-insert-barriers))' \
// RUN:   | FileCheck %s --implicit-check-not=gpu.barrier

!tile = tensor<64xf32, #tile.layout<register = [], lane = [0:0, 0:1, 0:2, 0:3, 0:4], warp = [0:5]>>

// CHECK-LABEL: @same_thread
tile.kernel @same_thread(%A: memref<?xf32>, %i: index) attributes {warps = 2} {
  %a = tile.load %A[%i] : memref<?xf32>, !tile
  tile.store %a, %A[%i] : memref<?xf32>, !tile
  tile.return
}

// CHECK-LABEL: @neighbour
// CHECK: gpu.barrier
// CHECK-NEXT: tile.store
tile.kernel @neighbour(%A: memref<?xf32>, %i: index) attributes {warps = 2} {
  %c1 = arith.constant 1 : index
  %next = arith.addi %i, %c1 : index
  %a = tile.load %A[%next] : memref<?xf32>, !tile
  tile.store %a, %A[%i] : memref<?xf32>, !tile
  tile.return
}

// All threads read a scalar, and one writes it.
// CHECK-LABEL: @scalar
// CHECK: gpu.barrier
// CHECK-NEXT: tile.store
tile.kernel @scalar(%A: memref<f32>) attributes {warps = 2} {
  %a = tile.load %A[] : memref<f32>, f32
  tile.store %a, %A[] : memref<f32>, f32
  tile.return
}

// CHECK-LABEL: @next_iteration
// CHECK: scf.for
// CHECK-NEXT: gpu.barrier
tile.kernel @next_iteration(%A: memref<?xf32>, %n: index, %x: f32) attributes {warps = 2} {
  %c1 = arith.constant 1 : index
  %all = tile.broadcast %x : f32 to !tile
  scf.for %t = %c1 to %n step %c1 {
    tile.store %all, %A[%t] : memref<?xf32>, !tile
  }
  tile.return
}
