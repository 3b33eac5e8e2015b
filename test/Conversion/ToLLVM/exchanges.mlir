// RUN: tileflow-opt %s --convert-tileflow-host-to-llvm=target=cuda | FileCheck %s

// CHECK: "cells('A')\00"
// CHECK-LABEL: llvm.func @tileflow_main
// CHECK: llvm.call @tileflow_end_iteration
// CHECK: llvm.call @tileflow_exchange_compare
// CHECK: llvm.call @tileflow_exchange_start
// CHECK: llvm.call @tileflow_exchange_wait
func.func @step(%A: memref<?xf32> {df.name = "A"}, %h: i64 {df.handler, df.name = "cells"})
    attributes {df.replay} {
  df.exchange_compare %h
  %x = df.exchange_start %h(%A) : memref<?xf32>
  df.exchange_wait %x(%A) : memref<?xf32>
  return
}
