// RUN: tileflow-opt %s --df-expand-private-arrays --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK-LABEL: @largest_size_for_each_point
// CHECK: %[[LAST:.*]] = arith.addi %arg0, %c-1
// CHECK: scf.for
// CHECK: %T = df.transient "T"(%[[PART:.*]], %[[LAST]]) : memref<?x?xf32>
// CHECK-NEXT: df.map (%i) in (%[[PART]])
// CHECK: df.write %{{.*}}, %T[%i, 0]
func.func @largest_size_for_each_point(%n: index, %x: f32) {
  df.map (%i) in (%n) {
    %T = df.transient "T"(%i) : memref<?xf32>
    df.write %x, %T[0] : memref<?xf32>
  }
  return
}

// -----

func.func @size_from_data(%K: memref<?xindex>, %n: index) {
  df.map (%i) in (%n) {
    %k = df.read %K[%i] : memref<?xindex>
    // expected-error @+1 {{the size of 'T' is not known before its map runs}}
    %T = df.transient "T"(%k) : memref<?xf32>
  }
  return
}
