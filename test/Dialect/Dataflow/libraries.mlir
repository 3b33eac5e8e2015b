// RUN: tileflow-opt %s --split-input-file --verify-diagnostics | tileflow-opt --split-input-file | FileCheck %s

!m = memref<?x?xcomplex<f32>>
// CHECK-LABEL: @calls
func.func @calls(%A: !m, %C: !m, %x: f32, %n: index) {
  // CHECK: df.gemm %arg0, %arg0 into %arg1 batch 0 alpha(%arg2, %arg2) beta(%arg2, %arg2)
  %done = df.gemm %A, %A into %C batch 0 alpha(%x, %x) beta(%x, %x)
      : (f32, f32), (f32, f32), !m, !m, !m
  %T = df.transient "T"(%n, %n) : !m
  %U = df.transient "U"(%n, %n) : !m
  %S = df.transient "S"() : memref<i32>
  // CHECK: df.cholesky %T status %S
  df.cholesky %T status %S : !m, memref<i32>
  // CHECK: df.solve %T, %U status %S
  df.solve %T, %U status %S : !m, !m, memref<i32>
  return
}

// -----

!m = memref<?x?xf32>
func.func @ranks(%A: !m, %C: !m, %x: f32) {
  // expected-error @+1 {{has ranks that leave no rows, columns and depth after 1 of batch}}
  %done = df.gemm %A, %A into %C batch 1 alpha(%x) beta(%x) : (f32), (f32), !m, !m, !m
  return
}

// -----

!m = memref<?x?xf32>
func.func @types(%A: memref<?x?xf64>, %C: !m, %x: f32) {
  // expected-error @+1 {{cannot multiply 'f64' by 'f32' into 'f32'}}
  %done = df.gemm %A, %C into %C batch 0 alpha(%x) beta(%x) : (f32), (f32), memref<?x?xf64>, !m, !m
  return
}

// -----

!m = memref<?x?xf32>
func.func @scales(%A: !m, %C: !m, %x: f64) {
  // expected-error @+1 {{expects each scale to be ('f32')}}
  %done = df.gemm %A, %A into %C batch 0 alpha(%x) beta(%x) : (f64), (f64), !m, !m, !m
  return
}

// -----

func.func @argument(%A: memref<4x4xf32> {df.name = "A"}) {
  %S = df.transient "S"() : memref<i32>
  // expected-error @+1 {{works on whole transients, which 'A' is not}}
  df.cholesky %A status %S : memref<4x4xf32>, memref<i32>
  return
}

// -----

func.func @integers() {
  %T = df.transient "T"() : memref<4x4xi32>
  %S = df.transient "S"() : memref<i32>
  // expected-error @+1 {{computes in f32, f64 or complex numbers, not 'i32'}}
  df.cholesky %T status %S : memref<4x4xi32>, memref<i32>
  return
}

// -----

func.func @inside_a_map() {
  %T = df.transient "T"() : memref<4x4xf32>
  %S = df.transient "S"() : memref<i32>
  df.map {
    // expected-error @+1 {{cannot call a library inside a map}}
    df.cholesky %T status %S : memref<4x4xf32>, memref<i32>
  }
  return
}

// -----

func.func @same_array() {
  %T = df.transient "T"() : memref<4x4xf32>
  %S = df.transient "S"() : memref<i32>
  // expected-error @+1 {{needs two distinct arrays of one element type}}
  df.solve %T, %T status %S : memref<4x4xf32>, memref<4x4xf32>, memref<i32>
  return
}

// -----

!m = memref<?x?xf32>
func.func @huge_batch(%A: !m, %C: !m, %x: f32) {
  // expected-error @+1 {{after 9223372036854775807 of batch}}
  %done = df.gemm %A, %A into %C batch 9223372036854775807 alpha(%x) beta(%x) : (f32), (f32), !m, !m, !m
  return
}
