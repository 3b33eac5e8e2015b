module {
  func.func @scaled_add(%arg0: f32 {df.name = "alpha"}, %arg1: memref<?x?xf32, strided<[?, ?]>> {df.name = "A"}, %arg2: memref<?x?xf32, strided<[?, ?]>> {df.name = "B"}, %arg3: memref<?x?xf32, strided<[?, ?]>> {df.name = "C"}, %arg4: index {df.name = "M", df.symbol}, %arg5: index {df.name = "N", df.symbol}) {
    df.shape %arg1[%arg4, %arg5] : memref<?x?xf32, strided<[?, ?]>>
    df.shape %arg2[%arg4, %arg5] : memref<?x?xf32, strided<[?, ?]>>
    df.shape %arg3[%arg4, %arg5] : memref<?x?xf32, strided<[?, ?]>>
    df.map (%i, %j) in (%arg4, %arg5) {
      %0 = df.read %arg1[%i, %j] : memref<?x?xf32, strided<[?, ?]>>
      %1 = arith.mulf %arg0, %0 : f32
      %2 = df.read %arg2[%i, %j] : memref<?x?xf32, strided<[?, ?]>>
      %3 = arith.addf %1, %2 : f32
      df.write %3, %arg3[%i, %j] : memref<?x?xf32, strided<[?, ?]>>
    }
    return
  }
}

