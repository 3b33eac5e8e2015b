// RUN: tileflow-opt %s --df-orient | FileCheck %s

!matrix = memref<?x?xf32, strided<[?, ?]>>

// The argument, the transient and the map all turn round.
// CHECK-LABEL: @column_major
// CHECK: %[[VIEW:.*]] = memref.transpose %arg0 (d0, d1) -> (d1, d0)
// CHECK: %[[T:.*]] = df.transient "T"(%arg2, %arg1)
// CHECK: df.map (%i, %j) in (%arg2, %arg1)
// CHECK-NEXT: df.read %[[VIEW]][%i, %j]
// CHECK-NEXT: df.write %{{.*}}, %[[T]][%i, %j]
func.func @column_major(%A: !matrix {df.unit_dim = 0}, %m: index, %n: index) {
  %T = df.transient "T"(%m, %n) : memref<?x?xf32>
  df.map (%i, %j) in (%m, %n) {
    %a = df.read %A[%i, %j] : !matrix
    df.write %a, %T[%i, %j] : memref<?x?xf32>
  }
  return
}

// CHECK-LABEL: @row_major
// CHECK-NEXT: df.map (%i, %j) in (%arg1, %arg2)
func.func @row_major(%A: !matrix, %m: index, %n: index, %x: f32) {
  df.map (%i, %j) in (%m, %n) {
    df.write %x, %A[%i, %j] : !matrix
  }
  return
}
