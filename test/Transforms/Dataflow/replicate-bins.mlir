// RUN: tileflow-opt %s --df-replicate-bins | FileCheck %s

// CHECK-LABEL: @bins(
// CHECK-SAME: %[[H:[a-z0-9]+]]: memref<?xi32>
// CHECK: scf.if
// CHECK: %[[COPIES:.*]] = df.transient
// CHECK: df.write {{.*}}, %[[COPIES]][%i, %j]
// CHECK: df.update maxs {{.*}}, %[[COPIES]][
// CHECK: df.update maxs {{.*}}, %[[H]][%j]
// CHECK: else
// CHECK: df.update maxs {{.*}}, %[[H]][
func.func @bins(%H: memref<?xi32>, %X: memref<?xi32>, %n: index) {
  df.map (%i) in (%n) {
    %x = df.read %X[%i] : memref<?xi32>
    %bin = arith.index_cast %x : i32 to index
    df.update maxs %x, %H[%bin] : memref<?xi32>
  }
  return
}

// CHECK-LABEL: @also_read_or_combined_in_two_ways(
// CHECK-NOT: scf.if
func.func @also_read_or_combined_in_two_ways(%H: memref<?xi32>, %G: memref<?xi32>, %n: index) {
  df.map (%i) in (%n) {
    %x = df.read %H[%i] : memref<?xi32>
    %bin = arith.index_cast %x : i32 to index
    df.update addi %x, %H[%bin + %n] : memref<?xi32>
    df.update addi %x, %G[%bin] : memref<?xi32>
    df.update maxs %x, %G[%bin + %n] : memref<?xi32>
  }
  return
}
