// RUN: tileflow-opt %s --tileflow-pipeline='stage=ptx' | sed 's/\\0A/\n/g' | FileCheck %s
// RUN: tileflow-opt %s --tileflow-pipeline='chip=sm_80' -o /dev/null
// RUN: tileflow-opt %s --tileflow-pipeline='chip=sm_100' -o /dev/null
// RUN: tileflow-opt %s --tileflow-pipeline='stage=tile' -o %t
// RUN: tileflow-opt %t --tileflow-pipeline -o /dev/null
// RUN: not tileflow-opt %t --tileflow-pipeline='target=cpu' 2>&1 | FileCheck %s --check-prefix=CPU

// Rows of an odd length: the body is copied and stored 16 bytes at a time, and
// the only barrier is that of the reduction.
// CHECK-LABEL: .entry scale_0_cluster(
// CHECK: mbarrier.init
// CHECK: cp.async.cg.shared.global {{.*}}, 16,
// CHECK: cp.async.bulk.prefetch.L2
// CHECK: cp.async.wait_all
// CHECK: ld.shared.v{{4.b32|2.b64}}
// CHECK: bar.sync
// CHECK-NOT: bar.sync
// CHECK: st.async.shared::cluster
// CHECK-NOT: bar.sync
// CHECK: ld.global.v4.b32
// CHECK-NOT: bar.sync
// CHECK: st.global.v4.b32
// CHECK-LABEL: .entry scale_0_streamed(

// CPU: this kernel was scheduled for a GPU

!matrix = memref<?x50257xf32>
func.func @scale(%X: !matrix, %W: memref<50257xf32>, %Y: !matrix, %m: index) {
  %n = arith.constant 50257 : index
  %zero = arith.constant 0.0 : f32
  df.map (%i) in (%m) {
    %sum = df.map (%j) in (%n) reduce(addf %zero : f32) {
      %x = df.read %X[%i, %j] : !matrix
      df.yield %x : f32
    }
    df.map (%j) in (%n) {
      %x = df.read %X[%i, %j] : !matrix
      %w = df.read %W[%j] : memref<50257xf32>
      %scaled = arith.mulf %x, %sum : f32
      %y = arith.mulf %scaled, %w : f32
      df.write %y, %Y[%i, %j] : !matrix
    }
  }
  return
}
