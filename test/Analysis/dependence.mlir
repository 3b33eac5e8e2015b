// A read is redirected to a copy exactly when it may meet another point's write.
// RUN: tileflow-opt %s --df-resolve-hazards | FileCheck %s --implicit-check-not=df.transient

// CHECK-LABEL: @even_and_odd
func.func @even_and_odd(%A: memref<?xf32>, %n: index) {
  df.map (%i) in (%n) {
    %a = df.read %A[%i * 2 + 3] : memref<?xf32>
    df.write %a, %A[%i * 2] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @halves
func.func @halves(%A: memref<?xf32>, %n: index) {
  df.map (%i) in (%n) {
    %a = df.read %A[%i + %n] : memref<?xf32>
    df.write %a, %A[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @halves_that_share_an_element
// CHECK: df.transient
func.func @halves_that_share_an_element(%A: memref<?xf32>, %n: index) {
  df.map (%i) in (%n) {
    %a = df.read %A[%i + %n - 1] : memref<?xf32>
    df.write %a, %A[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @condition_separates_triangles
func.func @condition_separates_triangles(%A: memref<?x?xf32>, %n: index) {
  df.map (%i, %j) in (%n, %n) {
    %below = arith.cmpi slt, %j, %i : index
    scf.if %below {
      %a = df.read %A[%j, %i] : memref<?x?xf32>
      df.write %a, %A[%i, %j] : memref<?x?xf32>
    }
  }
  return
}

// CHECK-LABEL: @index_from_data
// CHECK: df.transient
func.func @index_from_data(%A: memref<?xf32>, %K: memref<?xindex>, %n: index) {
  df.map (%i) in (%n) {
    %k = df.read %K[%i] : memref<?xindex>
    %a = df.read %A[%k] : memref<?xf32>
    df.write %a, %A[%i] : memref<?xf32>
  }
  return
}
