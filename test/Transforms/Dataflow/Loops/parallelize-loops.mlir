// RUN: tileflow-opt %s --df-parallelize-loops --canonicalize | FileCheck %s
// RUN: tileflow-opt %s --df-parallelize-loops --remarks-filter=tileflow -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARK

// CHECK-LABEL: @carried_sum
// CHECK: df.map (%i) in (%arg1) reduce(addf %arg2 : f32)
// CHECK-NEXT: %[[TERM:.*]] = df.read %arg0[%i]
// CHECK-NEXT: df.yield %[[TERM]]
func.func @carried_sum(%A: memref<?xf32>, %n: index, %x: f32, %S: memref<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.for %t = %c0 to %n step %c1 iter_args(%s = %x) -> f32 {
    %a = df.read %A[%t] : memref<?xf32>
    %next = arith.addf %s, %a : f32
    scf.yield %next : f32
  }
  df.write %sum, %S[] : memref<f32>
  return
}

// The element that is added to lies outside what the terms read.
// CHECK-LABEL: @sum_into_an_element
// CHECK: df.map
// CHECK: df.update addf %{{.*}}, %arg0[%arg1]
func.func @sum_into_an_element(%A: memref<?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %t = %c0 to %n step %c1 {
    %old = df.read %A[%n] : memref<?xf32>
    %a = df.read %A[%t] : memref<?xf32>
    %new = arith.addf %old, %a : f32
    df.write %new, %A[%n] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @rows_of_a_flat_array
// CHECK-NOT: scf.for
func.func @rows_of_a_flat_array(%A: memref<?xf32>, %m: index, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %m step %c1 {
    %row = arith.muli %i, %n : index
    df.map (%j) in (%n) {
      %a = df.read %A[%row + %j] : memref<?xf32>
      %b = arith.negf %a : f32
      df.write %b, %A[%row + %j] : memref<?xf32>
    }
  }
  return
}

// CHECK-LABEL: @recurrence
// CHECK: scf.for
// REMARK: this loop runs in order: its iterations may depend on each other through 'A'
func.func @recurrence(%A: memref<?xf32> {df.name = "A"}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %t = %c0 to %n step %c1 {
    %a = df.read %A[%t] : memref<?xf32>
    df.write %a, %A[%t + 1] : memref<?xf32>
  }
  return
}

// Windows that overlap would need atomics, whose order varies.
// CHECK-LABEL: @sums_into_windows
// CHECK-NOT: df.update
// CHECK: scf.for
// CHECK-NOT: df.update
// CHECK: return
func.func @sums_into_windows(%Y: memref<?xf32>, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %n step %c1 {
    %end = arith.addi %i, %c3 : index
    scf.for %j = %i to %end step %c1 iter_args(%term = %x) -> f32 {
      %old = df.read %Y[%j] : memref<?xf32>
      %new = arith.addf %old, %term : f32
      df.write %new, %Y[%j] : memref<?xf32>
      %next = arith.mulf %term, %term : f32
      scf.yield %next : f32
    }
  }
  return
}
