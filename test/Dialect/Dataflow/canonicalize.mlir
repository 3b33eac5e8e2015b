// RUN: tileflow-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @arithmetic_enters_subscripts
// CHECK: df.write %{{.*}}[%i * 2 + 2]
func.func @arithmetic_enters_subscripts(%A: memref<?xf32>, %n: index, %x: f32) {
  %c2 = arith.constant 2 : index
  df.map (%i) in (%n) {
    %twice = arith.muli %i, %c2 : index
    %k = arith.addi %twice, %c2 : index
    df.write %x, %A[%k] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @perfect_nest_is_joined
// CHECK-NEXT: df.map (%i, %j) in
func.func @perfect_nest_is_joined(%A: memref<?x?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    df.map (%j) in (%n) {
      df.write %x, %A[%i, %j] : memref<?x?xf32>
    }
  }
  return
}

// CHECK-LABEL: @triangle_is_not_joined
// CHECK: df.map (%j) in (%i)
func.func @triangle_is_not_joined(%A: memref<?x?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    df.map (%j) in (%i) {
      df.write %x, %A[%i, %j] : memref<?x?xf32>
    }
  }
  return
}

// CHECK-LABEL: @unit_extent
// CHECK-NEXT: df.map (%i) in
// CHECK-NEXT: df.write %{{.*}}[0, %i]
func.func @unit_extent(%A: memref<?x?xf32>, %n: index, %x: f32) {
  %c1 = arith.constant 1 : index
  df.map (%i, %j) in (%c1, %n) {
    df.write %x, %A[%i, %j] : memref<?x?xf32>
  }
  return
}

// CHECK-LABEL: @empty_map_gives_its_initial_value
// CHECK-NEXT: return %arg0
func.func @empty_map_gives_its_initial_value(%init: f32, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %r = df.map (%i) in (%c0) reduce(addf %init : f32) { df.yield %x : f32 }
  return %r : f32
}

// CHECK-LABEL: @unused_reduction
// CHECK-NEXT: reduce(mulf %{{[a-z0-9]+}} : f32)
func.func @unused_reduction(%n: index, %x: f32) -> f32 {
  %r:2 = df.map (%i) in (%n) reduce(addf %x : f32, mulf %x : f32) {
    df.yield %x, %x : f32, f32
  }
  return %r#1 : f32
}

// CHECK-LABEL: @dead_transient_and_true_assertion
// CHECK-NEXT: return
func.func @dead_transient_and_true_assertion(%x: f32) {
  %true = arith.constant true
  df.scope {
    %T = df.transient "T"() : memref<f32>
    df.write %x, %T[] : memref<f32>
    df.assert %true, "never"
  }
  return
}
