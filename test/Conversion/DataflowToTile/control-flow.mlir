// RUN: tileflow-opt %s --convert-df-to-tile --canonicalize --split-input-file | FileCheck %s

// A branch on a tile masks the accesses in it, and selects its result.
// CHECK-LABEL: tile.kernel
// CHECK: %[[EDGE:.*]] = tile.mask
// CHECK: %[[C:.*]] = tile.load {{.*}} tensor<32xi1>
// CHECK: %[[BOTH:.*]] = arith.andi %[[EDGE]], %[[C]]
// CHECK: %[[A:.*]] = tile.load {{.*}} mask %[[BOTH]]
// CHECK: arith.select %[[C]], %[[A]],
func.func @branch(%C: memref<?xi1>, %A: memref<?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) widths [32] {
    %c = df.read %C[%i] : memref<?xi1>
    %y = scf.if %c -> f32 {
      %a = df.read %A[%i] : memref<?xf32>
      scf.yield %a : f32
    } else {
      scf.yield %x : f32
    }
    df.write %y, %A[%i] : memref<?xf32>
  }
  return
}

// -----

// A loop runs for as long as its longest lane.
// CHECK-LABEL: tile.kernel
// CHECK: %[[MOST:.*]] = tile.reduce maxs
// CHECK: %[[TRIPS:.*]] = arith.index_cast %[[MOST]]
// CHECK: scf.for %{{.*}} to %[[TRIPS]]
// CHECK: arith.cmpi slt
// CHECK: tile.{{store|scatter}} {{.*}} mask
func.func @ragged_loop(%A: memref<?x?xf32>, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  df.map (%i) in (%n) widths [32] {
    scf.for %t = %c0 to %i step %c1 {
      df.write %x, %A[%i, %t] : memref<?x?xf32>
    }
  }
  return
}

// -----

// Lanes keep totals of their own, which a masked lane leaves alone. They meet once.
// CHECK-LABEL: tile.kernel
// CHECK: scf.for {{.*}} -> (tensor<4x32xf32>)
// CHECK-NOT: tile.reduce
// CHECK: arith.select
// CHECK: tile.reduce maximumf %{{.*}} [1] : tensor<4x32xf32> to tensor<4x1xf32>
func.func @row_maxima(%A: memref<?x?xf32>, %S: memref<?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) widths [4] {
    %most = df.map (%j) in (%n) widths [32] reduce(maximumf %x : f32) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      df.yield %a : f32
    }
    df.write %most, %S[%i] : memref<?xf32>
  }
  return
}
