// RUN: tileflow-opt %s --convert-tile-to-gpu --split-input-file --verify-diagnostics | FileCheck %s

// One register bit, five lane bits and one warp bit lie on the reduced axis.
!tile = tensor<128xf32, #tile.layout<register = [0:0], lane = [0:1, 0:2, 0:3, 0:4, 0:5], warp = [0:6]>>

// CHECK-LABEL: gpu.func @sum
// CHECK-SAME: workgroup(%[[SHARED:.*]] : memref<2xf32, #gpu.address_space<workgroup>>)
// CHECK-SAME: known_block_size = array<i32: 64, 1, 1>
// CHECK: vector.load {{.*}}alignment = 8{{.*}} vector<2xf32>
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK-NOT: gpu.shuffle
// CHECK: vector.maskedstore %[[SHARED]]
// CHECK-NEXT: gpu.barrier
// CHECK-COUNT-2: memref.load %[[SHARED]]
// CHECK: scf.if
// CHECK: memref.store %{{.*}}, %arg1[]
tile.kernel @sum(%A: memref<?xf32> {tile.alignment = 16}, %S: memref<f32>) attributes {warps = 2} {
  %c0 = arith.constant 0 : index
  %a = tile.load %A[%c0] : memref<?xf32>, !tile
  %s = tile.reduce addf %a [0] : !tile to f32
  tile.store %s, %S[] : memref<f32>, f32
  tile.return
}

// -----

!tile = tensor<128xf32, #tile.layout<register = [0:5, 0:6], lane = [0:0, 0:1, 0:2, 0:3, 0:4], warp = []>>
!reversed = tensor<128xf32, #tile.layout<register = [0:5, 0:6], lane = [0:4, 0:3, 0:2, 0:1, 0:0], warp = []>>

// Large exchanges share a buffer, so the second waits until the first is read.
// CHECK-LABEL: gpu.func @buffer_is_reused
// CHECK-SAME: workgroup(%[[SHARED:[a-z0-9]+]] :
// CHECK: memref.store %{{.*}}, %[[SHARED]]
// CHECK: gpu.barrier
// CHECK: memref.load %[[SHARED]]
// CHECK: gpu.barrier
// CHECK: memref.store %{{.*}}, %[[SHARED]]
// CHECK: gpu.barrier
// CHECK: memref.load %[[SHARED]]
tile.kernel @buffer_is_reused(%A: memref<?xf32>, %i: index) attributes {warps = 1} {
  %a = tile.load %A[%i] : memref<?xf32>, !tile
  %b = tile.transpose %a [0] : !tile to !reversed
  %c = tile.transpose %b [0] : !reversed to !tile
  tile.store %c, %A[%i] : memref<?xf32>, !tile
  tile.return
}

// -----

!tile = tensor<8xf32, #tile.layout<register = [0:0, 0:1, 0:2], lane = [], warp = []>>

// CHECK-LABEL: gpu.func @cpu
// CHECK-SAME: known_block_size = array<i32: 1, 1, 1>
// CHECK: arith.negf %{{.*}} : vector<8xf32>
tile.kernel @cpu(%A: memref<?xf32>, %i: index) {
  %a = tile.load %A[%i] : memref<?xf32>, !tile
  %b = arith.negf %a : !tile
  tile.store %b, %A[%i] : memref<?xf32>, !tile
  tile.return
}

// -----

tile.kernel @no_layout() attributes {warps = 1} {
  // expected-error @+1 {{has no layout for the kernel's threads}}
  %i = tile.iota along 0 : tensor<32xindex>
  tile.return
}
