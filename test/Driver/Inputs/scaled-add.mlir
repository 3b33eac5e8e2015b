// C[:] = alpha * A + B, with one map for each operator, as a front end gives it.

!matrix = memref<?x?xf32, strided<[?, ?]>>

func.func @scaled_add(%alpha: f32 {df.name = "alpha"},
                      %A: !matrix {df.name = "A"},
                      %B: !matrix {df.name = "B"},
                      %C: !matrix {df.name = "C"},
                      %m: index {df.name = "M", df.symbol},
                      %n: index {df.name = "N", df.symbol}) {
  df.shape %A[%m, %n] : !matrix
  df.shape %B[%m, %n] : !matrix
  df.shape %C[%m, %n] : !matrix
  %T = df.transient "T"(%m, %n) : memref<?x?xf32>
  df.map (%i, %j) in (%m, %n) {
    %a = df.read %A[%i, %j] : !matrix
    %t = arith.mulf %alpha, %a : f32
    df.write %t, %T[%i, %j] : memref<?x?xf32>
  }
  df.map (%i, %j) in (%m, %n) {
    %t = df.read %T[%i, %j] : memref<?x?xf32>
    %b = df.read %B[%i, %j] : !matrix
    %c = arith.addf %t, %b : f32
    df.write %c, %C[%i, %j] : !matrix
  }
  return
}
