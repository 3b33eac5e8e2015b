// RUN: tileflow-opt %s | tileflow-opt | FileCheck %s
// RUN: tileflow-opt %s --mlir-print-op-generic | tileflow-opt | FileCheck %s

// CHECK-LABEL: @maps(
// CHECK-SAME: %[[A:[a-z0-9]+]]: memref<?x?xf32> {df.name = "A", df.unit_dim = 0 : i64}
// CHECK-SAME: %[[N:[a-z0-9]+]]: index {df.symbol}
func.func @maps(%A: memref<?x?xf32> {df.name = "A", df.unit_dim = 0},
                %n: index {df.symbol}, %x: f32, %ok: i1) {
  // CHECK: df.shape %[[A]][%[[N]], %[[N]]] : memref<?x?xf32>
  df.shape %A[%n, %n] : memref<?x?xf32>
  // CHECK: df.assert %{{.*}}, "not ok"
  df.assert %ok, "not ok"
  // CHECK: df.map (%i) in (%[[N]]) widths [4] {
  df.map (%row) in (%n) widths [4] {
    // CHECK: df.map (%j) in (%i) reduce(addf %{{.*}} : f32, maximumf %{{.*}} : f32) {
    %r:2 = df.map (%column) in (%row) reduce(addf %x : f32, maximumf %x : f32) {
      // CHECK: %[[V:.*]] = df.read %[[A]][%i + 1, %j * 2] : memref<?x?xf32>
      %a = df.read %A[%row + 1, %column * 2] : memref<?x?xf32>
      // CHECK: df.yield %[[V]], %[[V]] : f32, f32
      df.yield %a, %a : f32, f32
    }
    // CHECK: df.update mulf %{{.*}}#1, %[[A]][0, %i] : memref<?x?xf32>
    df.update mulf %r#1, %A[0, %row] : memref<?x?xf32>
  }
  // CHECK: df.map {
  df.map {
  }
  return
}

// CHECK-LABEL: @scopes
func.func @scopes(%n: index, %x: f32) {
  // CHECK: df.scope {
  df.scope {
    // CHECK: %T = df.transient "T"(%{{.*}}) : memref<?x3xf32>
    %0 = df.transient "T"(%n) : memref<?x3xf32>
    // CHECK: %[[Y:.*]] = df.tasklet -> f32 {
    %y = df.tasklet -> f32 {
      %square = arith.mulf %x, %x : f32
      df.yield %square : f32
    }
    // CHECK: df.write %[[Y]], %T[0, 2] : memref<?x3xf32>
    df.write %y, %0[0, 2] : memref<?x3xf32>
  }
  return
}
