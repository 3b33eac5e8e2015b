// RUN: tileflow-opt %s --df-forward-values | FileCheck %s

// CHECK-LABEL: @past_another_element
// CHECK-NEXT: df.write %arg3, %arg0[%arg1 + 1]
// CHECK-NEXT: df.write %arg3, %arg0[%arg1]
// CHECK-NEXT: return %arg2
func.func @past_another_element(%A: memref<?xf32>, %i: index, %x: f32, %y: f32) -> f32 {
  df.write %x, %A[%i] : memref<?xf32>
  df.write %y, %A[%i + 1] : memref<?xf32>
  %a = df.read %A[%i] : memref<?xf32>
  df.write %y, %A[%i] : memref<?xf32>
  return %a : f32
}

// CHECK-LABEL: @not_past_a_possible_overlap
// CHECK-COUNT-2: df.write
// CHECK-NEXT: df.read
func.func @not_past_a_possible_overlap(%A: memref<?xf32>, %i: index, %x: f32, %y: f32) -> f32 {
  df.write %x, %A[%i] : memref<?xf32>
  df.write %y, %A[0] : memref<?xf32>
  %a = df.read %A[%i] : memref<?xf32>
  return %a : f32
}
