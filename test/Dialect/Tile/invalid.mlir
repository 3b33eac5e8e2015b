// RUN: tileflow-opt %s --split-input-file --verify-diagnostics

tile.kernel @size() {
  // expected-error @+1 {{a tile has power-of-two sizes}}
  %i = tile.iota along 0 : tensor<24xindex>
  tile.return
}

// -----

tile.kernel @bit_held_twice() {
  // expected-error @+1 {{layout does not hold each element once}}
  %i = tile.iota along 0 : tensor<4xindex, #tile.layout<register = [0:0, 0:0], lane = [], warp = []>>
  tile.return
}

// -----

// expected-error @+1 {{has 3 warps, but needs a power of two}}
tile.kernel @warps() attributes {warps = 3} {
  tile.return
}

// -----

tile.kernel @axis(%n: index) {
  // expected-error @+1 {{names axis 1 of 'tensor<8xi1>'}}
  %m = tile.mask %n along 1 : tensor<8xi1>
  tile.return
}

// -----

tile.kernel @broadcast() {
  %i = tile.iota along 0 : tensor<4xindex>
  // expected-error @+1 {{cannot broadcast 'tensor<4xindex>' to 'tensor<8xindex>'}}
  %b = tile.broadcast %i : tensor<4xindex> to tensor<8xindex>
  tile.return
}

// -----

tile.kernel @permutation() {
  %t = arith.constant dense<0.0> : tensor<4x4xf32>
  // expected-error @+1 {{needs a permutation of the axes}}
  %p = tile.transpose %t [0, 0] : tensor<4x4xf32> to tensor<4x4xf32>
  tile.return
}

// -----

tile.kernel @reduce() {
  %t = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{cannot reduce 'tensor<4x8xf32>' to 'tensor<1x8xf32>'}}
  %s = tile.reduce addf %t [1] : tensor<4x8xf32> to tensor<1x8xf32>
  tile.return
}

// -----

tile.kernel @origin(%A: memref<?x?xf32>, %i: index) {
  // expected-error @+1 {{needs an origin of 2 indices, but has 1}}
  %a = tile.load %A[%i] : memref<?x?xf32>, tensor<8xf32>
  tile.return
}

// -----

tile.kernel @steps(%A: memref<?xf32>, %i: index) {
  // expected-error @+1 {{needs steps that map the 1 axes of the tile linearly}}
  %a = tile.load %A[%i] steps affine_map<(i) -> (i mod 2)> : memref<?xf32>, tensor<8xf32>
  tile.return
}

// -----

tile.kernel @kernel(%n: index) {
  tile.return
}

func.func @launch(%n: index, %x: f32) {
  // expected-error @+1 {{passes ('f32'), but the kernel takes ('index')}}
  tile.launch @kernel[%n](%x) : f32
  return
}

// -----

tile.kernel @no_cluster(%x: f32) attributes {warps = 1} {
  // expected-error @+1 {{needs a cluster kernel around it}}
  %sum = tile.cluster_reduce [addf] %x : f32
  tile.return
}

// -----

tile.kernel @slots_of_one_block() attributes {warps = 1} {
  %block = tile.block_index 0
  // expected-error @+1 {{a constant or an argument of that as the number of slots}}
  %row = tile.stash %block : memref<?xf32>
  tile.return
}

// -----

tile.kernel @two_types(%n: index) attributes {warps = 1} {
  // expected-error @+1 {{can only keep and recall tiles of one type}}
  %row = tile.stash %n : memref<?xf32>
  %a = tile.recall %row[%n] : memref<?xf32>, tensor<32xf32>
  %b = tile.recall %row[%n] : memref<?xf32>, tensor<64xf32>
  tile.return
}
