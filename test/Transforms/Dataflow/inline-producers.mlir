// RUN: tileflow-opt %s --df-inline-producers --canonicalize | FileCheck %s
// RUN: tileflow-opt %s --df-inline-producers=recompute=false | FileCheck %s --check-prefix=ONCE

!vector = memref<?xf32>

// CHECK-LABEL: @stencil
// CHECK-NOT: df.transient
// CHECK: df.read %arg0[%i]
// CHECK: df.read %arg0[%i + 1]
// ONCE-LABEL: @stencil
// ONCE: df.read %T[%i + 1]
func.func @stencil(%A: !vector, %B: !vector, %n: index) {
  %c1 = arith.constant 1 : index
  %inner = arith.subi %n, %c1 : index
  %T = df.transient "T"(%n) : !vector
  df.map (%i) in (%n) {
    %a = df.read %A[%i] : !vector
    %t = arith.negf %a : f32
    df.write %t, %T[%i] : !vector
  }
  df.map (%i) in (%inner) {
    %left = df.read %T[%i] : !vector
    %right = df.read %T[%i + 1] : !vector
    %b = arith.addf %left, %right : f32
    df.write %b, %B[%i] : !vector
  }
  return
}

// CHECK-LABEL: @consumer_overwrites_the_input
// CHECK: df.read %T[
func.func @consumer_overwrites_the_input(%A: !vector, %n: index) {
  %T = df.transient "T"(%n) : !vector
  df.map (%i) in (%n) {
    %a = df.read %A[%i] : !vector
    df.write %a, %T[%i] : !vector
  }
  df.map (%i) in (%n) {
    %t = df.read %T[%n - %i - 1] : !vector
    df.write %t, %A[%i] : !vector
  }
  return
}

// CHECK-LABEL: @element_may_not_be_produced
// CHECK: df.read %T[
func.func @element_may_not_be_produced(%A: !vector, %B: !vector, %m: index, %n: index) {
  %T = df.transient "T"(%n) : !vector
  df.map (%i) in (%m) {
    %a = df.read %A[%i] : !vector
    df.write %a, %T[%i] : !vector
  }
  df.map (%i) in (%n) {
    %t = df.read %T[%i] : !vector
    df.write %t, %B[%i] : !vector
  }
  return
}

// CHECK-LABEL: @overwritten_in_the_kernel
// CHECK: reduce
// CHECK-NOT: df.write
// CHECK: df.yield
// CHECK: math.exp
// CHECK: df.write
func.func @overwritten_in_the_kernel(%A: memref<?x?xf32>, %m: index, %n: index) {
  %zero = arith.constant 0.0 : f32
  df.map (%i) in (%m) {
    %sum = df.map (%j) in (%n) reduce(addf %zero : f32) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      %e = math.exp %a : f32
      df.write %e, %A[%i, %j] : memref<?x?xf32>
      df.yield %e : f32
    }
    df.map (%j) in (%n) {
      %e = df.read %A[%i, %j] : memref<?x?xf32>
      %p = arith.divf %e, %sum : f32
      df.write %p, %A[%i, %j] : memref<?x?xf32>
    }
  }
  return
}

// CHECK-LABEL: @overwritten_in_part
// CHECK: math.exp
// CHECK-NEXT: df.write
// CHECK-NOT: math.exp
func.func @overwritten_in_part(%A: memref<?x?xf32>, %m: index, %n: index) {
  %c1 = arith.constant 1 : index
  %fewer = arith.subi %n, %c1 : index
  df.map (%i) in (%m) {
    df.map (%j) in (%n) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      %e = math.exp %a : f32
      df.write %e, %A[%i, %j] : memref<?x?xf32>
    }
    df.map (%j) in (%fewer) {
      %e = df.read %A[%i, %j] : memref<?x?xf32>
      %p = arith.negf %e : f32
      df.write %p, %A[%i, %j] : memref<?x?xf32>
    }
  }
  return
}
