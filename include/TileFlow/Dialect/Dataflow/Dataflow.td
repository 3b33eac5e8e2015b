//===- Dataflow.td - The df dialect ------------------------*- tablegen -*-===//

#ifndef TILEFLOW_DIALECT_DATAFLOW_TD
#define TILEFLOW_DIALECT_DATAFLOW_TD

include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/ViewLikeInterface.td"

def Dataflow_Dialect : Dialect {
  let name = "df";
  let cppNamespace = "::mlir::tileflow::df";
  let summary = "Array programs as parallel maps over mutable arrays";
  let description = [{
    A program is one public `func.func` with no results. Its arguments are
    arrays (strided memrefs, changed in place), scalars and sizes (`index`).
    Control flow is `scf`. Scalar arithmetic is `arith`, `math` and `complex`,
    in a `df.tasklet` or bare. Distinct array arguments do not overlap.

    Argument attributes describe the calling convention:

    | Attribute | Meaning |
    |---|---|
    | `df.name = "A"` | The keyword, and the name in messages. |
    | `df.unsigned` | The integers of this argument are unsigned. |
    | `df.symbol` | Passed by keyword, or inferred from shapes (`df.shape`). |
    | `df.result` | The caller allocates this array, and returns it. |
    | `df.unit_dim = 0` | The dimension expected to have stride 1; by default the last. It affects speed alone. |

    Every index is checked against its array's shape. The compiler proves the
    check, or moves it ahead of the program, or else masks the access and
    reports the array.

    Combiners are the kinds of `memref.atomic_rmw`, without `assign`: `addf`,
    `addi`, `mulf`, `muli`, `maximumf`, `minimumf`, `maxnumf`, `minnumf`,
    `maxs`, `mins`, `maxu`, `minu`, `andi`, `ori` and `xori`. Complex numbers
    take `addf` alone.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect"];
  let hasRegionArgAttrVerify = 1;
}

class Dataflow_Op<string mnemonic, list<Trait> traits = []>
    : Op<Dataflow_Dialect, mnemonic, traits>;

def Dataflow_Scalar
    : AnyTypeOf<[I1, I8, I16, I32, I64, Index, F16, BF16, F32, F64,
                 Complex<F32>, Complex<F64>]>;
def Dataflow_Array : StridedMemRefOf<[Dataflow_Scalar]>;

//===----------------------------------------------------------------------===//
// Structure
//===----------------------------------------------------------------------===//

def Dataflow_MapOp : Dataflow_Op<"map", [
    AttrSizedOperandSegments, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Runs its body once for each point of a box, in any order";
  let description = [{
    Each index runs from 0 up to its extent; an extent below 1 makes the map
    empty. A map with no index runs once. Maps nest, and an inner extent may
    depend on outer indices or on data.

    Points do not communicate: a read sees what this point wrote, or else the
    array as it was before the map. Several points may change one element only
    by `df.update` with one combiner, by writing one value, or by one `df.write`
    through an index read from data, where the last in row-major order wins.

    Each `reduce` entry gives a result: its initial value combined with what
    every point yields.

    ```mlir
    df.map (%i) in (%m) {
      %sum = df.map (%j) in (%n) reduce(addf %zero : f32) {
        %a = df.read %A[%i, %j] : memref<?x?xf32>
        df.yield %a : f32
      }
      df.write %sum, %S[%i] : memref<?xf32>
    }
    ```

    Scheduling records a power-of-two tile width for each index, as in
    `widths [4, 128]`.

    In canonical form no extent is the constant 1, and a map that holds nothing
    but a rectangular map is joined with it.
  }];
  let arguments = (ins Variadic<Index>:$extents,
                       Variadic<Dataflow_Scalar>:$inits,
                       TypedArrayAttrBase<AtomicRMWKindAttr,
                                          "combiners">:$combiners,
                       OptionalAttr<DenseI64ArrayAttr>:$widths);
  let results = (outs Variadic<Dataflow_Scalar>:$results);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "ValueRange":$extents,
      CArg<"ValueRange", "{}">:$inits,
      CArg<"ArrayRef<arith::AtomicRMWKind>", "{}">:$combiners)>];
  let extraClassDeclaration = [{
    unsigned getRank() { return getExtents().size(); }
    Block::BlockArgListType getIndices() { return getBody()->getArguments(); }
    YieldOp getYield();
    SmallVector<arith::AtomicRMWKind> getCombinerKinds();
  }];
  let hasCustomAssemblyFormat = 1;
  let hasCanonicalizer = 1;
  let hasRegionVerifier = 1;
}

