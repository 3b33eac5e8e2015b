// RUN: tileflow-opt %s --df-flatten-maps --canonicalize | FileCheck %s

// CHECK-LABEL: @triangle
// CHECK: df.map (%i, %j) in (%arg1, %arg1)
// CHECK: scf.if
// CHECK-NEXT: df.write %arg2, %arg0[%i, %j]
func.func @triangle(%A: memref<?x?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    %rest = arith.subi %n, %i : index
    df.map (%j) in (%rest) {
      df.write %x, %A[%i, %i + %j] : memref<?x?xf32>
    }
  }
  return
}

// The second statement needs what the first overwrites.
// CHECK-LABEL: @value_through_a_transient
// CHECK: %value = df.transient
// CHECK: df.map (%i) in (%arg1)
// CHECK: df.write %{{.*}}, %value[%i]
// CHECK: df.map (%i, %j) in (%arg1, %arg1)
// CHECK: df.read %value[%i]
func.func @value_through_a_transient(%A: memref<?x?xf32>, %n: index) {
  df.map (%i) in (%n) {
    %pivot = df.read %A[%i, %i] : memref<?x?xf32>
    df.map (%j) in (%n) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      %b = arith.divf %a, %pivot : f32
      df.write %b, %A[%i, %j] : memref<?x?xf32>
    }
  }
  return
}
