// RUN: tileflow-opt %s --df-split-reductions | FileCheck %s

// Halves accumulate in 32 bits, and a second kernel combines the parts.
// CHECK-LABEL: @row_sums
// CHECK: %[[PARTIAL:.*]] = df.transient "partial"{{.*}} : memref<?x?xf32>
// CHECK: df.map (%i, %j) {{.*}} widths [1, 4]
// CHECK: %[[PART:.*]] = df.map (%k) {{.*}} widths [32] reduce(addf %{{.*}} : f32)
// CHECK: scf.if %[[SPLIT:.*]] {
// CHECK-NEXT: df.write %[[PART]], %[[PARTIAL]][%i, %j]
// CHECK: scf.if %[[SPLIT]] {
// CHECK: df.read %[[PARTIAL]][
// CHECK: arith.truncf
func.func @row_sums(%A: memref<?x?xf16>, %S: memref<?xf16>, %n: index, %x: f16) {
  df.map (%i) in (%n) widths [4] {
    %sum = df.map (%j) in (%n) widths [32] reduce(addf %x : f16) {
      %a = df.read %A[%i, %j] : memref<?x?xf16>
      df.yield %a : f16
    }
    df.write %sum, %S[%i] : memref<?xf16>
  }
  return
}

// Each part would repeat the write.
// CHECK-LABEL: @write_before_the_reduction
// CHECK-NOT: df.transient
func.func @write_before_the_reduction(%A: memref<?x?xf32>, %S: memref<?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) widths [4] {
    df.write %x, %A[%i, 0] : memref<?x?xf32>
    %sum = df.map (%j) in (%n) widths [32] reduce(addf %x : f32) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      df.yield %a : f32
    }
    df.write %sum, %S[%i] : memref<?xf32>
  }
  return
}
