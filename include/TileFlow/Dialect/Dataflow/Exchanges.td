//===- Exchanges.td - The df ops of halo exchanges ---------*- tablegen -*-===//

#ifndef TILEFLOW_DIALECT_DATAFLOW_EXCHANGES_TD
#define TILEFLOW_DIALECT_DATAFLOW_EXCHANGES_TD

include "TileFlow/Dialect/Dataflow/Dataflow.td"

defvar Communicates = MemoryEffects<[
    MemWrite<Resource<"::mlir::tileflow::df::RanksResource">>]>;
defvar ExchangedArrays = Arg<Variadic<Dataflow_Array>, "", [MemRead, MemWrite]>;

def Dataflow_HaloOp : Dataflow_Op<"halo"> {
  let summary = "Declares that part of an array copies other ranks' points";
  let description = [{
    Along the given dimension, the indices from `owned` on are the halo, which
    the handler fills. `df-place-exchanges` makes every read see the owners'
    values, and removes this op.

    It stands in the block of an argument or transient, before any use but
    `df.shape`. The arrays of one handler have the same `owned`. With `current`,
    an argument's halo is up to date on entry, and again on exit.

    ```mlir
    df.halo %A dim 0 from %owned via %cells current : memref<?x?xf64>
    ```
  }];
  let arguments = (ins Dataflow_Array:$array,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$dim,
                       Index:$owned, I64:$handler, UnitAttr:$current);
  let assemblyFormat = [{
    $array `dim` $dim `from` $owned `via` $handler (`current` $current^)?
    attr-dict `:` type($array)
  }];
  let hasVerifier = 1;
}

def Dataflow_ExchangeStartOp
    : Dataflow_Op<"exchange_start", [AttrSizedOperandSegments, Communicates]> {
  let summary = "Begins to exchange the halos of arrays";
  let description = [{
    The handler is an `i64` argument marked `df.handler`, which holds the
    address of a `TileFlowHandler`. It sees each array with the dimension in
    `dims`, by default 0, moved to the front. Only the host can run this op.

    Up to the one `df.exchange_wait`, later in the block, the handler may read
    the owned points and write the others. If `owned` is given, the halos begin
    there. No pass changes the order of starts and waits, which all ranks share.

    ```mlir
    %x = df.exchange_start %cells(%A, %B) dims [0, 1] owned %n
        : memref<?xf64>, memref<?x?xf32>
    ```
  }];
  let arguments = (ins I64:$handler, ExchangedArrays:$arrays,
                       Optional<Index>:$owned,
                       OptionalAttr<DenseI64ArrayAttr>:$dims);
  let results = (outs I64:$handle);
  let assemblyFormat = [{
    $handler `` `(` $arrays `)` (`dims` $dims^)? (`owned` $owned^)? attr-dict
    `:` type($arrays)
  }];
  let extraClassDeclaration = [{
    /// The dimension that holds the halo of the array at `position`.
    unsigned getDim(unsigned position) {
      return getDims() ? (*getDims())[position] : 0;
    }
    ExchangeWaitOp getWait();
  }];
  let hasVerifier = 1;
}

def Dataflow_ExchangeWaitOp : Dataflow_Op<"exchange_wait", [Communicates]> {
  let summary = "Waits until the halos of an exchange have arrived";
  let description = [{
    The arrays are those of the start.

    ```mlir
    df.exchange_wait %x(%A, %B) : memref<?xf64>, memref<?x?xf32>
    ```
  }];
  let arguments = (ins I64:$handle, ExchangedArrays:$arrays);
  let assemblyFormat = "$handle `` `(` $arrays `)` attr-dict `:` type($arrays)";
  let extraClassDeclaration = [{
    ExchangeStartOp getStart();
  }];
  let hasVerifier = 1;
}

def Dataflow_ExchangeCompareOp
    : Dataflow_Op<"exchange_compare", [Communicates]> {
  let summary = "Fails unless all ranks have compiled the same exchanges";
  let description = [{
    Gives the handler a text that lists the exchanges of the final program, with
    their arrays and the loops around them. `df-place-exchanges` makes this op.

    ```mlir
    df.exchange_compare %cells
    ```
  }];
  let arguments = (ins I64:$handler);
  let assemblyFormat = "$handler attr-dict";
  let hasVerifier = 1;
}

#endif // TILEFLOW_DIALECT_DATAFLOW_EXCHANGES_TD
