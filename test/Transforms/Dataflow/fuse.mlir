// RUN: tileflow-opt %s --df-fuse \
// RUN:   | FileCheck %s --implicit-check-not=df.transient --implicit-check-not=df.map

// A row's sum and the division by it become one kernel, with the sum in a value.
// CHECK: df.map (%i)
// CHECK: %[[SUM:.*]] = df.map (%j) {{.*}} reduce(addf
// CHECK: df.map (%j)
// CHECK: arith.divf %{{.*}}, %[[SUM]]
func.func @normalize(%A: memref<?x?xf32>, %B: memref<?x?xf32>, %m: index, %n: index) {
  %zero = arith.constant 0.0 : f32
  %S = df.transient "S"(%m) : memref<?xf32>
  df.map (%i) in (%m) {
    %sum = df.map (%j) in (%n) reduce(addf %zero : f32) {
      %a = df.read %A[%i, %j] : memref<?x?xf32>
      df.yield %a : f32
    }
    df.write %sum, %S[%i] : memref<?xf32>
  }
  df.map (%i, %j) in (%m, %n) {
    %a = df.read %A[%i, %j] : memref<?x?xf32>
    %sum = df.read %S[%i] : memref<?xf32>
    %b = arith.divf %a, %sum : f32
    df.write %b, %B[%i, %j] : memref<?x?xf32>
  }
  return
}
