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

module attributes {gpu.container_module} {
  gpu.module @kernels {}
  func.func @missing_kernel(%go: i1, %n: index) {
    scf.if %go {
      // expected-error @+1 {{there is no kernel @kernels::@fill}}
      gpu.launch_func @kernels::@fill blocks in (%n, %n, %n) threads in (%n, %n, %n)
    }
    return
  }
}

// -----

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @fill(%x: f32) kernel {
      gpu.return
    }
  }
  func.func @wrong_argument(%go: i1, %n: index) {
    scf.if %go {
      // expected-error @+1 {{takes ('f32'), but is given ('index')}}
      gpu.launch_func @kernels::@fill blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index)
    }
    return
  }
}

// -----

// expected-error @+1 {{expected one func.func, found 0}}
module {}
