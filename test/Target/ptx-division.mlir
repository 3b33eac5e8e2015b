// RUN: tileflow-opt %s --tileflow-pipeline='stage=ptx' | sed 's/\\0A/\n/g' | FileCheck %s

// Eight quotients take one reciprocal, and one branch to the true divisions.
// CHECK:         rcp.rn.f32
// CHECK-NOT:     div.rn
// CHECK-COUNT-16: fma.rn.f32
// CHECK-NOT:     div.rn
// CHECK:         bra
// CHECK-COUNT-8: div.rn.f32

func.func @division(%A: memref<?xf32>, %n: index, %divisor: f32) {
  df.map (%i) in (%n) widths [1024] {
    %a = df.read %A[%i] : memref<?xf32>
    %quotient = arith.divf %a, %divisor : f32
    df.write %quotient, %A[%i] : memref<?xf32>
  }
  return
}
