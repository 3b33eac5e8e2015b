// RUN: not tileflow-translate --to-cutile %s 2>&1 | FileCheck %s

tile.kernel @fill(%A: memref<?xf32>, %n: index) {
  %width = arith.constant 128 : index
  %zeros = arith.constant dense<0.0> : tensor<128xf32>
  // CHECK: :[[@LINE+1]]:12: error: 'tile.block_index' op names a dimension that the grid lacks
  %block = tile.block_index 1
  %first = arith.muli %block, %width : index
  %left = arith.subi %n, %first : index
  %mask = tile.mask %left along 0 : tensor<128xi1>
  tile.store %zeros, %A[%first] mask %mask : memref<?xf32>, tensor<128xf32>
  tile.return
}

func.func @clear(%A: memref<?xf32>, %n: index) {
  tile.launch @fill[%n](%A, %n) : memref<?xf32>, index
  return
}
