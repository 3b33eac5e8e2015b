// RUN: tileflow-opt %s --split-input-file --df-read-ahead --canonicalize | FileCheck %s

// The loop itself takes the steps that are left over.
// CHECK-LABEL: @in_groups
// CHECK: %[[LAST:.*]] = scf.for %[[J:.*]] = %c0 to %[[END:.*]] step %c4
// CHECK-COUNT-8: df.read
// CHECK-NOT: df.read
// CHECK: df.write {{.*}}[%[[J]] + 3,
// CHECK: scf.for %{{.*}} = %[[END]] to %{{.*}} step %c1 iter_args(%{{.*}} = %[[LAST]])
module attributes {df.tuning = {kernel = {ahead = 4}}} {
  func.func @in_groups(%X: memref<?x?xf64>, %Y: memref<?x?xf64>, %m: index, %n: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %one = arith.constant 1.0 : f64
    df.map (%i) in (%n) {
      scf.for %j = %c0 to %m step %c1 iter_args(%last = %one) -> f64 {
        %x = df.read %X[%j, %i] : memref<?x?xf64>
        %y = df.read %Y[%j, %i] : memref<?x?xf64>
        %product = arith.mulf %last, %x : f64
        %next = arith.addf %product, %y : f64
        df.write %next, %Y[%j, %i] : memref<?x?xf64>
        scf.yield %next : f64
      }
    }
    return
  }
}

// -----

// CHECK-LABEL: @written_by_an_earlier_step
// CHECK-SAME: %[[X:[^:]*]]: {{.*}}, %[[Y:[^:]*]]: memref
// CHECK-COUNT-8: df.read %[[X]]
// CHECK-NEXT: df.read %[[Y]]
// CHECK-NEXT: arith.addf
// CHECK-NEXT: df.write
// CHECK-NEXT: df.read %[[Y]]
module attributes {df.tuning = {kernel = {ahead = 8}}} {
  func.func @written_by_an_earlier_step(%X: memref<?x?xf64>, %Y: memref<?x?xf64>, %m: index, %n: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    df.map (%i) in (%n) {
      scf.for %j = %c0 to %m step %c1 {
        %x = df.read %X[%j, %i] : memref<?x?xf64>
        %y = df.read %Y[%j, %i] : memref<?x?xf64>
        %sum = arith.addf %x, %y : f64
        df.write %sum, %Y[%j + 3, %i] : memref<?x?xf64>
      }
    }
    return
  }
}

// -----

// CHECK-LABEL: @untuned
// CHECK: df.read
// CHECK-NOT: df.read
func.func @untuned(%X: memref<?x?xf64>, %Y: memref<?x?xf64>, %m: index, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  df.map (%i) in (%n) {
    scf.for %j = %c0 to %m step %c1 {
      %x = df.read %X[%j, %i] : memref<?x?xf64>
      df.write %x, %Y[%j, %i] : memref<?x?xf64>
    }
  }
  return
}

// -----

// CHECK-LABEL: @of_integers_or_with_a_huge_step
// CHECK-COUNT-2: df.read
// CHECK-NOT: df.read
module attributes {df.tuning = {kernel = {ahead = 8}}} {
  func.func @of_integers_or_with_a_huge_step(%X: memref<?x?xf64>, %Y: memref<?x?xf64>, %m: index, %n: index, %count: i64) {
    %zero = arith.constant 0 : i64
    %one = arith.constant 1 : i64
    %c0 = arith.constant 0 : index
    %huge = arith.constant 4611686018427387904 : index
    df.map (%i) in (%n) {
      scf.for %t = %zero to %count step %one : i64 {
        %j = arith.index_cast %t : i64 to index
        %x = df.read %X[%j, %i] : memref<?x?xf64>
        df.write %x, %Y[%j, %i] : memref<?x?xf64>
      }
      scf.for %j = %c0 to %m step %huge {
        %x = df.read %X[%j, %i] : memref<?x?xf64>
        df.write %x, %Y[%j, %i] : memref<?x?xf64>
      }
    }
    return
  }
}
