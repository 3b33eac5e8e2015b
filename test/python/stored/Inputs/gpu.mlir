module attributes {gpu.container_module} {
  gpu.module @scaled_add_0_aligned_module {
    gpu.func @scaled_add_0_aligned(%arg0: index, %arg1: memref<?x?xf32, strided<[?, 1]>> {df.name = "A"}, %arg2: f32, %arg3: memref<?x?xf32, strided<[?, 1]>> {df.name = "B"}, %arg4: memref<?x?xf32, strided<[?, 1]>> {df.name = "C"}, %arg5: index) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
      %thread_id_x = gpu.thread_id  x
      %block_id_x = gpu.block_id  x
      %0 = arith.index_castui %block_id_x : index to i32
      %1 = arith.index_castui %arg5 : index to i32
      %2 = arith.divui %0, %1 : i32
      %3 = arith.muli %2, %1 : i32
      %4 = arith.subi %0, %3 : i32
      %5 = arith.index_castui %4 : i32 to index
      %6 = arith.index_castui %2 : i32 to index
      %c4 = arith.constant 4 : index
      %c2 = arith.constant 2 : index
      %7 = arith.muli %6, %c2 : index
      %8 = arith.subi %arg0, %7 : index
      %c0 = arith.constant 0 : index
      %9 = arith.maxsi %8, %c0 : index
      %10 = arith.minsi %9, %c2 : index
      %11 = arith.index_cast %10 : index to i32
      %12 = arith.andi %thread_id_x, %c4 : index
      %13 = arith.shrui %12, %c2 : index
      %14 = arith.index_cast %13 : index to i32
      %15 = arith.subi %11, %14 : i32
      %c0_i32 = arith.constant 0 : i32
      %16 = arith.cmpi slt, %c0_i32, %15 : i32
      %17 = arith.addi %13, %7 : index
      %18 = arith.muli %5, %c4 : index
      %c3 = arith.constant 3 : index
      %19 = arith.andi %thread_id_x, %c3 : index
      %20 = arith.addi %19, %18 : index
      %21 = vector.broadcast %16 : i1 to vector<1xi1>
      %cst = arith.constant dense<0.000000e+00> : vector<1xf32>
      %22 = vector.maskedload %arg1[%17, %20], %21, %cst {alignment = 4 : i64, tile.streaming} : memref<?x?xf32, strided<[?, 1]>>, vector<1xi1>, vector<1xf32> into vector<1xf32>
      %23 = vector.extract %22[0] : f32 from vector<1xf32>
      %24 = arith.mulf %arg2, %23 : f32
      %25 = vector.maskedload %arg3[%17, %20], %21, %cst {alignment = 4 : i64, tile.streaming} : memref<?x?xf32, strided<[?, 1]>>, vector<1xi1>, vector<1xf32> into vector<1xf32>
      %26 = vector.extract %25[0] : f32 from vector<1xf32>
      %27 = arith.addf %24, %26 : f32
      %c24 = arith.constant 24 : index
      %28 = arith.andi %thread_id_x, %c24 : index
      %29 = arith.cmpi eq, %28, %c0 : index
      %30 = arith.andi %16, %29 : i1
      %31 = vector.broadcast %30 : i1 to vector<1xi1>
      %32 = vector.broadcast %27 : f32 to vector<1xf32>
      vector.maskedstore %arg4[%17, %20], %31, %32 {alignment = 4 : i64} : memref<?x?xf32, strided<[?, 1]>>, vector<1xi1>, vector<1xf32>
      gpu.return
    }
  }
  gpu.module @scaled_add_0_unit_module {
    gpu.func @scaled_add_0_unit(%arg0: index, %arg1: index, %arg2: memref<?x?xf32, strided<[?, 1]>> {df.name = "A"}, %arg3: f32, %arg4: memref<?x?xf32, strided<[?, 1]>> {df.name = "B"}, %arg5: memref<?x?xf32, strided<[?, 1]>> {df.name = "C"}, %arg6: index) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
      %thread_id_x = gpu.thread_id  x
      %block_id_x = gpu.block_id  x
      %0 = arith.index_castui %block_id_x : index to i32
      %1 = arith.index_castui %arg6 : index to i32
      %2 = arith.divui %0, %1 : i32
      %3 = arith.muli %2, %1 : i32
      %4 = arith.subi %0, %3 : i32
      %5 = arith.index_castui %4 : i32 to index
      %6 = arith.index_castui %2 : i32 to index
      %c4 = arith.constant 4 : index
      %c2 = arith.constant 2 : index
      %7 = arith.muli %6, %c2 : index
      %8 = arith.subi %arg0, %7 : index
      %9 = arith.muli %5, %c4 : index
      %10 = arith.subi %arg1, %9 : index
      %c0 = arith.constant 0 : index
      %11 = arith.maxsi %8, %c0 : index
      %12 = arith.minsi %11, %c2 : index
      %13 = arith.index_cast %12 : index to i32
      %14 = arith.andi %thread_id_x, %c4 : index
      %15 = arith.shrui %14, %c2 : index
      %16 = arith.index_cast %15 : index to i32
      %17 = arith.subi %13, %16 : i32
      %c0_i32 = arith.constant 0 : i32
      %18 = arith.cmpi slt, %c0_i32, %17 : i32
      %19 = arith.maxsi %10, %c0 : index
      %20 = arith.minsi %19, %c4 : index
      %21 = arith.index_cast %20 : index to i32
      %c3 = arith.constant 3 : index
      %22 = arith.andi %thread_id_x, %c3 : index
      %23 = arith.index_cast %22 : index to i32
      %24 = arith.subi %21, %23 : i32
      %25 = arith.cmpi slt, %c0_i32, %24 : i32
      %26 = arith.andi %18, %25 : i1
      %27 = arith.addi %15, %7 : index
      %28 = arith.addi %22, %9 : index
      %29 = vector.broadcast %26 : i1 to vector<1xi1>
      %cst = arith.constant dense<0.000000e+00> : vector<1xf32>
      %30 = vector.maskedload %arg2[%27, %28], %29, %cst {alignment = 4 : i64, tile.streaming} : memref<?x?xf32, strided<[?, 1]>>, vector<1xi1>, vector<1xf32> into vector<1xf32>
      %31 = vector.extract %30[0] : f32 from vector<1xf32>
      %32 = arith.mulf %arg3, %31 : f32
      %33 = vector.maskedload %arg4[%27, %28], %29, %cst {alignment = 4 : i64, tile.streaming} : memref<?x?xf32, strided<[?, 1]>>, vector<1xi1>, vector<1xf32> into vector<1xf32>
      %34 = vector.extract %33[0] : f32 from vector<1xf32>
      %35 = arith.addf %32, %34 : f32
      %c24 = arith.constant 24 : index
      %36 = arith.andi %thread_id_x, %c24 : index
      %37 = arith.cmpi eq, %36, %c0 : index
      %38 = arith.andi %26, %37 : i1
      %39 = vector.broadcast %38 : i1 to vector<1xi1>
      %40 = vector.broadcast %35 : f32 to vector<1xf32>
      vector.maskedstore %arg5[%27, %28], %39, %40 {alignment = 4 : i64} : memref<?x?xf32, strided<[?, 1]>>, vector<1xi1>, vector<1xf32>
      gpu.return
    }
  }
  gpu.module @scaled_add_0_general_module {
    gpu.func @scaled_add_0_general(%arg0: index, %arg1: index, %arg2: memref<?x?xf32, strided<[?, ?]>> {df.name = "A"}, %arg3: f32, %arg4: memref<?x?xf32, strided<[?, ?]>> {df.name = "B"}, %arg5: memref<?x?xf32, strided<[?, ?]>> {df.name = "C"}, %arg6: index) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
      %thread_id_x = gpu.thread_id  x
      %block_id_x = gpu.block_id  x
      %0 = arith.index_castui %block_id_x : index to i32
      %1 = arith.index_castui %arg6 : index to i32
      %2 = arith.divui %0, %1 : i32
      %3 = arith.muli %2, %1 : i32
      %4 = arith.subi %0, %3 : i32
      %5 = arith.index_castui %4 : i32 to index
      %6 = arith.index_castui %2 : i32 to index
      %c4 = arith.constant 4 : index
      %c2 = arith.constant 2 : index
      %7 = arith.muli %6, %c2 : index
      %8 = arith.subi %arg0, %7 : index
      %9 = arith.muli %5, %c4 : index
      %10 = arith.subi %arg1, %9 : index
      %c0 = arith.constant 0 : index
      %11 = arith.maxsi %8, %c0 : index
      %12 = arith.minsi %11, %c2 : index
      %13 = arith.index_cast %12 : index to i32
      %14 = arith.andi %thread_id_x, %c4 : index
      %15 = arith.shrui %14, %c2 : index
      %16 = arith.index_cast %15 : index to i32
      %17 = arith.subi %13, %16 : i32
      %c0_i32 = arith.constant 0 : i32
      %18 = arith.cmpi slt, %c0_i32, %17 : i32
      %19 = arith.maxsi %10, %c0 : index
      %20 = arith.minsi %19, %c4 : index
      %21 = arith.index_cast %20 : index to i32
      %c3 = arith.constant 3 : index
      %22 = arith.andi %thread_id_x, %c3 : index
      %23 = arith.index_cast %22 : index to i32
      %24 = arith.subi %21, %23 : i32
      %25 = arith.cmpi slt, %c0_i32, %24 : i32
      %26 = arith.andi %18, %25 : i1
      %27 = arith.addi %15, %7 : index
      %28 = arith.addi %22, %9 : index
      %29 = vector.broadcast %26 : i1 to vector<1xi1>
      %cst = arith.constant dense<0.000000e+00> : vector<1xf32>
      %30 = vector.maskedload %arg2[%27, %28], %29, %cst {alignment = 4 : i64} : memref<?x?xf32, strided<[?, ?]>>, vector<1xi1>, vector<1xf32> into vector<1xf32>
      %31 = vector.extract %30[0] : f32 from vector<1xf32>
      %32 = arith.mulf %arg3, %31 : f32
      %33 = vector.maskedload %arg4[%27, %28], %29, %cst {alignment = 4 : i64} : memref<?x?xf32, strided<[?, ?]>>, vector<1xi1>, vector<1xf32> into vector<1xf32>
      %34 = vector.extract %33[0] : f32 from vector<1xf32>
      %35 = arith.addf %32, %34 : f32
      %c24 = arith.constant 24 : index
      %36 = arith.andi %thread_id_x, %c24 : index
      %37 = arith.cmpi eq, %36, %c0 : index
      %38 = arith.andi %26, %37 : i1
      %39 = vector.broadcast %38 : i1 to vector<1xi1>
      %40 = vector.broadcast %35 : f32 to vector<1xf32>
      vector.maskedstore %arg5[%27, %28], %39, %40 {alignment = 4 : i64} : memref<?x?xf32, strided<[?, ?]>>, vector<1xi1>, vector<1xf32>
      gpu.return
    }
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
      %c1_14 = arith.constant 1 : index
      %c32 = arith.constant 32 : index
      %c0 = arith.constant 0 : index
      %c1_15 = arith.constant 1 : index
      %37 = arith.maxsi %35, %c0 : index
      %38 = arith.maxsi %36, %c0 : index
      %39 = arith.muli %38, %37 : index
      gpu.launch_func  @scaled_add_0_aligned_module::@scaled_add_0_aligned blocks in (%39, %c1_14, %c1_14) threads in (%c32, %c1_14, %c1_14)  args(%arg4 : index, %assume_align : memref<?x?xf32, strided<[?, 1]>>, %arg0 : f32, %assume_align_6 : memref<?x?xf32, strided<[?, 1]>>, %assume_align_13 : memref<?x?xf32, strided<[?, 1]>>, %36 : index)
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
        %c1_17 = arith.constant 1 : index
        %c32 = arith.constant 32 : index
        %c0 = arith.constant 0 : index
        %c1_18 = arith.constant 1 : index
        %39 = arith.maxsi %37, %c0 : index
        %40 = arith.maxsi %38, %c0 : index
        %41 = arith.muli %40, %39 : index
        gpu.launch_func  @scaled_add_0_unit_module::@scaled_add_0_unit blocks in (%41, %c1_17, %c1_17) threads in (%c32, %c1_17, %c1_17)  args(%arg4 : index, %arg5 : index, %reinterpret_cast_14 : memref<?x?xf32, strided<[?, 1]>>, %arg0 : f32, %reinterpret_cast_15 : memref<?x?xf32, strided<[?, 1]>>, %reinterpret_cast_16 : memref<?x?xf32, strided<[?, 1]>>, %38 : index)
      } else {
        %c2 = arith.constant 2 : index
        %37 = arith.ceildivsi %arg4, %c2 : index
        %c4 = arith.constant 4 : index
        %38 = arith.ceildivsi %arg5, %c4 : index
        %c1_17 = arith.constant 1 : index
        %c32 = arith.constant 32 : index
        %c0 = arith.constant 0 : index
        %c1_18 = arith.constant 1 : index
        %39 = arith.maxsi %37, %c0 : index
        %40 = arith.maxsi %38, %c0 : index
        %41 = arith.muli %40, %39 : index
        gpu.launch_func  @scaled_add_0_general_module::@scaled_add_0_general blocks in (%41, %c1_17, %c1_17) threads in (%c32, %c1_17, %c1_17)  args(%arg4 : index, %arg5 : index, %arg1 : memref<?x?xf32, strided<[?, ?]>>, %arg0 : f32, %arg2 : memref<?x?xf32, strided<[?, ?]>>, %arg3 : memref<?x?xf32, strided<[?, ?]>>, %38 : index)
      }
    }
    return
  }
}

