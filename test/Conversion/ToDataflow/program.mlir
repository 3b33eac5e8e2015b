// RUN: tileflow-opt %s --convert-to-df --split-input-file --verify-diagnostics | FileCheck %s

// Sizes that must be equal share a symbol, and the sum is computed in the result.
// CHECK-LABEL: func @sum
// CHECK-SAME: df.name = "arg0_size0", df.symbol
// CHECK-NOT: df.symbol
// CHECK-SAME: %[[RESULT:[^:]*]]: memref<?xf32, strided<[?]>> {df.name = "result0", df.result})
// CHECK-NOT: df.transient
// CHECK: df.write %{{.*}}, %[[RESULT]]
func.func @sum(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %c = arith.addf %a, %b : tensor<?xf32>
  return %c : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @view
// CHECK-NOT: memref.subview
// CHECK: df.write %{{.*}}, %arg0[3, %i * 2 + 1]
func.func @view(%a: memref<8x8xf32>, %x: f32) {
  %row = memref.subview %a[3, 1] [1, 4] [1, 2] : memref<8x8xf32> to memref<4xf32, strided<[2], offset: 25>>
  linalg.fill ins(%x : f32) outs(%row : memref<4xf32, strided<[2], offset: 25>>)
  return
}

// -----

func.func @sized_by_data(%count: memref<index>) -> memref<?xf32> {
  %n = memref.load %count[] : memref<index>
  %a = memref.alloc(%n) : memref<?xf32>
  // expected-error @+1 {{returns an array whose shape depends on data}}
  return %a : memref<?xf32>
}

// -----

func.func @no_such_dimension(%x: tensor<?xf32>) -> tensor<?xf32> {
  %dim = arith.constant -2147483648 : index
  // expected-error @+1 {{asks for dimension -2147483648 of an array that has 1}}
  %n = tensor.dim %x, %dim : tensor<?xf32>
  %y = tensor.empty(%n) : tensor<?xf32>
  return %y : tensor<?xf32>
}
