// RUN: tileflow-opt %s --df-overlap-exchanges | FileCheck %s

!field = memref<?xf64>

// CHECK-LABEL: func @both_ways
// CHECK: "writes_owned"
// CHECK: df.exchange_start
// CHECK: "earlier"
// CHECK: "reads_owned"
// CHECK: df.exchange_wait
// CHECK: "reads_halo"
// CHECK: "follows_it"
// CHECK: "writes_again"
func.func @both_ways(%A: !field, %B: !field, %C: !field, %D: !field, %x: f64, %n: index,
                     %h: i64 {df.handler}) {
  df.map (%i) in (%n) { df.write %x, %B[%i] {is = "earlier"} : !field }
  df.map (%i) in (%n) { df.write %x, %A[%i] {is = "writes_owned"} : !field }
  %e = df.exchange_start %h(%A) owned %n : !field
  df.exchange_wait %e(%A) : !field
  df.map (%i) in (%n) {
    %a = df.read %A[%i + 1] {is = "reads_halo"} : !field
    df.write %a, %C[%i] : !field
  }
  df.map (%i) in (%n) { df.update addf %x, %C[%i] {is = "follows_it"} : !field }
  df.map (%i) in (%n) {
    %a = df.read %A[%i] {is = "reads_owned"} : !field
    df.write %a, %D[%i] : !field
  }
  df.map (%i) in (%n) { df.write %x, %A[%i] {is = "writes_again"} : !field }
  return
}

// CHECK-LABEL: func @one_at_a_time
// CHECK-NEXT: df.exchange_start
// CHECK-NEXT: df.exchange_wait
// CHECK-NEXT: df.exchange_start
// CHECK-NEXT: df.exchange_wait
// CHECK-NEXT: df.map
func.func @one_at_a_time(%A: !field, %B: !field, %C: !field, %n: index, %h: i64 {df.handler}) {
  %e = df.exchange_start %h(%A) : !field
  df.exchange_wait %e(%A) : !field
  %f = df.exchange_start %h(%B) : !field
  df.exchange_wait %f(%B) : !field
  // Nothing says where the halo begins.
  df.map (%i) in (%n) {
    %b = df.read %B[%i] : !field
    df.write %b, %C[%i] : !field
  }
  return
}

// CHECK-LABEL: func @behind_a_check
// CHECK: df.exchange_wait
// CHECK: df.assert
// CHECK: df.map
func.func @behind_a_check(%A: memref<?xi1>, %B: !field, %x: f64, %n: index, %h: i64 {df.handler}) {
  %e = df.exchange_start %h(%A) owned %n : memref<?xi1>
  df.exchange_wait %e(%A) : memref<?xi1>
  %ok = df.read %A[%n] : memref<?xi1>
  df.assert %ok, "not ok"
  df.map (%i) in (%n) { df.write %x, %B[%i] : !field }
  return
}
