// RUN: tileflow-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: tile.scatter %{{.*}}[] : memref<i32>, i32
tile.kernel @no_origin(%flag: memref<i32>, %one: i32) {
  tile.scatter %one, %flag[] : memref<i32>, i32
  tile.return
}

// -----

#layout = #tile.layout<register = [5:0], lane = [], warp = []>
tile.kernel @layout_names_a_missing_axis(%t: tensor<2xf32, #layout>) {
  // expected-error @+1 {{cannot reduce}}
  %r = tile.reduce addf %t [0] : tensor<2xf32, #layout> to tensor<1xf32>
  tile.return
}

// -----

func.func @nest_is_too_wide(%n: index) {
  df.map (%i) in (%n) widths [1024] {
    // expected-error @+1 {{has a tile of more than 32768 elements}}
    df.map (%j) in (%n) widths [64] {
    }
  }
  return
}
