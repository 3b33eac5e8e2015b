// RUN: tileflow-opt %s --df-check-bounds | FileCheck %s --implicit-check-not=df.assert

// CHECK-LABEL: @proved
func.func @proved(%A: memref<?xf32>, %n: index, %x: f32) {
  df.shape %A[%n] : memref<?xf32>
  df.map (%i) in (%n) {
    df.write %x, %A[%n - %i - 1] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @linear_is_checked_on_the_host
// CHECK: df.assert %{{.*}}, "an index is out of range for 'A'"
// CHECK: df.map
// CHECK-NEXT: df.write
func.func @linear_is_checked_on_the_host(%A: memref<?xf32> {df.name = "A"}, %m: index, %n: index,
                                         %x: f32) {
  df.shape %A[%n] : memref<?xf32>
  df.map (%i) in (%m) {
    df.write %x, %A[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @indirect_is_guarded
// CHECK: df.read
// CHECK: df.assert %[[OK:.*]], "an index is out of range for 'A'"
// CHECK: scf.if %[[OK]]
// CHECK-NEXT: df.write
func.func @indirect_is_guarded(%A: memref<?xf32> {df.name = "A"}, %K: memref<?xindex>, %n: index,
                               %x: f32) {
  df.shape %K[%n] : memref<?xindex>
  df.map (%i) in (%n) {
    %k = df.read %K[%i] : memref<?xindex>
    df.write %x, %A[%k] : memref<?xf32>
  }
  return
}
