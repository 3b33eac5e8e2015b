// RUN: tileflow-opt %s | tileflow-opt | FileCheck %s
// RUN: tileflow-opt %s --mlir-print-op-generic | tileflow-opt | FileCheck %s

// CHECK-DAG: #[[ROWS:.*]] = affine_map<(d0, d1) -> (0, d1)>
// CHECK-DAG: #layout = #tile.layout<register = [0:0], lane = [0:1, 0:2, 0:3, 0:4, 0:5], warp = [_]>
#rows = affine_map<(i, j) -> (0, j)>
#copied = #tile.layout<register = [0:0], lane = [0:1, 0:2, 0:3, 0:4, 0:5], warp = [_]>

// CHECK: tile.kernel @all(%[[A:.*]]: memref<?x?xf32> {tile.alignment = 16 : i64}, %{{.*}}: index)
// CHECK-SAME: attributes {warps = 2 : i64}
tile.kernel @all(%A: memref<?x?xf32> {tile.alignment = 16}, %n: index) attributes {warps = 2} {
  // CHECK: %[[B:.*]] = tile.block_index 0
  %b = tile.block_index 0
  // CHECK: tile.iota along 0 : tensor<64xindex, #layout>
  %placed = tile.iota along 0 : tensor<64xindex, #copied>
  %i = tile.iota along 0 : tensor<4x1xindex>
  // CHECK: tile.mask %{{.*}} along 1 : tensor<1x8xi1>
  %edge = tile.mask %n along 1 : tensor<1x8xi1>
  // CHECK: %[[M:.*]] = tile.broadcast %{{.*}} : tensor<1x8xi1> to tensor<4x8xi1>
  %m = tile.broadcast %edge : tensor<1x8xi1> to tensor<4x8xi1>
  // CHECK: tile.load %[[A]][%[[B]], %[[B]]] mask %[[M]] : memref<?x?xf32>, tensor<4x8xf32>
  %a = tile.load %A[%b, %b] mask %m : memref<?x?xf32>, tensor<4x8xf32>
  // CHECK: tile.transpose %{{.*}} [1, 0] : tensor<4x8xf32> to tensor<8x4xf32>
  %t = tile.transpose %a [1, 0] : tensor<4x8xf32> to tensor<8x4xf32>
  // CHECK: %[[S:.*]] = tile.reduce addf %{{.*}} [0, 1] : tensor<8x4xf32> to f32
  %s = tile.reduce addf %t [0, 1] : tensor<8x4xf32> to f32
  // CHECK: tile.store %[[S]], %[[A]][%[[B]], %[[B]]] : memref<?x?xf32>, f32
  tile.store %s, %A[%b, %b] : memref<?x?xf32>, f32
  // CHECK: tile.gather {{.*}} steps #[[ROWS]] : memref<?x?xf32>[tensor<4x1xindex>, index], tensor<4x8xf32>
  %g = tile.gather %A[%i, %b] steps #rows
      : memref<?x?xf32>[tensor<4x1xindex>, index], tensor<4x8xf32>
  // CHECK: tile.scatter {{.*}} steps #[[ROWS]] mask %[[M]] :
  tile.scatter %g, %A[%i, %b] steps #rows mask %m
      : memref<?x?xf32>[tensor<4x1xindex>, index], tensor<4x8xf32>
  // CHECK: tile.atomic maximumf {{.*}} steps #[[ROWS]] :
  tile.atomic maximumf %g, %A[%i, %b] steps #rows
      : memref<?x?xf32>[tensor<4x1xindex>, index], tensor<4x8xf32>
  tile.return
}

func.func @host(%A: memref<?x?xf32>, %n: index) {
  // CHECK: tile.fault_flag "out of range" : memref<i32>
  %flag = tile.fault_flag "out of range" : memref<i32>
  // CHECK: tile.launch @all[%arg1](%arg0, %arg1) : memref<?x?xf32>, index
  tile.launch @all[%n](%A, %n) : memref<?x?xf32>, index
  return
}

// CHECK-LABEL: tile.kernel @rows
// CHECK-SAME: attributes {cluster, occupancy = 2 : i64, warps = 4 : i64}
tile.kernel @rows(%A: memref<?xf32>, %n: index) attributes {cluster, occupancy = 2, warps = 4} {
  // CHECK: %[[ROW:.*]] = tile.stash %arg1 : memref<?xf32>
  %row = tile.stash %n : memref<?xf32>
  %a = tile.load %A[%n] : memref<?xf32>, tensor<128xf32>
  // CHECK: tile.keep async %{{.*}}, %[[ROW]][%arg1] : memref<?xf32>, tensor<128xf32>
  tile.keep async %a, %row[%n] : memref<?xf32>, tensor<128xf32>
  // CHECK: tile.prefetch %arg0[%arg1], %arg1 : memref<?xf32>
  tile.prefetch %A[%n], %n : memref<?xf32>
  // CHECK: tile.await
  tile.await
  // CHECK: tile.recall %[[ROW]][%arg1] : memref<?xf32>, tensor<128xf32>
  %b = tile.recall %row[%n] : memref<?xf32>, tensor<128xf32>
  %s = tile.reduce addf %b [0] : tensor<128xf32> to f32
  // CHECK: tile.cluster_reduce [addf, maximumf] %{{.*}}, %{{.*}} : f32, f32
  %t:2 = tile.cluster_reduce [addf, maximumf] %s, %s : f32, f32
  tile.return
}
