// RUN: tileflow-opt %s --convert-df-to-tile --canonicalize --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

// A full tile runs unmasked. A value is a tile only along the indices it depends on.
// CHECK-LABEL: tile.kernel
// CHECK: scf.if
// CHECK-NEXT: tile.load %{{[a-z0-9]+}}[%{{[a-z0-9]+}}] steps {{.*}} tensor<1x32xf32>
// CHECK: tile.store %{{[a-z0-9]+}}, %{{[a-z0-9]+}}[%{{[a-z0-9]+}}, %{{[a-z0-9]+}}] : memref<?x?xf32>, tensor<16x32xf32>
// CHECK: } else {
// CHECK: tile.load {{.*}} mask
// CHECK: tile.store {{.*}} mask
// CHECK-LABEL: func.func @repeat_row
// CHECK: %[[ROWS:.*]] = arith.ceildivsi %arg2, %c16
// CHECK: %[[COLUMNS:.*]] = arith.ceildivsi %arg3, %c32
// CHECK: tile.launch @{{.*}}[%[[ROWS]], %[[COLUMNS]]]
func.func @repeat_row(%R: memref<?xf32>, %A: memref<?x?xf32>, %m: index, %n: index) {
  df.map (%i, %j) in (%m, %n) widths [16, 32] {
    %r = df.read %R[%j] : memref<?xf32>
    df.write %r, %A[%i, %j] : memref<?x?xf32>
  }
  return
}

// -----

// CHECK-LABEL: tile.kernel
// CHECK: %[[K:.*]] = tile.load {{.*}} tensor<32xindex>
// CHECK: tile.gather %{{[a-z0-9]+}}[%[[K]]]
// CHECK: tile.scatter %{{[a-z0-9]+}}, %{{[a-z0-9]+}}[%[[K]]]
// CHECK: tile.atomic addf %{{[a-z0-9]+}}, %{{[a-z0-9]+}}[%[[K]]]
func.func @indirect(%K: memref<?xindex>, %A: memref<?xf32>, %B: memref<?xf32>, %H: memref<?xf32>,
                    %n: index) {
  df.map (%i) in (%n) widths [32] {
    %k = df.read %K[%i] : memref<?xindex>
    %a = df.read %A[%k] : memref<?xf32>
    df.write %a, %B[%k] : memref<?xf32>
    df.update addf %a, %H[%k] : memref<?xf32>
  }
  return
}

// -----

func.func @private_array(%n: index) {
  df.map (%i) in (%n) widths [32] {
    // expected-error @+1 {{is inside a map; run df-expand-private-arrays}}
    %T = df.transient "T"(%n) : memref<?xf32>
  }
  return
}
