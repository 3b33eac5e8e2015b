// RUN: tileflow-opt %s --df-resolve-hazards | FileCheck %s

// CHECK-LABEL: @shift_reads_a_copy
// CHECK: %[[COPY:.*]] = df.transient
// CHECK: df.write %{{.*}}, %[[COPY]][%[[START:.*]] + %i]
// CHECK: df.read %[[COPY]][%i + 1]
func.func @shift_reads_a_copy(%A: memref<?xf32>, %n: index) {
  df.map (%i) in (%n) {
    %a = df.read %A[%i + 1] : memref<?xf32>
    df.write %a, %A[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @last_point_of_a_scatter_wins
// CHECK: %[[LAST:.*]] = df.transient {{.*}} : memref<?xi64>
// CHECK: df.update maxs %{{.*}}, %[[LAST]][
// CHECK: df.read %[[LAST]][
// CHECK: %[[WINS:.*]] = arith.cmpi eq
// CHECK-NEXT: scf.if %[[WINS]]
// CHECK-NEXT: df.write %{{.*}}, %arg0[
func.func @last_point_of_a_scatter_wins(%A: memref<?xindex>, %K: memref<?xindex>, %n: index) {
  df.map (%i) in (%n) {
    %k = df.read %K[%i] : memref<?xindex>
    df.write %i, %A[%k] : memref<?xindex>
  }
  return
}

// CHECK-LABEL: @scatter_of_one_value_needs_no_order
// CHECK-NOT: df.transient
func.func @scatter_of_one_value_needs_no_order(%A: memref<?xindex>, %K: memref<?xindex>, %n: index) {
  df.map (%i) in (%n) {
    %k = df.read %K[%i] : memref<?xindex>
    df.write %n, %A[%k] : memref<?xindex>
  }
  return
}
