// RUN: tileflow-opt %s --df-alternate-arrays --canonicalize | FileCheck %s

// The first element takes the value of the second, which is computed for it.
// CHECK-LABEL: @shift(
// CHECK-SAME: %[[U:[^:]*]]:
// CHECK: scf.if
// CHECK-NEXT: %[[OTHER:.*]] = df.transient
// CHECK: scf.for
// CHECK-NEXT: df.map (%[[I:.*]]) in
// CHECK: %[[FROM:.*]] = arith.select %{{.*}}, %c1, %[[I]]
// CHECK: df.read %[[U]][%[[FROM]] - 1]
// CHECK: df.write %{{.*}}, %[[OTHER]][%[[I]]]
// CHECK: df.map
// CHECK: df.read %[[OTHER]][%{{.*}} - 1]
// CHECK: df.write %{{.*}}, %[[U]][
// CHECK: scf.for
// CHECK-NEXT: df.transient "old"
func.func @shift(%u: memref<?xf32>, %n: index, %steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %inner = arith.subi %n, %c1 : index
  df.shape %u[%n] : memref<?xf32>
  scf.for %t = %c0 to %steps step %c1 {
    %old = df.transient "old"(%n) : memref<?xf32>
    df.map (%i) in (%n) {
      %a = df.read %u[%i] : memref<?xf32>
      df.write %a, %old[%i] : memref<?xf32>
    }
    df.map (%i) in (%inner) {
      %a = df.read %old[%i] : memref<?xf32>
      df.write %a, %u[%i + 1] : memref<?xf32>
    }
    df.map {
      %a = df.read %u[1] : memref<?xf32>
      df.write %a, %u[0] : memref<?xf32>
    }
  }
  return
}

// Taking turns would rewrite the last element, which the exchange receives.
// CHECK-LABEL: @during_an_exchange(
// CHECK: df.exchange_start
// CHECK-NEXT: scf.for
// CHECK-NEXT: df.transient "new"
func.func @during_an_exchange(%u: memref<?xf64>, %n: index, %steps: index, %h: i64 {df.handler}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  df.shape %u[%n] : memref<?xf64>
  %m = arith.subi %n, %c3 : index
  %x = df.exchange_start %h(%u) : memref<?xf64>
  scf.for %t = %c0 to %steps step %c1 {
    %new = df.transient "new"(%m) : memref<?xf64>
    df.map (%i) in (%m) {
      %a = df.read %u[%i] : memref<?xf64>
      %b = df.read %u[%i + 2] : memref<?xf64>
      %s = arith.addf %a, %b : f64
      df.write %s, %new[%i] : memref<?xf64>
    }
    df.map (%i) in (%m) {
      %s = df.read %new[%i] : memref<?xf64>
      df.write %s, %u[%i + 1] : memref<?xf64>
    }
  }
  df.exchange_wait %x(%u) : memref<?xf64>
  return
}
