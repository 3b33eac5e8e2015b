// RUN: tileflow-opt %s --df-place-exchanges --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=df.exchange_start --implicit-check-not=df.halo

!field = memref<?xf64>

// CHECK-LABEL: func @merges
// CHECK-SAME: (%[[A:.*]]: memref<?xf64>, %[[B:.*]]: memref<?xf64>, %[[C:.*]]: memref<?xf64>, %{{.*}}: memref<?xf64>, %[[N:.*]]: index, %[[H:.*]]: i64
// CHECK: df.exchange_compare %[[H]]
// CHECK: df.exchange_start %[[H]](%[[A]], %[[B]]) dims [0, 0] owned %[[N]]
// CHECK-NEXT: df.exchange_wait
// CHECK-COUNT-2: df.map
func.func @merges(%A: !field, %B: !field, %C: !field, %out: !field, %n: index, %h: i64 {df.handler}) {
  df.halo %A dim 0 from %n via %h : !field
  df.halo %B dim 0 from %n via %h : !field
  df.halo %C dim 0 from %n via %h current : !field
  df.map (%i) in (%n) {
    %a = df.read %A[%i + 1] : !field
    df.write %a, %out[%i] : !field
  }
  df.map (%i) in (%n) {
    %b = df.read %B[%i + 1] : !field
    %c = df.read %C[%i + 1] : !field
    %sum = arith.addf %b, %c : f64
    df.update addf %sum, %out[%i] : !field
  }
  return
}

// Stale values of A reach only the halo of B, by way of a shifted transient. The sum stays below n.
// CHECK-LABEL: func @pointwise
// CHECK-SAME: (%{{.*}}: memref<?xf64>, %[[B:.*]]: memref<?xf64>, %{{.*}}: memref<f64>
// CHECK: df.write %{{.*}}, %[[B]]
// CHECK: df.exchange_start %{{.*}}(%[[B]])
func.func @pointwise(%A: !field, %B: !field, %sum: memref<f64>, %n: index, %m: index, %h: i64 {df.handler}) {
  df.halo %A dim 0 from %n via %h : !field
  df.halo %B dim 0 from %n via %h current : !field
  %T = df.transient "T"(%m) : !field
  df.map (%i) in (%m) {
    %a = df.read %A[%i + 2] : !field
    df.write %a, %T[%i] : !field
  }
  df.map (%i) in (%m) {
    %t = df.read %T[%i] : !field
    df.write %t, %B[%i + 2] : !field
  }
  df.map (%i) in (%n) {
    %a = df.read %A[%i] : !field
    df.update addf %a, %sum[] : memref<f64>
  }
  return
}

// CHECK-LABEL: func @shifted_transient
// CHECK: df.exchange_start
// CHECK-COUNT-2: df.map
func.func @shifted_transient(%A: !field, %B: !field, %n: index, %m: index, %h: i64 {df.handler}) {
  df.halo %A dim 0 from %n via %h : !field
  df.halo %B dim 0 from %n via %h : !field
  %T = df.transient "T"(%m) : !field
  df.map (%i) in (%m) {
    %a = df.read %A[%i] : !field
    df.write %a, %T[%i] : !field
  }
  df.map (%i) in (%n) {
    %t = df.read %T[%i + 1] : !field
    df.write %t, %B[%i] : !field
  }
  return
}

// This rank has no halo and nothing to do, but the others wait for it.
// CHECK-LABEL: func @empty_here
// CHECK: df.exchange_start
func.func @empty_here(%A: memref<4xf64>, %out: !field, %h: i64 {df.handler}) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  df.halo %A dim 0 from %c4 via %h : memref<4xf64>
  df.map (%i) in (%c0) {
    %a = df.read %A[%i] : memref<4xf64>
    df.write %a, %out[%i] : !field
  }
  return
}

// A is current, and then overwritten. The last exchange is for the caller, and U has no declared halo.
// CHECK-LABEL: func @drops
// CHECK-SAME: (%[[A:.*]]: memref<?xf64>, %[[B:.*]]: memref<?xf64>, %[[U:.*]]: memref<?xf64>
// CHECK: df.exchange_start %{{.*}}(%[[U]])
// CHECK: df.map
// CHECK: df.exchange_start %{{.*}}(%[[B]])
func.func @drops(%A: !field, %B: !field, %U: !field, %n: index, %h: i64 {df.handler}) {
  df.halo %A dim 0 from %n via %h current : !field
  df.halo %B dim 0 from %n via %h : !field
  %x = df.exchange_start %h(%A, %B, %U) : !field, !field, !field
  df.exchange_wait %x(%A, %B, %U) : !field, !field, !field
  df.map (%i) in (%n) {
    %a = df.read %A[%i + 1] : !field
    df.write %a, %B[%i] : !field
  }
  %y = df.exchange_start %h(%B) : !field
  df.exchange_wait %y(%B) : !field
  return
}

