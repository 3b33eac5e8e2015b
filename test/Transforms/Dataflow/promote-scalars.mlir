// RUN: tileflow-opt %s --df-promote-scalars | FileCheck %s

// CHECK-LABEL: @updates_become_a_reduction
// CHECK-NOT: df.transient
// CHECK: %[[SUM:.*]] = df.map (%j) in (%{{.*}}) reduce(addf %arg3 : f32)
// CHECK: df.write %[[SUM]], %arg1[%i]
func.func @updates_become_a_reduction(%A: memref<?x?xf32>, %S: memref<?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    %s = df.transient "s"() : memref<f32>
    df.write %x, %s[] : memref<f32>
    df.map (%j) in (%n) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      df.update addf %a, %s[] : memref<f32>
    }
    %sum = df.read %s[] : memref<f32>
    df.write %sum, %S[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @array_contents_stay_off_the_host
// CHECK: df.transient "s"
// CHECK: df.map
// CHECK-NEXT: df.read %s[]
func.func @array_contents_stay_off_the_host(%A: memref<?xf32>, %n: index) {
  %s = df.transient "s"() : memref<f32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %t = %c0 to %n step %c1 {
    df.map (%i) in (%n) {
      %x = df.read %s[] : memref<f32>
      df.write %x, %A[%i] : memref<?xf32>
    }
    %next = df.read %A[%t] : memref<?xf32>
    df.write %next, %s[] : memref<f32>
  }
  return
}
