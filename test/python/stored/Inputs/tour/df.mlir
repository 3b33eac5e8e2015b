module {
  func.func @tour(%arg0: memref<?x?xf64, strided<[?, ?]>> {df.name = "A"}, %arg1: memref<?xi64, strided<[?]>> {df.name = "at"}, %arg2: memref<?xf64, strided<[?]>> {df.name = "H"}, %arg3: memref<?x?xf64, strided<[?, ?]>> {df.name = "S"}, %arg4: memref<?xf64, strided<[?]>> {df.name = "R"}, %arg5: memref<?xf64, strided<[?]>> {df.name = "C"}, %arg6: index {df.name = "M", df.symbol}, %arg7: index {df.name = "N", df.symbol}) {
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f64
    %c0_i32 = arith.constant 0 : i32
    %cst_0 = arith.constant 0xFFF0000000000000 : f64
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    df.shape %arg0[%arg6, %arg7] : memref<?x?xf64, strided<[?, ?]>>
    df.shape %arg5[%arg6] : memref<?xf64, strided<[?]>>
    df.shape %arg2[%arg7] : memref<?xf64, strided<[?]>>
    df.shape %arg4[%arg6] : memref<?xf64, strided<[?]>>
    df.shape %arg3[%arg7, %arg7] : memref<?x?xf64, strided<[?, ?]>>
    df.shape %arg1[%arg6] : memref<?xi64, strided<[?]>>
    df.scope {
      %S_slice = df.transient "S_slice"(%arg7, %arg7) : memref<?x?xf64>
      %transpose_A = df.transient "transpose_A"(%arg7, %arg6) : memref<?x?xf64>
      df.map (%i) in (%arg6) {
        df.scope {
          %__sym___tmp_7_10_r = df.transient "__sym___tmp_7_10_r"() : memref<i64>
          %__tmp0 = df.transient "__tmp0"() : memref<f64>
          %1 = df.read %arg0[%i, %c0] : memref<?x?xf64, strided<[?, ?]>>
          df.write %1, %__tmp0[] : memref<f64>
          %2 = df.read %arg1[%i] : memref<?xi64, strided<[?]>>
          df.write %2, %__sym___tmp_7_10_r[] : memref<i64>
          %3 = df.read %__sym___tmp_7_10_r[] : memref<i64>
          %4 = arith.index_cast %3 : i64 to index
          %5 = arith.cmpi slt, %4, %c0 : index
          %6 = arith.addi %4, %arg7 : index
          %7 = arith.select %5, %6, %4 : index
          %8 = df.read %__tmp0[] : memref<f64>
          df.update addf %8, %arg2[%7] : memref<?xf64, strided<[?]>>
        }
      }
      df.map (%i, %j) in (%arg7, %arg6) {
        %1 = df.read %arg0[%j, %i] : memref<?x?xf64, strided<[?, ?]>>
        df.write %1, %transpose_A[%i, %j] : memref<?x?xf64>
      }
      df.map (%i, %j) in (%arg7, %arg7) {
        df.write %cst, %S_slice[%i, %j] : memref<?x?xf64>
      }
      df.map (%i, %j, %k) in (%arg7, %arg7, %arg6) {
        %1 = df.read %transpose_A[%i, %k] : memref<?x?xf64>
        %2 = df.read %arg0[%k, %j] : memref<?x?xf64, strided<[?, ?]>>
        %3 = arith.mulf %1, %2 : f64
        df.update addf %3, %S_slice[%i, %j] : memref<?x?xf64>
      }
      %A_slice = df.transient "A_slice"(%arg6, %arg7) : memref<?x?xf64>
      %B = df.transient "B"(%arg6, %arg7) : memref<?x?xf64>
      %B_times_B = df.transient "B_times_B"(%arg6, %arg7) : memref<?x?xf64>
      %C_slice = df.transient "C_slice"(%arg6) : memref<?xf64>
      %H_slice = df.transient "H_slice"(%arg7) : memref<?xf64>
      %R_slice = df.transient "R_slice"(%arg6) : memref<?xf64>
      %cholesky_S = df.transient "cholesky_S"(%arg7, %arg7) : memref<?x?xf64>
      %max_A = df.transient "max_A"(%arg6) : memref<?xf64>
      df.map (%i, %j) in (%arg7, %arg7) {
        %1 = df.read %S_slice[%i, %j] : memref<?x?xf64>
        df.write %1, %arg3[%i, %j] : memref<?x?xf64, strided<[?, ?]>>
      }
      %factor = df.transient "factor"(%arg7, %arg7) : memref<?x?xf64>
      df.map (%i, %j) in (%arg7, %arg7) {
        %1 = arith.cmpi sge, %i, %j : index
        scf.if %1 {
          %2 = df.read %arg3[%i, %j] : memref<?x?xf64, strided<[?, ?]>>
          df.write %2, %factor[%j, %i] : memref<?x?xf64>
        }
      }
      %status = df.transient "status"() : memref<i32>
      df.cholesky %factor status %status : memref<?x?xf64>, memref<i32>
      df.map {
        %1 = df.read %status[] : memref<i32>
        %2 = arith.cmpi eq, %1, %c0_i32 : i32
        df.assert %2, "the matrix is not positive definite"
      }
      df.map (%i, %j) in (%arg7, %arg7) {
        %1 = arith.cmpi sge, %i, %j : index
        %2 = scf.if %1 -> (f64) {
          %3 = df.read %factor[%j, %i] : memref<?x?xf64>
          scf.yield %3 : f64
        } else {
          scf.yield %cst : f64
        }
        df.write %2, %cholesky_S[%i, %j] : memref<?x?xf64>
      }
      %factors = df.transient "factors"(%arg7, %arg7) : memref<?x?xf64>
      %unknowns = df.transient "unknowns"(%arg7) : memref<1x?xf64>
      df.map (%i, %j) in (%arg7, %arg7) {
        %1 = df.read %cholesky_S[%i, %j] : memref<?x?xf64>
        df.write %1, %factors[%j, %i] : memref<?x?xf64>
      }
      df.map (%i) in (%arg7) {
        %1 = df.read %arg2[%i] : memref<?xf64, strided<[?]>>
        df.write %1, %unknowns[%c0, %i] : memref<1x?xf64>
      }
      %status_1 = df.transient "status"() : memref<i32>
      df.solve %factors, %unknowns status %status_1 : memref<?x?xf64>, memref<1x?xf64>, memref<i32>
      df.map {
        %1 = df.read %status_1[] : memref<i32>
        %2 = arith.cmpi eq, %1, %c0_i32 : i32
        df.assert %2, "the matrix is singular"
      }
      df.map (%i) in (%arg7) {
        %1 = df.read %unknowns[%c0, %i] : memref<1x?xf64>
        df.write %1, %H_slice[%i] : memref<?xf64>
      }
      df.map (%i) in (%arg7) {
        %1 = df.read %H_slice[%i] : memref<?xf64>
        df.write %1, %arg2[%i] : memref<?xf64, strided<[?]>>
      }
      %0 = arith.cmpi sgt, %arg7, %c0 : index
      df.assert %0, "cannot take the maximum of an empty axis"
      df.map (%i) in (%arg6) {
        df.write %cst_0, %max_A[%i] : memref<?xf64>
      }
      df.map (%i, %j) in (%arg6, %arg7) {
        %1 = df.read %arg0[%i, %j] : memref<?x?xf64, strided<[?, ?]>>
        df.update maximumf %1, %max_A[%i] : memref<?xf64>
      }
      df.map (%i, %j) in (%arg6, %arg7) {
        %1 = df.read %arg0[%i, %j] : memref<?x?xf64, strided<[?, ?]>>
        %2 = df.read %max_A[%i] : memref<?xf64>
        %3 = df.tasklet -> f64 {
          %4 = arith.subf %1, %2 : f64
          df.yield %4 : f64
        }
        df.write %3, %B[%i, %j] : memref<?x?xf64>
      }
      df.map (%i, %j) in (%arg6, %arg7) {
        %1 = df.read %B[%i, %j] : memref<?x?xf64>
        %2 = df.read %B[%i, %j] : memref<?x?xf64>
        %3 = df.tasklet -> f64 {
          %4 = arith.mulf %1, %2 : f64
          df.yield %4 : f64
        }
        df.write %3, %B_times_B[%i, %j] : memref<?x?xf64>
      }
      df.map (%i) in (%arg6) {
        df.write %cst, %R_slice[%i] : memref<?xf64>
      }
      df.map (%i, %j) in (%arg6, %arg7) {
        %1 = df.read %B_times_B[%i, %j] : memref<?x?xf64>
        df.update addf %1, %R_slice[%i] : memref<?xf64>
      }
      df.map (%i) in (%arg6) {
        %1 = df.read %R_slice[%i] : memref<?xf64>
        df.write %1, %arg4[%i] : memref<?xf64, strided<[?]>>
      }
      df.map (%i, %j) in (%arg6, %arg7) {
        %1 = df.read %B[%i, %j] : memref<?x?xf64>
        %2 = df.read %arg4[%i] : memref<?xf64, strided<[?]>>
        %3 = df.tasklet -> f64 {
          %4 = arith.divf %1, %2 : f64
          df.yield %4 : f64
        }
        df.write %3, %A_slice[%i, %j] : memref<?x?xf64>
      }
      df.map (%i, %j) in (%arg6, %arg7) {
        %1 = df.read %A_slice[%i, %j] : memref<?x?xf64>
        df.write %1, %arg0[%i, %j] : memref<?x?xf64, strided<[?, ?]>>
      }
      df.scope {
        %1 = df.read %arg4[%c0] : memref<?xf64, strided<[?]>>
        df.write %1, %C_slice[%c0] : memref<?xf64>
        scf.for %arg8 = %c1 to %arg6 step %c1 {
          %2 = df.read %arg4[%arg8] : memref<?xf64, strided<[?]>>
          %3 = arith.subi %arg8, %c1 : index
          %4 = df.read %C_slice[%3] : memref<?xf64>
          %5 = df.tasklet -> f64 {
            %6 = arith.addf %2, %4 : f64
            df.yield %6 : f64
          }
          df.write %5, %C_slice[%arg8] : memref<?xf64>
        }
      }
      df.map (%i) in (%arg6) {
        %1 = df.read %C_slice[%i] : memref<?xf64>
        df.write %1, %arg5[%i] : memref<?xf64, strided<[?]>>
      }
      scf.for %arg8 = %c0 to %c3 step %c1 {
        %1 = arith.subi %arg7, %c2 : index
        %H_slice_plus_H_slice = df.transient "H_slice_plus_H_slice"(%1) : memref<?xf64>
        df.map (%i) in (%1) {
          %2 = arith.addi %i, %c2 : index
          %3 = df.read %arg2[%2] : memref<?xf64, strided<[?]>>
          %4 = df.read %arg2[%i] : memref<?xf64, strided<[?]>>
          %5 = df.tasklet -> f64 {
            %6 = arith.addf %3, %4 : f64
            df.yield %6 : f64
          }
          df.write %5, %H_slice_plus_H_slice[%i] : memref<?xf64>
        }
        df.map (%i) in (%1) {
          %2 = df.read %H_slice_plus_H_slice[%i] : memref<?xf64>
          %3 = arith.addi %i, %c1 : index
          df.write %2, %arg2[%3] : memref<?xf64, strided<[?]>>
        }
      }
    }
    return
  }
}

