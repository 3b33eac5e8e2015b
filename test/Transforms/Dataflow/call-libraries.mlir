// RUN: tileflow-opt %s --df-call-libraries | FileCheck %s --implicit-check-not=df.gemm

!m = memref<256x256xf32>

// CHECK-LABEL: @update_needs_no_transient(
// CHECK-SAME: %[[ALPHA:[a-z0-9]+]]: f32
// CHECK-NOT: df.transient
// CHECK: %[[DONE:.*]] = scf.if
// CHECK-NOT: df.transient
// CHECK: df.gemm {{.*}} batch 0 alpha(%[[ALPHA]])
// CHECK: scf.if %[[DONE]] {
// CHECK-NEXT: } else {
// CHECK-NEXT: df.map
func.func @update_needs_no_transient(%alpha: f32, %A: !m, %B: !m, %C: !m) {
  %n = arith.constant 256 : index
  df.map (%i, %j) in (%n, %n) {
    %old = df.read %C[%i, %j] : !m
    %s = df.map (%k) in (%n) reduce(addf %old : f32) {
      %a = df.read %A[%i, %k] : !m
      %b = df.read %B[%j, %k] : !m
      %0 = arith.mulf %alpha, %a : f32
      %1 = arith.mulf %0, %b : f32
      df.yield %1 : f32
    }
    df.write %s, %C[%i, %j] : !m
  }
  return
}

// CHECK-LABEL: @computed_operand_and_triangle
// CHECK: %[[P:.*]] = df.transient "product"
// CHECK: %[[O:.*]] = df.transient "operand"
// CHECK: math.exp
// CHECK-NEXT: df.write %{{.*}}, %[[O]][%i, %j]
// CHECK: %[[DONE:.*]] = df.gemm
// CHECK-NEXT: scf.if %[[DONE]]
// CHECK-NOT: reduce
// CHECK: df.read %[[P]][%i, %j]
func.func @computed_operand_and_triangle(%A: !m, %C: !m, %zero: f32) {
  %n = arith.constant 256 : index
  df.map (%i, %j) in (%n, %n) {
    %lower = arith.cmpi sle, %j, %i : index
    scf.if %lower {
      %s = df.map (%k) in (%n) reduce(addf %zero : f32) {
        %a = df.read %A[%i, %k] : !m
        %b = df.read %A[%k, %j] : !m
        %0 = math.exp %a : f32
        %1 = arith.mulf %0, %b : f32
        df.yield %1 : f32
      }
      df.write %s, %C[%i, %j] : !m
    }
  }
  return
}

// CHECK-LABEL: @halves_are_read_in_place
// CHECK-NOT: "operand"
// CHECK: df.gemm {{.*}} batch 1 {{.*}}xf16, {{.*}}xf16, {{.*}}xf32,
func.func @halves_are_read_in_place(%A: memref<?x?x?xf16>, %C: memref<?x?x?xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  df.map (%h, %i, %j) in (%n, %n, %n) {
    %s = df.map (%k) in (%n) reduce(addf %zero : f32) {
      %a = df.read %A[%h, %i, %k] : memref<?x?x?xf16>
      %b = df.read %A[%h, %k, %j] : memref<?x?x?xf16>
      %0 = arith.extf %a : f16 to f32
      %1 = arith.extf %b : f16 to f32
      %2 = arith.mulf %0, %1 : f32
      df.yield %2 : f32
    }
    df.write %s, %C[%h, %i, %j] : memref<?x?x?xf32>
  }
  return
}

// CHECK-LABEL: @these_stay_maps
func.func @these_stay_maps(%A: !m, %B: !m, %C: !m, %x: memref<?xf32>, %zero: f32) {
  %n = arith.constant 256 : index
  // A convolution.
  df.map (%i, %j) in (%n, %n) {
    %s = df.map (%k) in (%n) reduce(addf %zero : f32) {
      %a = df.read %x[%i + %k] : memref<?xf32>
      %b = df.read %B[%k, %j] : !m
      %0 = arith.mulf %a, %b : f32
      df.yield %0 : f32
    }
    df.write %s, %C[%i, %j] : !m
  }
  // Only the condition keeps a read in range.
  df.map (%i, %j) in (%n, %n) {
    %below = arith.cmpi slt, %j, %i : index
    scf.if %below {
      %s = df.map (%k) in (%n) reduce(addf %zero : f32) {
        %a = df.read %A[%i - 1, %k] : !m
        %b = df.read %B[%k, %j] : !m
        %0 = arith.mulf %a, %b : f32
        df.yield %0 : f32
      }
      df.write %s, %C[%i, %j] : !m
    }
  }
  // The kernel makes an operand.
  df.map (%i) in (%n) {
    df.write %zero, %A[%i, 3] : !m
    df.map (%j) in (%n) {
      %s = df.map (%k) in (%n) reduce(addf %zero : f32) {
        %a = df.read %A[%i, %k] : !m
        %b = df.read %B[%k, %j] : !m
        %0 = arith.mulf %a, %b : f32
        df.yield %0 : f32
      }
      df.write %s, %C[%i, %j] : !m
    }
  }
  return
}
