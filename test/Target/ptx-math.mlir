// RUN: tileflow-opt %s --tileflow-pipeline='stage=ptx' | sed 's/\\0A/\n/g' \
// RUN:   | FileCheck %s --implicit-check-not=.extern --implicit-check-not=sqrt.approx

// The root and the quotient are correctly rounded, and libdevice's exp is inlined.
// CHECK: sqrt.rn.f32
// CHECK: div.rn.f32
// CHECK: ex2.approx

// RUN: not tileflow-opt %s --tileflow-pipeline='libdevice=%t.missing' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LIBDEVICE
// LIBDEVICE: error: cannot read libdevice at '{{.*}}.missing'; {{.*}} TILEFLOW_LIBDEVICE

// RUN: not tileflow-opt %s --tileflow-pipeline='ptxas=%t.missing' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PTXAS
// PTXAS: error: cannot run ptxas at '{{.*}}.missing'; {{.*}} TILEFLOW_PTXAS

func.func @math(%A: memref<?xf32>, %n: index, %x: f32) {
  df.map (%i) in (%n) widths [32] {
    %a = df.read %A[%i] : memref<?xf32>
    %root = math.sqrt %a : f32
    %quotient = arith.divf %root, %x : f32
    %power = math.exp %quotient : f32
    df.write %power, %A[%i] : memref<?xf32>
  }
  return
}
