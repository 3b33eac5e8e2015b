// RUN: tileflow-opt %s --df-make-resident | FileCheck %s
// RUN: tileflow-opt %s --tileflow-pipeline='target=cuda stage=tile' > %t
// RUN: FileCheck %s --check-prefix=TILE < %t
// RUN: tileflow-opt %t --tileflow-pipeline='target=cuda stage=ptx' | FileCheck %s --check-prefix=PTX
// RUN: tileflow-opt %t --tileflow-pipeline='target=cuda chip=sm_80' -o /dev/null

// CHECK: scf.if
// CHECK-NEXT: df.resident
// CHECK-NEXT: scf.for
// CHECK: } else {
// CHECK-NEXT: scf.for

// TILE: tile.kernel @steps_1_resident_loop{{.*}} {resident
// TILE: scf.for
// TILE-NEXT: tile.grid_barrier
// TILE: tile.launch @steps_0_resident
// TILE-NEXT: tile.grid_barrier
// TILE: tile.launch @steps_1_resident

// PTX-DAG: tileflow_launch_resident
// PTX-DAG: tileflow_end_iteration
// PTX-DAG: ld.acquire.gpu
func.func @steps(%A: memref<?xf32>, %B: memref<?xf32>, %n: index, %steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %t = %c0 to %steps step %c1 {
    df.map (%i) in (%n) {
      %a = df.read %A[%i + 1] : memref<?xf32>
      df.write %a, %B[%i] : memref<?xf32>
    }
    df.map (%i) in (%n) {
      %b = df.read %B[%i + 1] : memref<?xf32>
      df.write %b, %A[%i] : memref<?xf32>
    }
  }
  return
}
