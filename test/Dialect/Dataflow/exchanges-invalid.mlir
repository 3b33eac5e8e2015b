// RUN: tileflow-opt %s --split-input-file --verify-diagnostics

func.func @plain_integer(%n: index, %A: memref<?xf64>, %h: i64) {
  // expected-error @+1 {{needs as its handler an argument marked 'df.handler'}}
  df.halo %A dim 0 from %n via %h : memref<?xf64>
  return
}

// -----

func.func @dimension(%n: index, %A: memref<?xf64>, %h: i64 {df.handler}) {
  // expected-error @+1 {{along dimension 1, but its rank is 1}}
  df.halo %A dim 1 from %n via %h : memref<?xf64>
  return
}

// -----

func.func @declared_late(%n: index, %A: memref<?xf64>, %h: i64 {df.handler}) {
  %a = df.read %A[%n] : memref<?xf64>
  // expected-error @+1 {{must be the first use of 'arg1'}}
  df.halo %A dim 0 from %n via %h : memref<?xf64>
  return
}

// -----

func.func @never_awaited(%A: memref<?xf64>, %h: i64 {df.handler}) {
  // expected-error @+1 {{needs exactly one df.exchange_wait, in the same block}}
  %x = df.exchange_start %h(%A) : memref<?xf64>
  return
}

// -----

func.func @other_arrays(%A: memref<?xf64>, %B: memref<?xf64>, %h: i64 {df.handler}) {
  %x = df.exchange_start %h(%A) : memref<?xf64>
  // expected-error @+1 {{must name the arrays of its start, 'arg0'}}
  df.exchange_wait %x(%B) : memref<?xf64>
  return
}

// -----

func.func @in_a_map(%n: index, %A: memref<?xf64>, %h: i64 {df.handler}) {
  df.map (%i) in (%n) {
    // expected-error @+1 {{belongs to the host, but is inside}}
    %x = df.exchange_start %h(%A) : memref<?xf64>
    df.exchange_wait %x(%A) : memref<?xf64>
  }
  return
}
