// RUN: tileflow-opt %s --df-lower-updates --df-promote-scalars \
// RUN:   | FileCheck %s --implicit-check-not=df.update

// CHECK-LABEL: @own_element
// CHECK: %[[OLD:.*]] = df.read %arg0[%i]
// CHECK: %[[NEW:.*]] = arith.addf %[[OLD]], %arg2
// CHECK: df.write %[[NEW]], %arg0[%i]
func.func @own_element(%S: memref<?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    df.update addf %x, %S[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @omitted_index_is_reduced
// CHECK: df.map (%i) in (%arg3)
// CHECK: df.map (%j) in (%arg2) reduce(addf
// CHECK: df.read %arg0[%j, %i]
// CHECK: df.write %{{.*}}, %arg1[%i]
func.func @omitted_index_is_reduced(%A: memref<?x?xf32>, %S: memref<?xf32>, %m: index, %n: index) {
  df.map (%i, %j) in (%m, %n) {
    %a = df.read %A[%i, %j] : memref<?x?xf32>
    df.update addf %a, %S[%j] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @histogram_stays_atomic
// CHECK: df.update addf
func.func @histogram_stays_atomic(%K: memref<?xindex>, %H: memref<?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    %k = df.read %K[%i] : memref<?xindex>
    df.update addf %x, %H[%k] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @diagonals_stay_atomic
// CHECK: df.update addi
func.func @diagonals_stay_atomic(%S: memref<?xi32>, %n: index, %x: i32) {
  df.map (%i, %j) in (%n, %n) {
    df.update addi %x, %S[%i + %j] : memref<?xi32>
  }
  return
}

// CHECK-LABEL: @windows_stay_atomic
// CHECK-NOT: df.transient
// CHECK: df.update addf
func.func @windows_stay_atomic(%Y: memref<?xf32>, %n: index, %x: f32) {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  df.map (%i) in (%n) {
    %end = arith.addi %i, %c3 : index
    scf.for %j = %i to %end step %c1 {
      df.update addf %x, %Y[%j] : memref<?xf32>
    }
  }
  return
}
