// RUN: tileflow-opt %s --split-input-file --verify-diagnostics

func.func @width(%n: index) {
  // expected-error @+1 {{has width 24, which is not a power of two}}
  df.map (%i) in (%n) widths [24] {}
  return
}

// -----

func.func @width_count(%n: index) {
  // expected-error @+1 {{needs 1 widths, but has 2}}
  df.map (%i) in (%n) widths [4, 4] {}
  return
}

// -----

func.func @unknown_combiner(%n: index, %x: f32) {
  // expected-error @+1 {{unknown combiner 'subf'}}
  %r = df.map (%i) in (%n) reduce(subf %x : f32) { df.yield %x : f32 }
  return
}

// -----

func.func @missing_term(%n: index, %x: f32) {
  // expected-error @+1 {{has results ('f32'), but yields ()}}
  %r = df.map (%i) in (%n) reduce(addf %x : f32) {}
  return
}

// -----

func.func @combiner_type(%A: memref<f32>, %x: f32) {
  // expected-error @+1 {{cannot combine 'f32' with 'addi'}}
  df.update addi %x, %A[] : memref<f32>
  return
}

// -----

func.func @subscript_count(%A: memref<?x?xf32>, %i: index) {
  // expected-error @+1 {{needs 2 subscripts, but has 1}}
  %a = df.read %A[%i] : memref<?x?xf32>
  return
}

// -----

func.func @not_linear(%A: memref<?xf32>, %i: index) {
  // expected-error @+1 {{has subscripts that are not linear}}
  %a = df.read %A[%i mod 2] : memref<?xf32>
  return
}

// -----

func.func @impure_tasklet(%A: memref<f32>) {
  %y = df.tasklet -> f32 {
    // expected-error @+1 {{touches memory inside a tasklet}}
    %a = df.read %A[] : memref<f32>
    df.yield %a : f32
  }
  return
}

// -----

func.func @transient_sizes(%n: index) {
  // expected-error @+1 {{needs 2 sizes for 'memref<?x?xf32>', but has 1}}
  %T = df.transient "T"(%n) : memref<?x?xf32>
  return
}

// -----

func.func @transient_strides() {
  // expected-error @+1 {{leaves layout and memory space to the compiler}}
  %T = df.transient "T"() : memref<4xf32, strided<[2]>>
  return
}

// -----

func.func @shape_of_transient(%n: index) {
  %T = df.transient "T"(%n) : memref<?xf32>
  // expected-error @+1 {{applies to arguments only}}
  df.shape %T[%n] : memref<?xf32>
  return
}

// -----

// expected-error @+1 {{on argument 0 must be a dimension of an array}}
func.func @unit_dim(%A: memref<?xf32> {df.unit_dim = 1}) {
  return
}
