// RUN: tileflow-opt %s --df-split-complex --cse --split-input-file --verify-diagnostics | FileCheck %s

// The signature stays, and a kernel has one view of each array.
// CHECK-LABEL: @scale(
// CHECK-SAME:  %[[ALPHA:.*]]: complex<f32>, %[[Z:.*]]: memref<?xcomplex<f32>>
// CHECK-DAG:   complex.re %[[ALPHA]]
// CHECK-DAG:   complex.im %[[ALPHA]]
// CHECK:       %[[P:.*]] = df.parts %[[Z]] {{.*}} to memref<?x2xf32, strided<[2, 1]>>
// CHECK-NEXT:  df.map
// CHECK-NEXT:    df.read %[[P]][%i, 0]
// CHECK-NEXT:    df.read %[[P]][%i, 1]
// CHECK-NOT:     complex
// CHECK:         %[[RE:.*]] = math.fma
// CHECK-NEXT:    %[[IM:.*]] = math.fma
// CHECK-NEXT:    df.write %[[RE]], %[[P]][%i, 0]
// CHECK-NEXT:    df.write %[[IM]], %[[P]][%i, 1]
func.func @scale(%alpha: complex<f32>, %Z: memref<?xcomplex<f32>>, %n: index) {
  df.map (%i) in (%n) {
    %z = df.read %Z[%i] : memref<?xcomplex<f32>>
    %product = complex.mul %alpha, %z : complex<f32>
    df.write %product, %Z[%i] : memref<?xcomplex<f32>>
  }
  return
}

// -----

// CHECK-LABEL: @sum(
// CHECK:       df.map (%i) in (%{{.*}}) reduce(addf %{{.*}} : f64, addf %{{.*}} : f64)
// CHECK:         scf.for {{.*}} -> (f64, f64)
// CHECK-NOT:       complex
// CHECK:           math.exp
// CHECK:       df.update addf %{{.*}}#0, %{{.*}}[0]
// CHECK-NEXT:  df.update addf %{{.*}}#1, %{{.*}}[1]
func.func @sum(%S: memref<complex<f64>>, %n: index, %step: index) {
  %zero = complex.constant [0.0, 0.0] : complex<f64>
  df.map {
    %sum = df.map (%i) in (%n) reduce(addf %zero : complex<f64>) {
      %term = scf.for %k = %i to %n step %step iter_args(%z = %zero) -> complex<f64> {
        %next = complex.exp %z : complex<f64>
        scf.yield %next : complex<f64>
      }
      df.yield %term : complex<f64>
    }
    df.update addf %sum, %S[] : memref<complex<f64>>
  }
  return
}

// -----

func.func @product(%z: complex<f32>, %P: memref<complex<f32>>) {
  // expected-error @+1 {{cannot combine 'complex<f32>' with 'mulf'}}
  df.update mulf %z, %P[] : memref<complex<f32>>
  return
}

// -----

func.func @view(%Z: memref<4xcomplex<f32>>) {
  // expected-error @+1 {{must give 'memref<4x2xf32, strided<[2, 1]>>'}}
  %P = df.parts %Z : memref<4xcomplex<f32>> to memref<8xf32>
  return
}

// -----

func.func @private_array() {
  df.map {
    // expected-error @+1 {{is inside a map; run df-expand-private-arrays}}
    %T = df.transient "T"() : memref<complex<f32>>
  }
  return
}
