"""Small programs that between them use each part of the calling convention."""

_TYPES = """
!matrix = memref<?x?xf32, strided<[?, ?]>>
!vector = memref<?xf32, strided<[?]>>
"""

_SCALED_ADD = """
func.func @scaled_add(%alpha: f32 {df.name = "alpha"}, %A: !matrix {df.name = "A"},
                      %B: !matrix {df.name = "B"}, %C: !matrix {df.name = "C"},
                      %m: index {df.name = "M", df.symbol},
                      %n: index {df.name = "N", df.symbol}) {
  df.shape %A[%m, %n] : !matrix
  df.shape %B[%m, %n] : !matrix
  df.shape %C[%m, %n] : !matrix
  df.map (%i, %j) in (%m, %n) {
    %a = df.read %A[%i, %j] : !matrix
    %b = df.read %B[%i, %j] : !matrix
    %p = arith.mulf %alpha, %a : f32
    %c = arith.addf %p, %b : f32
    df.write %c, %C[%i, %j] : !matrix
  }
  return
}
"""

# D = A[1:] - A[:-1], where A's type demands that it is dense.
_DIFFERENCES = """
func.func @differences(%A: memref<?xf32> {df.name = "A"},
                       %D: !vector {df.name = "D", df.result},
                       %n: index {df.name = "N", df.symbol},
                       %pitch: index {df.name = "pitch", df.symbol}) {
  %one = arith.constant 1 : index
  %longer = arith.addi %n, %one : index
  df.shape %A[%longer] : memref<?xf32>
  df.shape %D[%n] : !vector
  df.map (%i) in (%n) {
    %left = df.read %A[%i] : memref<?xf32>
    %right = df.read %A[%i + 1] : memref<?xf32>
    %d = arith.subf %right, %left : f32
    df.write %d, %D[%i] : !vector
  }
  return
}
"""

_GATHER = """
!indices = memref<?xi64, strided<[?]>>
func.func @gather(%A: !vector {df.name = "A"}, %I: !indices {df.name = "I"},
                  %B: !vector {df.name = "B"}, %m: index {df.name = "M", df.symbol},
                  %n: index {df.name = "N", df.symbol}) {
  df.shape %A[%m] : !vector
  df.shape %I[%n] : !indices
  df.shape %B[%n] : !vector
  df.map (%i) in (%n) {
    %k = df.read %I[%i] : !indices
    %index = arith.index_cast %k : i64 to index
    %a = df.read %A[%index] : !vector
    df.write %a, %B[%i] : !vector
  }
  return
}
"""

# A[:] = A[::-1], which needs workspace.
_REVERSE = """
func.func @reverse(%A: !vector {df.name = "A"}, %n: index {df.name = "N", df.symbol}) {
  df.shape %A[%n] : !vector
  %T = df.transient "T"(%n) : memref<?xf32>
  df.map (%i) in (%n) {
    %a = df.read %A[%i] : !vector
    df.write %a, %T[%i] : memref<?xf32>
  }
  df.map (%i) in (%n) {
    %t = df.read %T[%n - %i - 1] : memref<?xf32>
    df.write %t, %A[%i] : !vector
  }
  return
}
"""

# A[:] = A[::-1] + 1, as a time loop that no fusion removes.
_STEPS = """
func.func @steps(%A: !vector {df.name = "A"}, %steps: index {df.name = "steps", df.symbol},
                 %n: index {df.name = "N", df.symbol}) {
  df.shape %A[%n] : !vector
  %first = arith.constant 0 : index
  %stride = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  scf.for %step = %first to %steps step %stride {
    %T = df.transient "T"(%n) : memref<?xf32>
    df.map (%i) in (%n) {
      %a = df.read %A[%i] : !vector
      %t = arith.addf %a, %one : f32
      df.write %t, %T[%i] : memref<?xf32>
    }
    df.map (%i) in (%n) {
      %t = df.read %T[%n - %i - 1] : memref<?xf32>
      df.write %t, %A[%i] : !vector
    }
  }
  return
}
"""

_FILL = """
!array = memref<?xTYPE, strided<[?]>>
func.func @fill_DTYPE(%x: TYPE {df.name = "x"SIGN}, %A: !array {df.name = "A"SIGN},
                      %n: index {df.name = "N", df.symbol}) {
  df.shape %A[%n] : !array
  df.map (%i) in (%n) {
    df.write %x, %A[%i] : !array
  }
  return
}
"""

FILL_TYPES = {
    "bool": "i1",
    "int8": "i8",
    "uint16": "i16",
    "int32": "i32",
    "uint64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}

PROGRAMS = {
    "scaled_add": _TYPES + _SCALED_ADD,
    "differences": _TYPES + _DIFFERENCES,
    "gather": _TYPES + _GATHER,
    "reverse": _TYPES + _REVERSE,
    "steps": _TYPES + _STEPS,
    **{
        f"fill_{dtype}": _FILL.replace("DTYPE", dtype)
        .replace("TYPE", element)
        .replace("SIGN", ", df.unsigned" if dtype.startswith("u") else "")
        for dtype, element in FILL_TYPES.items()
    },
}
