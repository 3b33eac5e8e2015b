// RUN: tileflow-opt %s --df-skew-loops --canonicalize --df-parallelize-loops --canonicalize \
// RUN:   | FileCheck %s

// A row reads one column ahead in the row before, so it follows two behind.
// CHECK-LABEL: @ahead
// CHECK: scf.if
// CHECK: scf.for %[[T:.*]] =
// CHECK: df.map (%[[I:.*]]) in
// CHECK: df.write {{.*}}, %[[T]] - %{{.*}} * 2 - %[[I]] * 2 + 1]
// CHECK: } else {
// CHECK-NEXT: scf.for
// CHECK-NEXT: scf.for
func.func @ahead(%A: memref<?x?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      %left = df.read %A[%i + 1, %j] : memref<?x?xf32>
      %above = df.read %A[%i, %j + 2] : memref<?x?xf32>
      %sum = arith.addf %left, %above : f32
      df.write %sum, %A[%i + 1, %j + 1] : memref<?x?xf32>
    }
  }
  return
}

// CHECK-LABEL: @from_the_last_column
// CHECK-NOT: df.map
func.func @from_the_last_column(%A: memref<?x?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      %left = df.read %A[%i + 1, %j] : memref<?x?xf32>
      %above = df.read %A[%i, %n] : memref<?x?xf32>
      %sum = arith.addf %left, %above : f32
      df.write %sum, %A[%i + 1, %j + 1] : memref<?x?xf32>
    }
  }
  return
}
