// RUN: tileflow-opt %s --df-sink-loops --df-carry-values --df-promote-scalars --canonicalize \
// RUN:   | FileCheck %s

// CHECK-LABEL: @column_scan
// CHECK: df.map
// CHECK: scf.for {{.*}} iter_args(%[[CARRY:.*]] = %
// CHECK-NEXT: %[[NEXT:.*]] = arith.mulf %[[CARRY]], %[[CARRY]]
// CHECK-NEXT: df.write %[[NEXT]]
// CHECK-NEXT: scf.yield %[[NEXT]]
func.func @column_scan(%A: memref<?x?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %t = %c0 to %n step %c1 {
    df.map (%j) in (%n) {
      %a = df.read %A[%t, %j] : memref<?x?xf32>
      %b = arith.mulf %a, %a : f32
      df.write %b, %A[%t + 1, %j] : memref<?x?xf32>
    }
  }
  return
}

// CHECK-LABEL: @neighbouring_column
// CHECK: scf.for
// CHECK-NEXT: df.map
func.func @neighbouring_column(%A: memref<?x?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %t = %c0 to %n step %c1 {
    df.map (%j) in (%n) {
      %a = df.read %A[%t, %j + 1] : memref<?x?xf32>
      df.write %a, %A[%t + 1, %j] : memref<?x?xf32>
    }
  }
  return
}