def Dataflow_TaskletOp : Dataflow_Op<"tasklet", [
    RecursiveMemoryEffects, RecursivelySpeculatable,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "A scalar computation that touches no memory";
  let description = [{
    Groups the arithmetic of one statement of the source program. The body uses
    values from outside directly, and may branch and loop.

    ```mlir
    %y = df.tasklet -> f32 {
      %0 = arith.mulf %alpha, %x : f32
      df.yield %0 : f32
    }
    ```
  }];
  let results = (outs Variadic<Dataflow_Scalar>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`->` type($results) $region attr-dict";
  let hasFolder = 1;
  let hasRegionVerifier = 1;
}

def Dataflow_ScopeOp : Dataflow_Op<"scope", [
    RecursiveMemoryEffects, NoRegionArguments,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs its body once, and owns the transients declared in it";
  let description = [{
    The body of a function, map, loop or branch owns its transients in the same
    way. Canonicalisation dissolves a scope into its parent, because storage is
    held only from a transient's first use to its last.

    ```mlir
    df.scope {
      %T = df.transient "T"(%n) : memref<?xf64>
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
  let hasCanonicalizeMethod = 1;
  let hasRegionVerifier = 1;
}

def Dataflow_ResidentOp : Dataflow_Op<"resident", [
    RecursiveMemoryEffects, NoRegionArguments,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs its body on the device, as one kernel";
  let description = [{
    Scheduling makes this op. The body is host code with no transients and no
    checks. At most the given number of blocks share out each of its maps, with
    barriers between.

    ```mlir
    df.resident (%blocks) {
      scf.for %t = %c0 to %steps step %c1 {
      }
    }
    ```
  }];
  let arguments = (ins Index:$blocks);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "` ` `(` $blocks `)` $region attr-dict";
}

def Dataflow_YieldOp : Dataflow_Op<"yield", [
    Pure, Terminator,
    ParentOneOf<["MapOp", "TaskletOp", "ScopeOp", "ResidentOp"]>]> {
  let summary = "Ends the body of a df op";
  let description = [{
    Gives a tasklet its results, or a map this point's term of each reduction.
  }];
  let arguments = (ins Variadic<Dataflow_Scalar>:$values);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ValueRange()); }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

//===----------------------------------------------------------------------===//
// Arrays
//===----------------------------------------------------------------------===//

def Dataflow_TransientOp : Dataflow_Op<"transient", [
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "Declares a temporary array";
  let description = [{
    The array starts undefined, and lives to the end of the enclosing region.
    There is one operand for each `?` of the type; a negative size counts as 0.
    Inside a map each point has an array of its own. The compiler chooses the
    storage (none, registers or workspace) and the strides.

    ```mlir
    %T = df.transient "T"(%m, %n) : memref<?x?xf32>
    %s = df.transient "s"() : memref<f64>
    ```
  }];
  let arguments = (ins StrAttr:$name, Variadic<Index>:$sizes);
  let results = (outs Res<Dataflow_Array, "", [MemAlloc]>:$array);
  let assemblyFormat = "$name `` `(` $sizes `)` attr-dict `:` type($array)";
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def Dataflow_ShapeOp : Dataflow_Op<"shape", [
    HasParent<"::mlir::func::FuncOp">]> {
  let summary = "States the shape of an array argument";
  let description = [{
    Callers infer symbols from it, allocate results by it, and refuse an array
    of another shape; a negative size counts as 0. The sizes are integer
    arithmetic on the program's scalar arguments, one for each dimension.

    ```mlir
    df.shape %A[%m, %n] : memref<?x?xf32, strided<[?, ?]>>
    ```
  }];
  let arguments = (ins Dataflow_Array:$array, Variadic<Index>:$sizes);
  let assemblyFormat = "$array `[` $sizes `]` attr-dict `:` type($array)";
  let hasVerifier = 1;
}

def Dataflow_PartsOp : Dataflow_Op<"parts", [Pure, ViewLikeOpInterface]> {
  let summary = "Views an array of complex numbers as pairs of reals";
  let description = [{
    The view has one more dimension, the last, in which 0 is the real part and 1
    the imaginary part. `df-split-complex` makes these views, in host code.

    ```mlir
    %P = df.parts %Z : memref<?xcomplex<f32>>
        to memref<?x2xf32, strided<[2, 1]>>
    ```
  }];
  let arguments = (ins StridedMemRefOf<[Complex<F32>, Complex<F64>]>:$source);
  let results = (outs Dataflow_Array:$view);
  let builders = [OpBuilder<(ins "Value":$source)>];
  let extraClassDeclaration = "Value getViewSource() { return getSource(); }";
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($view)";
  let hasVerifier = 1;
}

def Dataflow_AssertOp : Dataflow_Op<"assert", [
    MemoryEffects<[MemWrite<Resource<"::mlir::tileflow::df::FaultResource">>]>]> {
  let summary = "Makes the call fail unless a condition holds";
  let description = [{
    Outside a map, the program stops here. Inside one, execution goes on, and
    the failure is reported at the next synchronisation. The message is
    prefixed with the source line.

    ```mlir
    df.assert %ok, "an index is out of range for 'A'"
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
  let hasCanonicalizeMethod = 1;
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

def Dataflow_AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::mlir::tileflow::df";
  let description = "An access to one element of an array.";
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::MemRefType>", "getArray">,
    InterfaceMethod<"", "::mlir::OpOperand &", "getArrayMutable">,
    InterfaceMethod<"", "::mlir::AffineMap", "getMap">,
    InterfaceMethod<"", "void", "setMap", (ins "::mlir::AffineMap":$map)>,
    InterfaceMethod<"", "::mlir::OperandRange", "getMapOperands">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getMapOperandsMutable">,
  ];
}

class Dataflow_AccessOp<string mnemonic, string value>
    : Dataflow_Op<mnemonic, [Dataflow_AccessOpInterface,
        TypesMatchWith<"the value has the array's element type", "array", value,
            "::llvm::cast<::mlir::MemRefType>($_self).getElementType()">]> {
  defvar subscripts = [{
    $array `` custom<Subscripts>($map, $mapOperands) attr-dict `:` type($array)
  }];
  string subscriptsFormat = subscripts;
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def Dataflow_ReadOp : Dataflow_AccessOp<"read", "result"> {
  let summary = "Reads one element";
  let description = [{
    Each subscript is a linear expression of `index` values. An indirect access
    names a loaded value in one subscript, and the others stay linear.
    Canonicalisation folds additions and constant factors into the subscripts.

    ```mlir
    %a = df.read %A[%i + 1, %j * 2] : memref<?x?xf32>
    ```
  }];
  let arguments = (ins Arg<Dataflow_Array, "", [MemRead]>:$array,
                       AffineMapAttr:$map, Variadic<Index>:$mapOperands);
  let results = (outs Dataflow_Scalar:$result);
  let assemblyFormat = subscriptsFormat;
}

def Dataflow_WriteOp : Dataflow_AccessOp<"write", "value"> {
  let summary = "Writes one element";
  let description = [{
    ```mlir
    df.write %c, %C[%i, %j] : memref<?x?xf32>
    ```
  }];
  let arguments = (ins Dataflow_Scalar:$value,
                       Arg<Dataflow_Array, "", [MemWrite]>:$array,
                       AffineMapAttr:$map, Variadic<Index>:$mapOperands);
  let assemblyFormat = "$value `,` " # subscriptsFormat;
}

def Dataflow_UpdateOp : Dataflow_AccessOp<"update", "value"> {
  let summary = "Combines a value into an element that other points may update";
  let description = [{
    This is the conflicting write. It becomes a plain read and write where no
    two points meet, a reduction where the subscripts omit map indices, and an
    atomic otherwise. The element's old value takes part in all three.

    ```mlir
    df.update addf %a, %S[%i] : memref<?xf32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$combiner, Dataflow_Scalar:$value,
                       Arg<Dataflow_Array, "", [MemRead, MemWrite]>:$array,
                       AffineMapAttr:$map, Variadic<Index>:$mapOperands);
  let assemblyFormat = "$combiner $value `,` " # subscriptsFormat;
}

//===----------------------------------------------------------------------===//
// Libraries
//===----------------------------------------------------------------------===//

def Dataflow_GemmOp : Dataflow_Op<"gemm", [AttrSizedOperandSegments]> {
  let summary = "Offers a matrix product to BLAS or cuBLAS";
  let description = [{
    Computes `result = alpha * left @ right + beta * result` and gives true. If
    the strides or the element type do not suit the library, it changes nothing
    and gives false. Only the host can run it.

    The dimensions of `left` are (batch, rows, depth), those of `right` (batch,
    depth, columns), and those of `result` (batch, rows, columns). The batch has
    the given number of dimensions, and each other group at least one, as the
    ranks imply. `result` overlaps neither operand, and is not read if `beta` is
    0. Operands of 16-bit floats take a result of `f32`. A complex scale is
    given as its two parts.

    With the attribute `df.symmetric`, and if the first rows of `left` are the
    first columns of `right`, it may leave out what lies below the diagonal of
    the largest square at the start of `result`.

    ```mlir
    %done = df.gemm %A, %B into %C batch 1 alpha(%one) beta(%zero) : (f32), (f32),
        memref<?x?x?xf32>, memref<?x?x?xf32>, memref<?x?x?xf32>
    ```
  }];
  let arguments = (ins Arg<Dataflow_Array, "", [MemRead]>:$left,
                       Arg<Dataflow_Array, "", [MemRead]>:$right,
                       Arg<Dataflow_Array, "", [MemRead, MemWrite]>:$result,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$batch,
                       Variadic<AnyTypeOf<[F32, F64]>>:$alpha,
                       Variadic<AnyTypeOf<[F32, F64]>>:$beta);
  let results = (outs I1:$done);
  let extraClassDeclaration = [{
    /// The number of dimensions in the batch, rows, columns and depth.
    std::array<int64_t, 4> getGroupRanks();
  }];
  let assemblyFormat = [{
    $left `,` $right `into` $result `batch` $batch `alpha` `(` $alpha `)`
    `beta` `(` $beta `)` attr-dict `:` `(` type($alpha) `)` `,`
    `(` type($beta) `)` `,` type($left) `,` type($right) `,` type($result)
  }];
  let hasVerifier = 1;
}

def Dataflow_CholeskyOp : Dataflow_Op<"cholesky"> {
  let summary = "Factors a Hermitian matrix in place, by LAPACK or cuSOLVER";
  let description = [{
    Replaces the upper triangle of `A` by the `U` for which `A = Uᴴ U`, and
    leaves the rest undefined. To the library, which reads columns, this is the
    lower factor. The status becomes 0, or something else if the matrix is not
    positive definite. Only the host can run it, and both arrays are transients.

    ```mlir
    df.cholesky %A status %S : memref<?x?xf64>, memref<i32>
    ```
  }];
  let arguments = (ins
      Arg<MemRefRankOf<[Dataflow_Scalar], [2]>, "", [MemRead, MemWrite]>:$matrix,
      Arg<MemRefRankOf<[I32], [0]>, "", [MemWrite]>:$status);
  let assemblyFormat = [{
    $matrix `status` $status attr-dict `:` type($matrix) `,` type($status)
  }];
  let hasVerifier = 1;
}

def Dataflow_SolveOp : Dataflow_Op<"solve"> {
  let summary = "Solves linear systems in place, by LAPACK or cuSOLVER";
  let description = [{
    Replaces `B` by `B A⁻¹`, so each row of `B` is one right-hand side, and
    leaves `A` undefined. The status becomes 0, or something else if `A` is
    singular. Only the host can run it, and all three arrays are transients.

    ```mlir
    df.solve %A, %B status %S : memref<?x?xf64>, memref<?x?xf64>, memref<i32>
    ```
  }];
  let arguments = (ins
      Arg<MemRefRankOf<[Dataflow_Scalar], [2]>, "", [MemRead, MemWrite]>:$matrix,
      Arg<MemRefRankOf<[Dataflow_Scalar], [2]>, "", [MemRead, MemWrite]>:$sides,
      Arg<MemRefRankOf<[I32], [0]>, "", [MemWrite]>:$status);
  let assemblyFormat = [{
    $matrix `,` $sides `status` $status attr-dict `:` type($matrix) `,`
    type($sides) `,` type($status)
  }];
  let hasVerifier = 1;
}

#endif // TILEFLOW_DIALECT_DATAFLOW_TD
