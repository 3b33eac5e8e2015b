// RUN: tileflow-opt %s --df-fold-conditions --canonicalize | FileCheck %s

// CHECK-LABEL: func @one_trip_downward
// CHECK-NOT: scf.for
// CHECK: df.write
func.func @one_trip_downward(%A: memref<?xf32>, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %first = arith.subi %n, %c1 : index
  %end = arith.subi %n, %c2 : index
  %trips = arith.subi %first, %end : index
  scf.for %trip = %c0 to %trips step %c1 {
    df.write %x, %A[%first - %trip] : memref<?xf32>
  }
  return
}
