//===- Tile.td - The tile dialect --------------------------*- tablegen -*-===//

#ifndef TILEFLOW_DIALECT_TILE_TD
#define TILEFLOW_DIALECT_TILE_TD

include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlir::tileflow::tile";
  let summary = "Kernels as programs of one block over masked tiles";
  let description = [{
    A tile is a tensor whose sizes are static powers of two, so `arith` and
    `math` apply to it unchanged. A scalar is the same for the whole block, and
    all control flow (`scf`) depends on scalars. Ops take effect in program
    order for the block as a whole; blocks are unordered.

    An access names an array, an origin, and optionally `steps`: a linear map
    from a position in the tile to an offset from the origin. Without `steps`,
    the axes of the tile run along the last dimensions of the array. There are
    no tiles of pointers. A lane whose mask is false touches no memory, and
    loads 0. Integer division never traps, whatever a lane holds.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
}

def Tile_LayoutAttr : AttrDef<Tile_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Says which thread holds which element of a tile";
  let description = [{
    Each bit of the register, lane and warp index, lowest first, is one bit of
    the position along one axis, written `axis:bit`. A lane or warp bit may be
    `_` instead: those threads hold copies, and the one with a 0 there stores.
    Every bit of a position appears exactly once.

    Here a thread holds four adjacent columns, a warp one row of 128, and the
    two warps a row each:

    ```mlir
    tensor<2x128xf32, #tile.layout<register = [1:0, 1:1],
        lane = [1:2, 1:3, 1:4, 1:5, 1:6], warp = [0:0]>>
    ```

    There are five lane bits on a GPU, and no lane or warp bits on a CPU.
  }];
  let parameters = (ins ArrayRefParameter<"LayoutBit">:$registers,
                        ArrayRefParameter<"LayoutBit">:$lanes,
                        ArrayRefParameter<"LayoutBit">:$warps);
  let extraClassDeclaration = [{
    /// The bits of the thread index: lanes, then warps.
    SmallVector<LayoutBit> getThreadBits() const;

    /// The layout of a smaller tile that agrees with this one wherever both
    /// have an element, so that a broadcast between them moves no data.
    LayoutAttr restrictTo(ArrayRef<int64_t> shape) const;

    /// How many adjacent elements lie in a thread's first registers. They run
    /// along getPackAxis(), and are computed on as one vector.
    int64_t getPackSize() const;
    int getPackAxis() const;

    /// The position of a register, relative to the thread's first element.
    SmallVector<int64_t> getPosition(int64_t reg, unsigned rank) const;
    /// The inverse; bits of the position that no register holds are ignored.
    int64_t getRegister(ArrayRef<int64_t> position) const;
  }];
  let hasCustomAssemblyFormat = 1;
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Scalar : AnyTypeOf<[I1, I8, I16, I32, I64, Index, F16, BF16, F32, F64]>;
def Tile_Array : StridedMemRefOf<[Tile_Scalar]>;
def Tile_Tile : StaticShapeTensorOf<[Tile_Scalar]>;
def Tile_Value : AnyTypeOf<[Tile_Scalar, Tile_Tile]>;
def Tile_Mask : AnyTypeOf<[I1, StaticShapeTensorOf<[I1]>]>;
def Tile_Indices : AnyTypeOf<[Index, StaticShapeTensorOf<[Index]>]>;

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

def Tile_KernelOp : Tile_Op<"kernel", [
    FunctionOpInterface, IsolatedFromAbove, HasParent<"::mlir::ModuleOp">]> {
  let summary = "The program of one block";
  let description = [{
    The arguments are scalars and arrays that do not overlap. `warps` sets the
    size of a block on a GPU. Argument attributes promise what the host checked:

    | Attribute | Promise |
    |---|---|
    | `tile.alignment = 16` | The array's address, and each stride but the last, is a multiple of 16 bytes. |
    | `tile.multiple_of = 4` | The index is a multiple of 4. |

    All blocks of a `resident` kernel run at once, and its launch gets fewer if
    the GPU could not hold them. It alone may hold `tile.grid_barrier`, and
    `tile.launch` of kernels with as many warps, whose blocks its own share out.

    The last dimension of the grid of a `cluster` kernel has at most 16 blocks,
    which run at once and may use `tile.cluster_reduce`. `occupancy` limits the
    registers, so that a multiprocessor has enough for that many blocks.

    ```mlir
    tile.kernel @clear(%A: memref<?xf32>, %n: index) {
      tile.return
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs,
                       OptionalAttr<I64Attr>:$warps, UnitAttr:$resident,
                       UnitAttr:$cluster,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$occupancy);
  let regions = (region SizedRegion<1>:$body);
  let extraClassDeclaration = [{
    ArrayRef<Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ArrayRef<Type> getResultTypes() { return getFunctionType().getResults(); }
    Region *getCallableRegion() { return &getBody(); }
    bool hasStash();
  }];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Tile_ReturnOp
    : Tile_Op<"return", [Pure, Terminator, ReturnLike, HasParent<"KernelOp">]> {
  let summary = "Ends a kernel";
  let assemblyFormat = "attr-dict";
}

def Tile_LaunchOp : Tile_Op<"launch", [AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel once for each block of a grid";
  let description = [{
    The grid has any rank, and its last dimension varies fastest. If a size is
    below 1, nothing is launched.

    ```mlir
    tile.launch @clear[%blocks](%A, %n) : memref<?xf32>, index
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Index>:$grid,
                       Variadic<AnyTypeOf<[Tile_Scalar, Tile_Array]>>:$inputs);
  let assemblyFormat = [{
    $kernel `[` $grid `]` `` `(` $inputs `)` attr-dict (`:` type($inputs)^)?
  }];
}

def Tile_GridBarrierOp : Tile_Op<"grid_barrier"> {
  let summary = "Waits for all blocks of a resident kernel, and their writes";
  let assemblyFormat = "attr-dict";
}

def Tile_FaultFlagOp : Tile_Op<"fault_flag"> {
  let summary = "Gives a flag by which a kernel reports a failed check";
  let description = [{
    If a kernel stores 1 in the flag, the call fails with the message.

    ```mlir
    %flag = tile.fault_flag "an index is out of range for 'A'" : memref<i32>
    ```
  }];
  let arguments = (ins StrAttr:$message);
  let results = (outs Res<MemRefRankOf<[I32], [0]>, "", [MemAlloc]>:$flag);
  let assemblyFormat = "$message attr-dict `:` type($flag)";
}

def Tile_CountClustersOp : Tile_Op<"count_clusters"> {
  let summary = "How many clusters of a size the GPU runs at once";
  let description = [{
    Each block is taken to have a multiprocessor to itself. Only the host can
    ask.

    ```mlir
    %clusters = tile.count_clusters %size
    ```
  }];
  let arguments = (ins Index:$size);
  let results = (outs Index:$count);
  let assemblyFormat = "$size attr-dict";
}

def Tile_BlockIndexOp : Tile_Op<"block_index", [Pure]> {
  let summary = "This block's index along one dimension of the grid";
  let description = [{
    ```mlir
    %b = tile.block_index 0
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$dimension);
  let results = (outs Index:$result);
  let assemblyFormat = "$dimension attr-dict";
}

//===----------------------------------------------------------------------===//
// Making and rearranging tiles
//===----------------------------------------------------------------------===//

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "Each element's position along an axis";
  let description = [{
    ```mlir
    %j = tile.iota along 1 : tensor<1x32xindex>
    ```
  }];
  let arguments = (ins I64Attr:$axis);
  let results = (outs StaticShapeTensorOf<[Index]>:$result);
  let assemblyFormat = "`along` $axis attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_MaskOp : Tile_Op<"mask", [Pure]> {
  let summary = "True where the position along an axis is below a bound";
  let description = [{
    ```mlir
    %m = tile.mask %remaining along 1 : tensor<1x32xi1>
    ```
  }];
  let arguments = (ins Index:$bound, I64Attr:$axis);
  let results = (outs StaticShapeTensorOf<[I1]>:$result);
  let assemblyFormat = "$bound `along` $axis attr-dict `:` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_BroadcastOp : Tile_Op<"broadcast", [Pure]> {
  let summary = "Repeats a scalar, or a tile along its axes of size 1";
  let description = [{
    ```mlir
    %t = tile.broadcast %row : tensor<1x32xf32> to tensor<16x32xf32>
    ```
  }];
  let arguments = (ins Tile_Value:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_TransposeOp : Tile_Op<"transpose", [Pure]> {
  let summary = "Permutes the axes of a tile, or changes its layout";
  let description = [{
    Axis `k` of the result is axis `permutation[k]` of the source. The two
    layouts are independent. This is the one op that moves elements between
    threads, which it does through shared memory.

    ```mlir
    %t = tile.transpose %a [1, 0] : tensor<16x32xf32> to tensor<32x16xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, DenseI64ArrayAttr:$permutation);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source $permutation attr-dict `:` type($source) `to` type($result)
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure]> {
  let summary = "Combines a tile along some of its axes";
  let description = [{
    The result has size 1 along those axes, and may be a scalar if one element
    is left. The order of combination is the same on every run.

    ```mlir
    %s = tile.reduce addf %t [1] : tensor<16x32xf32> to tensor<16x1xf32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$combiner, Tile_Tile:$source,
                       DenseI64ArrayAttr:$axes);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = [{
    $combiner $source $axes attr-dict `:` type($source) `to` type($result)
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_ClusterReduceOp : Tile_Op<"cluster_reduce", [
    AllTypesMatch<["terms", "totals"]>]> {
  let summary = "Combines scalars over the blocks of a cluster";
  let description = [{
    Each term has a combiner of its own. Every block of the cluster must get
    here, and all get the same bits.

    ```mlir
    %sum, %max = tile.cluster_reduce [addf, maximumf] %a, %b : f32, f32
    ```
  }];
  let arguments = (ins
      TypedArrayAttrBase<AtomicRMWKindAttr, "combiners">:$combiners,
      Variadic<Tile_Scalar>:$terms);
  let results = (outs Variadic<Tile_Scalar>:$totals);
  let assemblyFormat = [{
    custom<Combiners>($combiners) $terms attr-dict `:` type($terms)
  }];
  let hasVerifier = 1;
}

def Tile_ClusterGatherOp : Tile_Op<"cluster_gather", [
    AllTypesMatch<["values", "gathered"]>]> {
  let summary = "Gives a thread the values of one block of its cluster";
  let description = [{
    This is the step of `tile.cluster_reduce` that leaves the block, in
    per-thread code. All threads of a block pass the same values, and there is a
    `gpu.barrier` between one gather and the next.

    ```mlir
    %theirs = tile.cluster_gather %ours from %block : f32
    ```
  }];
  let arguments = (ins Variadic<Tile_Scalar>:$values, Index:$block);
  let results = (outs Variadic<Tile_Scalar>:$gathered);
  let assemblyFormat = "$values `from` $block attr-dict `:` type($values)";
}

//===----------------------------------------------------------------------===//
// Stashes
//===----------------------------------------------------------------------===//

def Tile_Stash : MemRefRankOf<[Tile_Scalar], [1]>;

def Tile_StashOp : Tile_Op<"stash"> {
  let summary = "Gives room in shared memory for a number of tiles";
  let description = [{
    A stash is like registers that a loop can index. Each thread gets back only
    the elements that it put in, so a stash needs no barrier and has no bank
    conflict. All its tiles have one type. The number of slots is a constant or
    an argument of the kernel.

    ```mlir
    %row = tile.stash %slots : memref<?xbf16>
    tile.keep %x, %row[%k] : memref<?xbf16>, tensor<128x8xbf16>
    %y = tile.recall %row[%k] : memref<?xbf16>, tensor<128x8xbf16>
    ```
  }];
  let arguments = (ins Index:$slots);
  let results = (outs Res<Tile_Stash, "", [MemAlloc]>:$stash);
  let extraClassDeclaration = [{
    /// The type of the tiles; null if there are none.
    RankedTensorType getTileType();
  }];
  let assemblyFormat = "$slots attr-dict `:` type($stash)";
  let hasVerifier = 1;
}

def Tile_KeepOp : Tile_Op<"keep"> {
  let summary = "Puts a tile in a slot of a stash";
  let description = [{
    With `async` the slot is undefined until the next `tile.await`. If the tile
    comes straight from a load, it then passes through no register and the block
    does not wait for it; the array must not change until the `tile.await`.
  }];
  let arguments = (ins Tile_Tile:$value, Arg<Tile_Stash, "", [MemWrite]>:$stash,
                       Index:$slot, UnitAttr:$async);
  let assemblyFormat = [{
    (`async` $async^)? $value `,` $stash `[` $slot `]` attr-dict `:`
    type($stash) `,` type($value)
  }];
  let hasVerifier = 1;
}

def Tile_RecallOp : Tile_Op<"recall"> {
  let summary = "Gives the tile in a slot of a stash";
  let arguments = (ins Arg<Tile_Stash, "", [MemRead]>:$stash, Index:$slot);
  let results = (outs Tile_Tile:$value);
  let assemblyFormat = [{
    $stash `[` $slot `]` attr-dict `:` type($stash) `,` type($value)
  }];
  let hasVerifier = 1;
}

def Tile_AwaitOp : Tile_Op<"await"> {
  let summary = "Waits for every earlier `tile.keep async`";
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

def Tile_AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::mlir::tileflow::tile";
  let description = "An access to a tile, or one element, of an array.";
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::MemRefType>", "getArray">,
    InterfaceMethod<"", "::mlir::OperandRange", "getOrigin">,
    InterfaceMethod<"", "::mlir::AffineMapAttr", "getStepsAttr">,
    InterfaceMethod<"", "::mlir::Value", "getMask">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getMaskMutable">,
    InterfaceMethod<"What is loaded or stored.", "::mlir::Value", "getValue">,
  ];
  let extraClassDeclaration = [{
    /// How far array dimension `dim` moves with each step along `axis`.
    int64_t getStep(unsigned dim, unsigned axis);

    /// The axis along which the elements are adjacent in the array's last
    /// dimension, whatever that dimension's stride.
    std::optional<unsigned> getRowAxis();

    /// The axis along which lanes touch the fewest lines of memory: the row
    /// axis, or the one that goes from pair to pair if rows have two elements.
    std::optional<unsigned> getLaneAxis();
  }];
}

class Tile_AccessOp<string mnemonic, Type indexType>
    : Tile_Op<mnemonic, [Tile_AccessOpInterface, AttrSizedOperandSegments,
        OptionalTypesMatchWith<"the mask has the value's shape", "value", "mask",
                               "::mlir::tileflow::tile::getMaskType($_self)">]> {
  dag where = (ins Variadic<indexType>:$origin,
                   OptionalAttr<AffineMapAttr>:$steps,
                   Optional<Tile_Mask>:$mask);
  string whereFormat = [{
    $array `[` $origin `]` (`steps` $steps^)? (`mask` $mask^)? attr-dict `:`
    type($array) }] # !if(!eq(indexType, Index), "",
                        "(`[` type($origin)^ `]`)?")
    # [{ `,` type($value) }];
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

class Tile_ReadOp<string mnemonic, Type indexType>
    : Tile_AccessOp<mnemonic, indexType> {
  let arguments = !con((ins Arg<Tile_Array, "", [MemRead]>:$array), where);
  let results = (outs Tile_Value:$value);
  let assemblyFormat = whereFormat;
}

class Tile_WriteOp<string mnemonic, Type indexType>
    : Tile_AccessOp<mnemonic, indexType> {
  let arguments = !con(
      (ins Tile_Value:$value, Arg<Tile_Array, "", [MemWrite]>:$array), where);
  let assemblyFormat = "$value `,` " # whereFormat;
}

def Tile_LoadOp : Tile_ReadOp<"load", Index> {
  let summary = "Reads a tile at a scalar origin";
  let description = [{
    ```mlir
    %a = tile.load %A[%i, %j] mask %m : memref<?x?xf32>, tensor<16x32xf32>
    %t = tile.load %A[%j, %i] steps affine_map<(i, j) -> (j, i)>
        : memref<?x?xf32>, tensor<16x32xf32>
    ```
  }];
}

def Tile_StoreOp : Tile_WriteOp<"store", Index> {
  let summary = "Writes a tile at a scalar origin";
  let description = [{
    No two lanes, of this block or another, may write one element. The attribute
    `tile.exclusive` promises that the kernel touches these elements only at the
    same positions in tiles of the same shape, so that they need no barrier.

    ```mlir
    tile.store %c, %C[%i, %j] mask %m : memref<?x?xf32>, tensor<16x32xf32>
    ```
  }];
}

def Tile_GatherOp : Tile_ReadOp<"gather", Tile_Indices> {
  let summary = "Reads a tile whose origin differs from lane to lane";
  let description = [{
    Each part of the origin is a scalar, or a tile that broadcasts to the
    result. Here the rows are scattered, and each is still read contiguously:

    ```mlir
    %a = tile.gather %A[%rows, %j] steps affine_map<(i, j) -> (0, j)>
        : memref<?x?xf32>[tensor<16x1xindex>, index], tensor<16x32xf32>
    ```
  }];
}

def Tile_ScatterOp : Tile_WriteOp<"scatter", Tile_Indices> {
  let summary = "Writes a tile whose lanes may meet";
  let description = [{
    The origin is as for `tile.gather`. Where lanes meet, any one of them wins.

    ```mlir
    tile.scatter %v, %A[%k] steps affine_map<(i) -> (0)>
        : memref<?xf32>[tensor<32xindex>], tensor<32xf32>
    ```
  }];
}

def Tile_AtomicOp : Tile_AccessOp<"atomic", Tile_Indices> {
  let summary = "Combines each lane into its element, atomically";
  let description = [{
    The origin is as for `tile.gather`.

    ```mlir
    tile.atomic addf %v, %H[%bin] steps affine_map<(i) -> (0)>
        : memref<?xf32>[tensor<32xindex>], tensor<32xf32>
    ```
  }];
  let arguments = !con((ins AtomicRMWKindAttr:$combiner, Tile_Value:$value,
      Arg<Tile_Array, "", [MemRead, MemWrite]>:$array), where);
  let assemblyFormat = "$combiner $value `,` " # whereFormat;
}

def Tile_PrefetchOp : Tile_Op<"prefetch"> {
  let summary = "Starts to bring part of a row into the GPU's L2 cache";
  let description = [{
    The `count` elements from the origin on must be adjacent in memory and
    inside the array. It affects speed alone.

    ```mlir
    tile.prefetch %A[%next, %c0], %n : memref<?x?xf32>
    ```
  }];
  let arguments = (ins Tile_Array:$array, Variadic<Index>:$origin,
                       Index:$count);
  let assemblyFormat = [{
    $array `[` $origin `]` `,` $count attr-dict `:` type($array)
  }];
  let hasVerifier = 1;
}

#endif // TILEFLOW_DIALECT_TILE_TD
