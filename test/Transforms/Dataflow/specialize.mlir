// RUN: tileflow-opt %s --df-specialize=widths=16,32 | FileCheck %s

!matrix = memref<?x?xf32, strided<[?, ?]>>

// A guarded copy sees a unit stride in its view's type. The last copy takes the
// array as it is.
// CHECK-LABEL: @fill
// CHECK: memref.extract_strided_metadata %arg0
// CHECK: scf.if
// CHECK-NEXT: df.map {{.*}} widths [16, 32]
// CHECK-NEXT: df.write {{.*}} : memref<?x?xf32, strided<[?, 1]>>
// CHECK: df.write %{{.*}}, %arg0[%i, %j] : memref<?x?xf32, strided<[?, ?]>>
func.func @fill(%A: !matrix, %n: index, %x: f32) {
  df.map (%i, %j) in (%n, %n) {
    df.write %x, %A[%i, %j] : !matrix
  }
  return
}

// CHECK-LABEL: @already_scheduled
// CHECK-NEXT: df.map {{.*}} widths [2, 64]
// CHECK-NOT: df.map
func.func @already_scheduled(%A: !matrix, %n: index, %x: f32) {
  df.map (%i, %j) in (%n, %n) widths [2, 64] {
    df.write %x, %A[%i, %j] : !matrix
  }
  return
}

// The second nest would like 16 rows, but the first has used up the tile.
// CHECK-LABEL: @deep_then_shallow
// CHECK: df.map (%i) {{.*}} widths [1]
// CHECK-NEXT: df.map {{.*}} widths [16, 32]
// CHECK: df.map {{.*}} widths [32]
func.func @deep_then_shallow(%A: memref<?x?x?xf32>, %B: memref<?x?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    df.map (%j, %k) in (%n, %n) {
      df.write %x, %A[%i, %j, %k] : memref<?x?x?xf32>
    }
    df.map (%j) in (%n) {
      df.write %x, %B[%i, %j] : memref<?x?xf32>
    }
  }
  return
}