// CHECK-LABEL: func @loop
// CHECK-SAME: (%[[A:.*]]: memref<?xf64>, %[[W:.*]]: memref<?xf64>, %{{.*}}: index, %{{.*}}: index
// CHECK: df.exchange_start %{{.*}}(%[[W]])
// CHECK: scf.for
// CHECK-NEXT: df.exchange_start %{{.*}}(%[[A]])
func.func @loop(%A: !field, %W: !field, %n: index, %steps: index, %h: i64 {df.handler}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  df.halo %A dim 0 from %n via %h : !field
  df.halo %W dim 0 from %n via %h : !field
  scf.for %t = %c0 to %steps step %c1 {
    df.map (%i) in (%n) {
      %a = df.read %A[%i + 1] : !field
      %w = df.read %W[%i + 1] : !field
      %product = arith.mulf %a, %w : f64
      df.write %product, %A[%i] : !field
    }
  }
  return
}

// Ranks may branch differently, so all exchange before the branch.
// CHECK-LABEL: func @branch
// CHECK: df.exchange_start
// CHECK: scf.if
func.func @branch(%A: !field, %flag: memref<i1>, %n: index, %h: i64 {df.handler}) {
  df.halo %A dim 0 from %n via %h : !field
  %go = df.read %flag[] : memref<i1>
  scf.if %go {
    df.map (%i) in (%n) {
      %a = df.read %A[%i + 1] : !field
      df.write %a, %A[%i] : !field
    }
  }
  return
}

// CHECK-LABEL: func @undeclared
// CHECK-COUNT-2: df.exchange_start
// CHECK-COUNT-2: df.exchange_wait
func.func @undeclared(%A: !field, %h: i64 {df.handler}) {
  %x = df.exchange_start %h(%A) : !field
  %y = df.exchange_start %h(%A) : !field
  df.exchange_wait %x(%A) : !field
  df.exchange_wait %y(%A) : !field
  return
}

// -----

func.func @own_trip_count(%A: memref<?xf64>, %n: index, %h: i64 {df.handler}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  df.halo %A dim 0 from %n via %h : memref<?xf64>
  scf.for %t = %c0 to %n step %c1 {
    // expected-error @+1 {{the ranks may take different paths through the loop}}
    df.map (%i) in (%n) {
      %a = df.read %A[%i + 1] : memref<?xf64>
      df.write %a, %A[%i] : memref<?xf64>
    }
  }
  return
}

// -----

func.func @inside_a_map(%A: memref<?x?xf64>, %B: memref<?x?xf64>, %x: f64, %n: index, %levels: index,
                        %h: i64 {df.handler}) {
  df.halo %A dim 0 from %n via %h : memref<?x?xf64>
  df.map (%k) in (%levels) {
    df.map (%i) in (%n) {
      df.write %x, %A[%i, %k] : memref<?x?xf64>
    }
    df.map (%i) in (%n) {
      // expected-error @+1 {{the halo of 'arg0' must be exchanged here, which is inside a map}}
      %a = df.read %A[%i + 1, %k] : memref<?x?xf64>
      df.write %a, %B[%i, %k] : memref<?x?xf64>
    }
  }
  return
}

// -----

func.func @other_handler(%A: memref<?xf64>, %n: index, %h: i64 {df.handler}, %g: i64 {df.handler}) {
  df.halo %A dim 0 from %n via %h : memref<?xf64>
  // expected-error @+1 {{declared with the handler 'arg2', but exchanged by 'arg3'}}
  %x = df.exchange_start %g(%A) : memref<?xf64>
  df.exchange_wait %x(%A) : memref<?xf64>
  return
}

// -----

func.func @two_regions(%A: memref<?xf64>, %B: memref<?xf64>, %n: index, %m: index, %h: i64 {df.handler}) {
  df.halo %A dim 0 from %n via %h : memref<?xf64>
  // expected-error @+1 {{must begin where the other halos of 'arg4' do}}
  df.halo %B dim 0 from %m via %h : memref<?xf64>
  return
}
