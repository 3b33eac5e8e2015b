// RUN: tileflow-opt %s --df-plan-workspace | FileCheck %s

// A use through a view keeps the transient alive.
// CHECK-LABEL: @lifetimes
// CHECK-NEXT: %T = df.transient
// CHECK-NEXT: %[[VIEW:.*]] = memref.cast %T
// CHECK-NEXT: df.write %{{.*}}, %[[VIEW]]
// CHECK-NEXT: memref.dealloc %T
// CHECK-NEXT: %U = df.transient
// CHECK-NEXT: df.write
// CHECK-NEXT: memref.dealloc %U
func.func @lifetimes(%x: f32) {
  %T = df.transient "T"() : memref<4xf32>
  %U = df.transient "U"() : memref<4xf32>
  %view = memref.cast %T : memref<4xf32> to memref<?xf32>
  df.write %x, %view[0] : memref<?xf32>
  df.write %x, %U[0] : memref<4xf32>
  return
}
