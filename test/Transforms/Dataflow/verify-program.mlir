// RUN: tileflow-opt %s --df-verify-program --split-input-file --verify-diagnostics

// expected-error @+1 {{a program returns nothing}}
func.func @result(%x: f32) -> f32 {
  return %x : f32
}

// -----

// expected-error @+1 {{argument 'z' has type 'complex<f16>'}}
func.func @argument(%z: complex<f16> {df.name = "z"}) {
  return
}

// -----

func.func @foreign_op(%A: memref<f32>) {
  // expected-error @+1 {{'memref.load' op is not supported here}}
  %a = memref.load %A[] : memref<f32>
  return
}

// -----

// expected-error @+1 {{expected one func.func, found 0}}
module {}
