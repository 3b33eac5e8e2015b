// RUN: tileflow-opt %s --convert-tile-to-gpu --remarks-filter=tileflow -o /dev/null 2>&1 \
// RUN:   | FileCheck %s

#layout = #tile.layout<register = [0:0, 0:1], lane = [0:2, 0:3, 0:4, 0:5, 0:6], warp = []>
!tile = tensor<128xf32, #layout>

tile.kernel @loads(%A: memref<?xf32> {tile.alignment = 16}, %unaligned: memref<?xf32>,
                   %strided: memref<?xf32, strided<[?]>> {tile.alignment = 16},
                   %four: index {tile.multiple_of = 4}, %any: index) attributes {warps = 1} {
  // CHECK: .mlir:[[@LINE+1]]:{{.*}} takes 16 bytes a thread
  %0 = tile.load %A[%four] : memref<?xf32>, !tile

  %c2 = arith.constant 2 : index
  %two = arith.addi %four, %c2 : index
  // CHECK: .mlir:[[@LINE+1]]:{{.*}} takes 8 bytes a thread: it starts at an offset
  %1 = tile.load %A[%two] : memref<?xf32>, !tile

  // CHECK: .mlir:[[@LINE+1]]:{{.*}} takes 4 bytes a thread: rows are not known to be aligned
  %2 = tile.load %unaligned[%four] : memref<?xf32>, !tile

  // CHECK: .mlir:[[@LINE+1]]:{{.*}} takes 4 bytes a thread: the stride is not known to be 1
  %3 = tile.load %strided[%four] : memref<?xf32, strided<[?]>>, !tile

  %whole = tile.mask %four along 0 : tensor<128xi1, #layout>
  // CHECK: .mlir:[[@LINE+1]]:{{.*}} takes 16 bytes a thread
  %4 = tile.load %A[%four] mask %whole : memref<?xf32>, !tile

  %ragged = tile.mask %any along 0 : tensor<128xi1, #layout>
  // CHECK: .mlir:[[@LINE+1]]:{{.*}} takes 4 bytes a thread: its mask may end inside a vector
  %5 = tile.load %A[%four] mask %ragged : memref<?xf32>, !tile
  tile.return
}
