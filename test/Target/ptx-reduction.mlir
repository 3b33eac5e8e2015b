// RUN: tileflow-opt %s --tileflow-pipeline='stage=ptx' | sed 's/\\0A/\n/g' \
// RUN:   | FileCheck %s --implicit-check-not=atom.

// CHECK-LABEL: .entry sum(
// CHECK-COUNT-5: shfl.sync.bfly.b32
// CHECK: st.shared
// CHECK: bar.sync
// CHECK: ld.shared
tile.kernel @sum(%A: memref<?xf32>, %S: memref<f32>) attributes {warps = 4} {
  %c0 = arith.constant 0 : index
  %a = tile.load %A[%c0] : memref<?xf32>, tensor<128xf32>
  %s = tile.reduce addf %a [0] : tensor<128xf32> to f32
  tile.store %s, %S[] : memref<f32>, f32
  tile.return
}

func.func @program(%A: memref<?xf32>, %S: memref<f32>, %n: index) {
  tile.launch @sum[%n](%A, %S) : memref<?xf32>, memref<f32>
  return
}
