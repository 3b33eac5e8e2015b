// RUN: tileflow-opt %s --df-halve-products | FileCheck %s --implicit-check-not=df.symmetric

!m = memref<?x?xf64, strided<[?, ?]>>

// CHECK-LABEL: @one_array(
// CHECK: scf.if
// CHECK-NEXT: %[[DONE:.*]] = df.gemm {{.*}} into %[[C:[^ ]*]] {{.*}} {df.symmetric}
// CHECK-NEXT: scf.if %[[DONE]]
// CHECK-NEXT: df.map (%i, %j)
// CHECK: %[[X:.*]] = df.read %[[C]][%j, %i]
// CHECK-NEXT: df.write %[[X]], %[[C]][%i, %j]
// CHECK: else
// CHECK-NEXT: df.gemm
func.func @one_array(%A: !m, %C: !m, %alpha: f64, %n: index, %k: index) {
  %zero = arith.constant 0.0 : f64
  %T = memref.reinterpret_cast %A to offset: [0], sizes: [%k, %n], strides: [1, %k]
      : !m to memref<?x?xf64, strided<[1, ?]>>
  %done = df.gemm %A, %T into %C batch 0 alpha(%alpha) beta(%zero)
      : (f64), (f64), !m, memref<?x?xf64, strided<[1, ?]>>, !m
  return
}

// CHECK-LABEL: @two_arrays_or_a_beta(
// CHECK-NOT: scf.if
func.func @two_arrays_or_a_beta(%A: !m, %B: !m, %C: !m, %scale: f64) {
  %zero = arith.constant 0.0 : f64
  %first = df.gemm %A, %B into %C batch 0 alpha(%scale) beta(%zero) : (f64), (f64), !m, !m, !m
  %second = df.gemm %A, %A into %C batch 0 alpha(%scale) beta(%scale) : (f64), (f64), !m, !m, !m
  return
}
