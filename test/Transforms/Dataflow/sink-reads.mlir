// RUN: tileflow-opt %s --df-sink-reads | FileCheck %s

// CHECK-LABEL: @unchanged
// CHECK-NEXT: df.map
// CHECK-NEXT: df.read %arg0[0]
// CHECK-NEXT: math.sqrt
func.func @unchanged(%A: memref<?xf32>, %B: memref<?xf32>, %n: index) {
  %a = df.read %A[0] : memref<?xf32>
  %root = math.sqrt %a : f32
  df.map (%i) in (%n) {
    df.write %root, %B[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @overwritten
// CHECK: df.map {
// CHECK-NEXT: df.read %arg0[0]
// CHECK-NEXT: df.write %{{.*}}, %value[]
// CHECK: df.map (%i)
// CHECK-NEXT: df.read %value[]
func.func @overwritten(%A: memref<?xf32>, %n: index) {
  %a = df.read %A[0] : memref<?xf32>
  df.map (%i) in (%n) {
    df.write %a, %A[%i] : memref<?xf32>
  }
  return
}
