// RUN: tileflow-opt %s --df-merge-maps | FileCheck %s --implicit-check-not=df.map

!vector = memref<?xf32>

// CHECK-LABEL: @same_point
// CHECK: df.map
func.func @same_point(%A: !vector, %B: !vector, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    df.write %x, %A[%i] : !vector
  }
  df.map (%i) in (%n) {
    %a = df.read %A[%i] : !vector
    df.write %a, %B[%i] : !vector
  }
  return
}

// CHECK-LABEL: @other_point
// CHECK-COUNT-2: df.map
func.func @other_point(%A: !vector, %B: !vector, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    df.write %x, %A[%i] : !vector
  }
  df.map (%i) in (%n) {
    %a = df.read %A[%i] : !vector
    %next = df.read %A[%i + 1] : !vector
    %sum = arith.addf %a, %next : f32
    df.write %sum, %B[%i] : !vector
  }
  return
}

// CHECK-LABEL: @neither_can_pass_the_map_between
// CHECK-COUNT-3: df.map
func.func @neither_can_pass_the_map_between(%A: !vector, %B: !vector, %m: index, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    df.write %x, %A[%i] : !vector
  }
  df.map (%i) in (%m) {
    %a = df.read %A[%i] : !vector
    df.write %a, %B[%i] : !vector
  }
  df.map (%i) in (%n) {
    df.write %x, %B[%i] : !vector
  }
  return
}

// CHECK-LABEL: @too_many_points_would_be_idle
// CHECK-COUNT-2: df.map
func.func @too_many_points_would_be_idle(%A: !vector, %B: !vector, %x: f32) {
  %few = arith.constant 100 : index
  %many = arith.constant 1000 : index
  df.map (%i) in (%many) {
    df.write %x, %A[%i] : !vector
  }
  df.map (%i) in (%few) {
    %a = df.read %A[%i] : !vector
    df.write %a, %B[%i] : !vector
  }
  return
}

// CHECK-LABEL: @padded
// CHECK: df.map (%[[I:.*]]) in
// CHECK:   %[[FIRST:.*]] = arith.cmpi slt, %[[I]]
// CHECK:   scf.if %[[FIRST]]
// CHECK:   %[[SECOND:.*]] = arith.cmpi sge, %[[I]]
// CHECK:   scf.if %[[SECOND]]
func.func @padded(%A: !vector, %B: !vector, %n: index, %x: f32) {
  df.map (%i) in (%n) {
    df.write %x, %A[%i] : !vector
  }
  df.map (%i) in (%n) {
    %a = df.read %A[%i + 1] : !vector
    df.write %a, %B[%i] : !vector
  }
  return
}
