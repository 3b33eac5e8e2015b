// RUN: tileflow-opt %s --tileflow-pipeline='target=cuda stage=ptx' | FileCheck %s

// A promise counts for the largest power of two that divides it.
// CHECK: ld.global{{.*}}.v4
tile.kernel @copy(%A: memref<?xf32> {tile.alignment = -9223372036854775808},
                  %B: memref<?xf32> {tile.alignment = 16 : i128}) attributes {warps = 1} {
  %c0 = arith.constant 0 : index
  %a = tile.load %A[%c0] : memref<?xf32>, tensor<128xf32>
  tile.store %a, %B[%c0] : memref<?xf32>, tensor<128xf32>
  tile.return
}

func.func @program(%A: memref<?xf32>, %B: memref<?xf32>, %n: index) {
  tile.launch @copy[%n](%A, %B) : memref<?xf32>, memref<?xf32>
  return
}
