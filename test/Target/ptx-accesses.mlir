// RUN: tileflow-opt %s --tileflow-pipeline='stage=ptx' | sed 's/\\0A/\n/g' | FileCheck %s

// CHECK-LABEL: .entry full(
// CHECK: ld.global{{[^ ]*}}.v4.b32
// CHECK: st.global{{[^ ]*}}.v4.b32
// CHECK: ret;
tile.kernel @full(%A: memref<?xf32> {tile.alignment = 16}, %B: memref<?xf32> {tile.alignment = 16})
    attributes {warps = 1} {
  %c0 = arith.constant 0 : index
  %a = tile.load %A[%c0] : memref<?xf32>, tensor<128xf32>
  tile.store %a, %B[%c0] : memref<?xf32>, tensor<128xf32>
  tile.return
}

// A mask is a predicate, never a branch, and leaves whole vectors whole.
// CHECK-LABEL: .entry edge(
// CHECK-NOT: bra
// CHECK: @%p{{[0-9]+}} ld.global{{[^ ]*}}.v4.b32
// CHECK-NOT: bra
// CHECK: @%p{{[0-9]+}} st.global{{[^ ]*}}.v4.b32
// CHECK: ret;
tile.kernel @edge(%A: memref<?xf32> {tile.alignment = 16}, %B: memref<?xf32> {tile.alignment = 16},
                  %n: index {tile.multiple_of = 4}) attributes {warps = 1} {
  %c0 = arith.constant 0 : index
  %m = tile.mask %n along 0 : tensor<128xi1>
  %a = tile.load %A[%c0] mask %m : memref<?xf32>, tensor<128xf32>
  tile.store %a, %B[%c0] mask %m : memref<?xf32>, tensor<128xf32>
  tile.return
}

// With no promise of alignment, a thread's stores differ in their immediates.
// CHECK-LABEL: .entry unaligned(
// CHECK: st.global{{.*}}.b32 {{.*}}[[ADDRESS:%rd[0-9]+]]],
// CHECK: st.global{{.*}}.b32 {{.*}}[[ADDRESS]]+128],
// CHECK: ret;
tile.kernel @unaligned(%A: memref<?xf32>, %B: memref<?xf32>) attributes {warps = 1} {
  %c0 = arith.constant 0 : index
  %a = tile.load %A[%c0] : memref<?xf32>, tensor<64xf32>
  tile.store %a, %B[%c0] : memref<?xf32>, tensor<64xf32>
  tile.return
}

func.func @program(%A: memref<?xf32>, %B: memref<?xf32>, %n: index) {
  tile.launch @full[%n](%A, %B) : memref<?xf32>, memref<?xf32>
  tile.launch @edge[%n](%A, %B, %n) : memref<?xf32>, memref<?xf32>, index
  tile.launch @unaligned[%n](%A, %B) : memref<?xf32>, memref<?xf32>
  return
}
