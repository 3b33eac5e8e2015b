// RUN: tileflow-opt %s --convert-tile-to-gpu --convert-tileflow-host-to-llvm | FileCheck %s

tile.kernel @use(%T: memref<?xf32>) attributes {warps = 1} {
  tile.return
}

// CHECK-LABEL: llvm.func @tileflow_main
// CHECK-DAG: llvm.call @tileflow_fail
// CHECK-DAG: llvm.call @tileflow_allocate
// CHECK-DAG: llvm.call @tileflow_launch
// CHECK-DAG: llvm.call @tileflow_release
func.func @program(%n: index, %ok: i1) {
  df.assert %ok, "not ok"
  %T = df.transient "T"(%n) : memref<?xf32>
  tile.launch @use[%n](%T) : memref<?xf32>
  memref.dealloc %T : memref<?xf32>
  return
}
