// RUN: tileflow-opt %s --df-schedule-rows | FileCheck %s
// RUN: tileflow-opt %s --df-schedule-rows=clusters=false \
// RUN:   | FileCheck %s --check-prefix=OLDER --implicit-check-not=tile.cluster --implicit-check-not=tile.prefetch

// A constant length needs one size of block. The matrix is read in one inner
// map of the body, and then only from the stash.
// CHECK-LABEL: func.func @constant_length
// CHECK: %[[VIEW:.*]] = memref.assume_alignment
// CHECK: %[[STASH:.*]] = df.transient "arg0"(%{{.*}}) : memref<?x4xf32>
// CHECK: %[[X:.*]] = df.read %[[VIEW]]
// CHECK-NEXT: df.write %[[X]], %[[STASH]][{{.*}}] {tile.async}
// CHECK-NOT: df.read %[[VIEW]]
// CHECK: tile.await
// CHECK-COUNT-2: df.read %[[STASH]]
// CHECK-NOT: df.read %[[VIEW]]
// CHECK: df.variant = "medium"
// CHECK-NOT: df.variant
func.func @constant_length(%X: memref<?x1000xf32>, %Y: memref<?x1000xf32>, %m: index) {
  %n = arith.constant 1000 : index
  %zero = arith.constant 0.0 : f32
  df.map (%i) in (%m) {
    %sum = df.map (%j) in (%n) reduce(addf %zero : f32) {
      %x = df.read %X[%i, %j] : memref<?x1000xf32>
      df.yield %x : f32
    }
    df.map (%j) in (%n) {
      %x = df.read %X[%i, %j] : memref<?x1000xf32>
      %y = arith.divf %x, %sum : f32
      df.write %y, %Y[%i, %j] : memref<?x1000xf32>
    }
  }
  return
}

// The columns need each row's sum. The original kernels stay for other strides.
// CHECK-LABEL: func.func @two_products
// CHECK: df.variant = "short"
// CHECK: df.variant = "medium"
// CHECK: df.variant = "long"
// CHECK: scf.for
// CHECK: tile.prefetch
// CHECK: tile.cluster_reduce [addf]
// CHECK: df.block = {cluster, occupancy = 2 : i64, warps = 16 : i64}{{.*}} df.variant = "cluster"
// CHECK: df.variant = "streamed"
// CHECK: df.kernel = "two_products_0", df.unaligned
// CHECK: df.variant = "many_parts"
// CHECK: df.variant = "few_parts"
// CHECK: df.read %arg0
// OLDER-LABEL: func.func @two_products
// OLDER: fit the shared memory of a block
func.func @two_products(%A: memref<?x?xf32>, %T: memref<?xf32>, %Y: memref<?xf32>, %m: index, %n: index) {
  %zero = arith.constant 0.0 : f32
  df.map (%i) in (%m) {
    %sum = df.map (%j) in (%n) reduce(addf %zero : f32) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      df.yield %a : f32
    }
    df.write %sum, %T[%i] : memref<?xf32>
  }
  df.map (%j) in (%n) {
    %sum = df.map (%i) in (%m) reduce(addf %zero : f32) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      %t = df.read %T[%i] : memref<?xf32>
      %term = arith.mulf %a, %t : f32
      df.yield %term : f32
    }
    df.write %sum, %Y[%j] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: func.func @columns_need_another_row
// CHECK-NOT: df.variant
func.func @columns_need_another_row(%A: memref<?x?xf32>, %T: memref<?xf32>, %Y: memref<?xf32>, %m: index, %n: index) {
  %zero = arith.constant 0.0 : f32
  df.map (%i) in (%m) {
    %sum = df.map (%j) in (%n) reduce(addf %zero : f32) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      df.yield %a : f32
    }
    df.write %sum, %T[%i] : memref<?xf32>
  }
  df.map (%j) in (%n) {
    %sum = df.map (%i) in (%m) reduce(addf %zero : f32) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      %t = df.read %T[%i + 1] : memref<?xf32>
      %term = arith.mulf %a, %t : f32
      df.yield %term : f32
    }
    df.write %sum, %Y[%j] : memref<?xf32>
  }
  return
}
