module {
  tile.kernel @scaled_add_0_aligned(%arg0: index, %arg1: memref<?x?xf32, strided<[?, 1]>> {df.name = "A", tile.alignment = 16 : i64}, %arg2: f32, %arg3: memref<?x?xf32, strided<[?, 1]>> {df.name = "B", tile.alignment = 16 : i64}, %arg4: memref<?x?xf32, strided<[?, 1]>> {df.name = "C", tile.alignment = 16 : i64}) attributes {df.kernel = "scaled_add_0", df.variant = "aligned", df.when = "rows are contiguous and aligned"} {
    %c4 = arith.constant 4 : index
    %c2 = arith.constant 2 : index
    %0 = tile.block_index 0
    %1 = arith.muli %0, %c2 : index
    %2 = arith.subi %arg0, %1 : index
    %3 = tile.block_index 1
    %4 = arith.muli %3, %c4 : index
    %5 = tile.mask %2 along 0 : tensor<2x1xi1>
    %6 = tile.broadcast %5 : tensor<2x1xi1> to tensor<2x4xi1>
    %7 = tile.load %arg1[%1, %4] mask %6 : memref<?x?xf32, strided<[?, 1]>>, tensor<2x4xf32>
    %8 = tile.broadcast %arg2 : f32 to tensor<2x4xf32>
    %9 = arith.mulf %8, %7 : tensor<2x4xf32>
    %10 = tile.load %arg3[%1, %4] mask %6 : memref<?x?xf32, strided<[?, 1]>>, tensor<2x4xf32>
    %11 = arith.addf %9, %10 : tensor<2x4xf32>
    tile.store %11, %arg4[%1, %4] mask %6 : memref<?x?xf32, strided<[?, 1]>>, tensor<2x4xf32>
    tile.return
  }
  tile.kernel @scaled_add_0_unit(%arg0: index, %arg1: index, %arg2: memref<?x?xf32, strided<[?, 1]>> {df.name = "A"}, %arg3: f32, %arg4: memref<?x?xf32, strided<[?, 1]>> {df.name = "B"}, %arg5: memref<?x?xf32, strided<[?, 1]>> {df.name = "C"}) attributes {df.kernel = "scaled_add_0", df.variant = "unit", df.when = "rows are contiguous"} {
    %c4 = arith.constant 4 : index
    %c2 = arith.constant 2 : index
    %0 = tile.block_index 0
    %1 = arith.muli %0, %c2 : index
    %2 = arith.subi %arg0, %1 : index
    %3 = tile.block_index 1
    %4 = arith.muli %3, %c4 : index
    %5 = arith.subi %arg1, %4 : index
    %6 = tile.mask %2 along 0 : tensor<2x1xi1>
    %7 = tile.mask %5 along 1 : tensor<1x4xi1>
    %8 = tile.broadcast %6 : tensor<2x1xi1> to tensor<2x4xi1>
    %9 = tile.broadcast %7 : tensor<1x4xi1> to tensor<2x4xi1>
    %10 = arith.andi %8, %9 : tensor<2x4xi1>
    %11 = tile.load %arg2[%1, %4] mask %10 : memref<?x?xf32, strided<[?, 1]>>, tensor<2x4xf32>
    %12 = tile.broadcast %arg3 : f32 to tensor<2x4xf32>
    %13 = arith.mulf %12, %11 : tensor<2x4xf32>
    %14 = tile.load %arg4[%1, %4] mask %10 : memref<?x?xf32, strided<[?, 1]>>, tensor<2x4xf32>
    %15 = arith.addf %13, %14 : tensor<2x4xf32>
    tile.store %15, %arg5[%1, %4] mask %10 : memref<?x?xf32, strided<[?, 1]>>, tensor<2x4xf32>
    tile.return
  }
  tile.kernel @scaled_add_0_general(%arg0: index, %arg1: index, %arg2: memref<?x?xf32, strided<[?, ?]>> {df.name = "A"}, %arg3: f32, %arg4: memref<?x?xf32, strided<[?, ?]>> {df.name = "B"}, %arg5: memref<?x?xf32, strided<[?, ?]>> {df.name = "C"}) attributes {df.kernel = "scaled_add_0", df.variant = "general", df.when = "no other applies"} {
    %c4 = arith.constant 4 : index
    %c2 = arith.constant 2 : index
    %0 = tile.block_index 0
    %1 = arith.muli %0, %c2 : index
    %2 = arith.subi %arg0, %1 : index
    %3 = tile.block_index 1
    %4 = arith.muli %3, %c4 : index
    %5 = arith.subi %arg1, %4 : index
    %6 = tile.mask %2 along 0 : tensor<2x1xi1>
    %7 = tile.mask %5 along 1 : tensor<1x4xi1>
    %8 = tile.broadcast %6 : tensor<2x1xi1> to tensor<2x4xi1>
    %9 = tile.broadcast %7 : tensor<1x4xi1> to tensor<2x4xi1>
    %10 = arith.andi %8, %9 : tensor<2x4xi1>
    %11 = tile.load %arg2[%1, %4] mask %10 : memref<?x?xf32, strided<[?, ?]>>, tensor<2x4xf32>
    %12 = tile.broadcast %arg3 : f32 to tensor<2x4xf32>
    %13 = arith.mulf %12, %11 : tensor<2x4xf32>
    %14 = tile.load %arg4[%1, %4] mask %10 : memref<?x?xf32, strided<[?, ?]>>, tensor<2x4xf32>
    %15 = arith.addf %13, %14 : tensor<2x4xf32>
    tile.store %15, %arg5[%1, %4] mask %10 : memref<?x?xf32, strided<[?, ?]>>, tensor<2x4xf32>
    tile.return
  }
  func.func @scaled_add(%arg0: f32 {df.name = "alpha"}, %arg1: memref<?x?xf32, strided<[?, ?]>> {df.name = "A"}, %arg2: memref<?x?xf32, strided<[?, ?]>> {df.name = "B"}, %arg3: memref<?x?xf32, strided<[?, ?]>> {df.name = "C"}, %arg4: index {df.name = "M", df.symbol}, %arg5: index {df.name = "N", df.symbol}) {
    df.shape %arg1[%arg4, %arg5] : memref<?x?xf32, strided<[?, ?]>>
    df.shape %arg2[%arg4, %arg5] : memref<?x?xf32, strided<[?, ?]>>
    df.shape %arg3[%arg4, %arg5] : memref<?x?xf32, strided<[?, ?]>>
    %base_buffer, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %arg1 : memref<?x?xf32, strided<[?, ?]>> -> memref<f32>, index, index, index, index, index
    %c1 = arith.constant 1 : index
    %0 = arith.cmpi eq, %strides#1, %c1 : index
    %intptr = memref.extract_aligned_pointer_as_index %arg1 : memref<?x?xf32, strided<[?, ?]>> -> index
    %c-16 = arith.constant -16 : index
    %1 = arith.andi %intptr, %c-16 : index
    %2 = arith.cmpi eq, %1, %intptr : index
    %3 = arith.andi %0, %2 : i1
    %c-4 = arith.constant -4 : index
    %4 = arith.andi %offset, %c-4 : index
    %5 = arith.cmpi eq, %4, %offset : index
    %6 = arith.andi %3, %5 : i1
    %7 = arith.andi %strides#0, %c-4 : index
    %8 = arith.cmpi eq, %7, %strides#0 : index
    %9 = arith.andi %6, %8 : i1
    %reinterpret_cast = memref.reinterpret_cast %arg1 to offset: [0], sizes: [%sizes#0, %sizes#1], strides: [%7, 1] : memref<?x?xf32, strided<[?, ?]>> to memref<?x?xf32, strided<[?, 1]>>
    %assume_align = memref.assume_alignment %reinterpret_cast, 16 : memref<?x?xf32, strided<[?, 1]>>
    %base_buffer_0, %offset_1, %sizes_2:2, %strides_3:2 = memref.extract_strided_metadata %arg2 : memref<?x?xf32, strided<[?, ?]>> -> memref<f32>, index, index, index, index, index
    %10 = arith.cmpi eq, %strides_3#1, %c1 : index
    %11 = arith.andi %9, %10 : i1
    %intptr_4 = memref.extract_aligned_pointer_as_index %arg2 : memref<?x?xf32, strided<[?, ?]>> -> index
    %12 = arith.andi %intptr_4, %c-16 : index
    %13 = arith.cmpi eq, %12, %intptr_4 : index
    %14 = arith.andi %11, %13 : i1
    %15 = arith.andi %offset_1, %c-4 : index
    %16 = arith.cmpi eq, %15, %offset_1 : index
    %17 = arith.andi %14, %16 : i1
    %18 = arith.andi %strides_3#0, %c-4 : index
    %19 = arith.cmpi eq, %18, %strides_3#0 : index
    %20 = arith.andi %17, %19 : i1
    %reinterpret_cast_5 = memref.reinterpret_cast %arg2 to offset: [0], sizes: [%sizes_2#0, %sizes_2#1], strides: [%18, 1] : memref<?x?xf32, strided<[?, ?]>> to memref<?x?xf32, strided<[?, 1]>>
    %assume_align_6 = memref.assume_alignment %reinterpret_cast_5, 16 : memref<?x?xf32, strided<[?, 1]>>
    %base_buffer_7, %offset_8, %sizes_9:2, %strides_10:2 = memref.extract_strided_metadata %arg3 : memref<?x?xf32, strided<[?, ?]>> -> memref<f32>, index, index, index, index, index
    %21 = arith.cmpi eq, %strides_10#1, %c1 : index
    %22 = arith.andi %20, %21 : i1
    %intptr_11 = memref.extract_aligned_pointer_as_index %arg3 : memref<?x?xf32, strided<[?, ?]>> -> index
    %23 = arith.andi %intptr_11, %c-16 : index
    %24 = arith.cmpi eq, %23, %intptr_11 : index
    %25 = arith.andi %22, %24 : i1
    %26 = arith.andi %offset_8, %c-4 : index
    %27 = arith.cmpi eq, %26, %offset_8 : index
    %28 = arith.andi %25, %27 : i1
    %29 = arith.andi %strides_10#0, %c-4 : index
    %30 = arith.cmpi eq, %29, %strides_10#0 : index
    %31 = arith.andi %28, %30 : i1
    %reinterpret_cast_12 = memref.reinterpret_cast %arg3 to offset: [0], sizes: [%sizes_9#0, %sizes_9#1], strides: [%29, 1] : memref<?x?xf32, strided<[?, ?]>> to memref<?x?xf32, strided<[?, 1]>>
    %assume_align_13 = memref.assume_alignment %reinterpret_cast_12, 16 : memref<?x?xf32, strided<[?, 1]>>
    %32 = arith.andi %arg5, %c-4 : index
    %33 = arith.cmpi eq, %32, %arg5 : index
    %34 = arith.andi %31, %33 : i1
    scf.if %34 {
      %c2 = arith.constant 2 : index
      %35 = arith.ceildivsi %arg4, %c2 : index
      %c4 = arith.constant 4 : index
      %36 = arith.ceildivsi %32, %c4 : index
      tile.launch @scaled_add_0_aligned[%35, %36](%arg4, %assume_align, %arg0, %assume_align_6, %assume_align_13) : index, memref<?x?xf32, strided<[?, 1]>>, f32, memref<?x?xf32, strided<[?, 1]>>, memref<?x?xf32, strided<[?, 1]>>
    } else {
      %reinterpret_cast_14 = memref.reinterpret_cast %arg1 to offset: [0], sizes: [%sizes#0, %sizes#1], strides: [%strides#0, 1] : memref<?x?xf32, strided<[?, ?]>> to memref<?x?xf32, strided<[?, 1]>>
      %35 = arith.andi %0, %10 : i1
      %reinterpret_cast_15 = memref.reinterpret_cast %arg2 to offset: [0], sizes: [%sizes_2#0, %sizes_2#1], strides: [%strides_3#0, 1] : memref<?x?xf32, strided<[?, ?]>> to memref<?x?xf32, strided<[?, 1]>>
      %36 = arith.andi %35, %21 : i1
      %reinterpret_cast_16 = memref.reinterpret_cast %arg3 to offset: [0], sizes: [%sizes_9#0, %sizes_9#1], strides: [%strides_10#0, 1] : memref<?x?xf32, strided<[?, ?]>> to memref<?x?xf32, strided<[?, 1]>>
      scf.if %36 {
        %c2 = arith.constant 2 : index
        %37 = arith.ceildivsi %arg4, %c2 : index
        %c4 = arith.constant 4 : index
        %38 = arith.ceildivsi %arg5, %c4 : index
        tile.launch @scaled_add_0_unit[%37, %38](%arg4, %arg5, %reinterpret_cast_14, %arg0, %reinterpret_cast_15, %reinterpret_cast_16) : index, index, memref<?x?xf32, strided<[?, 1]>>, f32, memref<?x?xf32, strided<[?, 1]>>, memref<?x?xf32, strided<[?, 1]>>
      } else {
        %c2 = arith.constant 2 : index
        %37 = arith.ceildivsi %arg4, %c2 : index
        %c4 = arith.constant 4 : index
        %38 = arith.ceildivsi %arg5, %c4 : index
        tile.launch @scaled_add_0_general[%37, %38](%arg4, %arg5, %arg1, %arg0, %arg2, %arg3) : index, index, memref<?x?xf32, strided<[?, ?]>>, f32, memref<?x?xf32, strided<[?, ?]>>, memref<?x?xf32, strided<[?, ?]>>
      }
    }
    return
  }
}

