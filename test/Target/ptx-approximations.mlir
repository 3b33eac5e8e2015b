// RUN: tileflow-opt %s --tileflow-pipeline='stage=ptx' | sed 's/\\0A/\n/g' | FileCheck %s

// CHECK:      mul.f32 {{.*}}, 0f3FB8AA3B;
// CHECK-NEXT: ex2.approx.ftz.f32
// CHECK-NEXT: lg2.approx.ftz.f32
// CHECK-NEXT: mul.f32 {{.*}}, 0f3F317218;
// CHECK-NEXT: rsqrt.approx.ftz.f32
// CHECK-NEXT: sqrt.approx.ftz.f32
// CHECK-NEXT: rcp.approx.ftz.f32
// CHECK-NEXT: mul.f32
// CHECK-NEXT: max.NaN.f32

func.func @approximations(%A: memref<?xf32>, %n: index) {
  df.map (%i) in (%n) widths [32] {
    %a = df.read %A[%i] : memref<?xf32>
    %0 = math.exp %a fastmath<afn> : f32
    %1 = math.log %0 fastmath<afn> : f32
    %2 = math.rsqrt %1 fastmath<afn> : f32
    %3 = math.sqrt %2 fastmath<afn> : f32
    %4 = arith.divf %a, %3 fastmath<arcp> : f32
    %5 = arith.maximumf %4, %a : f32
    df.write %5, %A[%i] : memref<?xf32>
  }
  return
}
