// RUN: tileflow-opt %s --df-split-live-ranges --canonicalize | FileCheck %s

// CHECK-LABEL: @overwritten_argument
// CHECK-NOT: df.write %arg2
// CHECK: df.write %arg3
func.func @overwritten_argument(%A: memref<?xf32>, %n: index, %x: f32, %y: f32) {
  df.shape %A[%n] : memref<?xf32>
  df.map (%i) in (%n) {
    df.write %x, %A[%i] : memref<?xf32>
  }
  df.map (%i) in (%n) {
    df.write %y, %A[%i] : memref<?xf32>
  }
  return
}

// Each read of the first array sees one of two writes; the second lacks one.
// CHECK-LABEL: @scratch_for_a_recurrence
// CHECK: df.transient "carried"
// CHECK: scf.for
// CHECK-NEXT: df.transient "private"
func.func @scratch_for_a_recurrence(%A: memref<?xf32>, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %P = df.transient "private"(%n) : memref<?xf32>
  %C = df.transient "carried"(%n) : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    df.write %x, %P[0] : memref<?xf32>
    scf.for %k = %c1 to %n step %c1 {
      %p = df.read %P[%k - 1] : memref<?xf32>
      %c = df.read %C[%k - 1] : memref<?xf32>
      %sum = arith.addf %p, %c : f32
      df.write %sum, %P[%k] : memref<?xf32>
      df.write %sum, %C[%k] : memref<?xf32>
      df.write %sum, %A[%i] : memref<?xf32>
    }
  }
  return
}
