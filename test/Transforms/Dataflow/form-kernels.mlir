// RUN: tileflow-opt %s --df-form-kernels | FileCheck %s

// CHECK-LABEL: @scalar_loop_is_one_kernel
// CHECK: df.map {
// CHECK-NEXT: scf.for
func.func @scalar_loop_is_one_kernel(%A: memref<?xf32>, %n: index) {
  %c1 = arith.constant 1 : index
  scf.for %t = %c1 to %n step %c1 {
    %a = df.read %A[%t - 1] : memref<?xf32>
    df.write %a, %A[%t] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @loop_around_a_map_stays_on_the_host
// CHECK-NOT: df.map
// CHECK: scf.for
// CHECK-NEXT: df.map (%i)
func.func @loop_around_a_map_stays_on_the_host(%A: memref<?xindex>, %n: index) {
  %c1 = arith.constant 1 : index
  scf.for %t = %c1 to %n step %c1 {
    df.map (%i) in (%n) {
      df.write %t, %A[%i + %t] : memref<?xindex>
    }
  }
  return
}
