// RUN: tileflow-opt %s --df-hoist-scalars | FileCheck %s

// The division could trap, and the read may see a write, so both stay.
// CHECK-LABEL: @only_pure_invariants
// CHECK-NEXT: arith.muli
// CHECK-NEXT: df.map
// CHECK-NEXT: arith.divsi
// CHECK-NEXT: df.read
func.func @only_pure_invariants(%A: memref<?xi32>, %n: index, %x: i32, %y: i32) {
  df.map (%i) in (%n) {
    %product = arith.muli %x, %y : i32
    %quotient = arith.divsi %product, %y : i32
    %first = df.read %A[0] : memref<?xi32>
    %sum = arith.addi %first, %quotient : i32
    df.write %sum, %A[%i] : memref<?xi32>
  }
  return
}
