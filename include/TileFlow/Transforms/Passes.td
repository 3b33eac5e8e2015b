//===- Passes.td - Passes within one stage -----------------*- tablegen -*-===//

#ifndef TILEFLOW_TRANSFORMS_PASSES_TD
#define TILEFLOW_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class ProgramPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::mlir::tileflow::df::DataflowDialect"];
}

class KernelPass<string name> : Pass<name, "::mlir::tileflow::tile::KernelOp">;

defvar gpuOption = Option<"gpu", "gpu", "bool", "true",
                          "Schedule for a GPU rather than a CPU">;
defvar siblingsOption = Option<"siblings", "siblings", "bool", "true",
    "Also merge maps of which neither feeds the other">;

//===----------------------------------------------------------------------===//
// Preparation
//===----------------------------------------------------------------------===//

def VerifyProgramPass : Pass<"df-verify-program", "::mlir::ModuleOp"> {
  let summary = "Refuse what the pipeline cannot compile";
  let description = [{
    Checks that the module holds one program made of supported ops and types,
    so that later passes need not.
  }];
}

def PassByReferencePass : ProgramPass<"df-pass-by-reference"> {
  let summary = "Take scalar arguments as arrays of rank 0";
  let description = [{
    For a caller whose scalars lie on the device. Kernels read them there, and
    the host waits for one only if it steers host code.
  }];
  let options = [ListOption<"arguments", "arguments", "unsigned",
                            "The positions of the scalars">];
}

def BatchPass : ProgramPass<"df-batch"> {
  let summary = "Run the program once for each item of a batch";
  let description = [{
    Gives some arrays a new first dimension, whose size is a new symbol, and
    puts a loop over it around the program. Later passes make that a map.
  }];
  let options = [ListOption<"arguments", "arguments", "unsigned",
                            "The positions of the arrays, all written ones among them">];
}

def InlineTaskletsPass : ProgramPass<"df-inline-tasklets"> {
  let summary = "Replace each tasklet by its body";
}

def FoldConditionsPass : ProgramPass<"df-fold-conditions"> {
  let summary = "Fold the comparisons of indices that their ranges decide";
  let description = [{
    A difference of indices whose terms cancel becomes a constant too.
  }];
}

def SplitLiveRangesPass : ProgramPass<"df-split-live-ranges"> {
  let summary = "Give unrelated contents of an array transients of their own";
  let description = [{
    A temporary that each iteration of a loop writes before reading becomes
    private to the loop's body. Contents that are overwritten unread, of an
    argument too, go to a transient that canonicalisation removes.
  }];
  let options = [Option<"arguments", "arguments", "bool", "true",
                        "Also remove dead stores to arguments">];
}

def HoistScalarsPass : ProgramPass<"df-hoist-scalars"> {
  let summary = "Compute sizes and invariant scalars as early as possible";
  let description = [{
    Moves pure ops out of maps, loops and branches, and ahead of the maps of
    their block, where CSE can merge them and they do not hinder fusion.
  }];
}

def PromoteScalarsPass : ProgramPass<"df-promote-scalars"> {
  let summary = "Turn transients of rank 0 into SSA values";
  let description = [{
    A transient that an inner map only updates becomes a reduction of that map.
    One that depends on array contents and changes in a loop of kernels stays in
    memory, because the host would have to wait for it.
  }];
}

def ForwardValuesPass : ProgramPass<"df-forward-values"> {
  let summary = "Remove repeated reads, and writes that are overwritten";
}

def ResolveHazardsPass : ProgramPass<"df-resolve-hazards"> {
  let summary = "Make the points of every map independent";
  let description = [{
    A map that reads what its other points write reads a copy instead. Where
    points scatter to one element, all but the last are disabled.
  }];
}

def LowerUpdatesPass : ProgramPass<"df-lower-updates"> {
  let summary = "Turn conflicting writes into plain writes and reductions";
  let description = [{
    The `df.update` ops that remain after this pass and `df-promote-scalars`
    are atomics.
  }];
}

def FormKernelsPass : ProgramPass<"df-form-kernels"> {
  let summary = "Put scalar code that changes arrays into single-point maps";
  let description = [{
    A whole nest of scalar loops becomes one kernel. Afterwards the host writes
    no array, and reads one only for a size or a condition.
  }];
}

def SinkReadsPass : ProgramPass<"df-sink-reads"> {
  let summary = "Let kernels read the elements that the host would pass them";
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

def RecognizeExtremaPass : ProgramPass<"df-recognize-extrema"> {
  let summary = "Turn `if x > best: best = x` in a loop into a maximum";
  let description = [{
    The maximum or minimum may pick the other of +0 and -0.
  }];
}

def ParallelizeLoopsPass : ProgramPass<"df-parallelize-loops"> {
  let summary = "Turn loops outside maps into maps";
  let description = [{
    Accumulations into carried values become reductions, and those into arrays
    become updates. A remark gives the reason for each loop that stays.
  }];
  let options = [gpuOption, Option<"report", "report", "bool", "true",
                                   "Give the remarks">];
}

def SkewLoopsPass : ProgramPass<"df-skew-loops"> {
  let summary = "Run a nest of two dependent loops as a wavefront";
  let description = [{
    Each outer iteration follows the one before by the least number of inner
    iterations, from 0 to 4, that keeps all dependences. The loop over those
    that are under way is left to `df-parallelize-loops`. A branch keeps the
    nest as it was for sizes at which fronts would be short.
  }];
}

def AlternateArraysPass : ProgramPass<"df-alternate-arrays"> {
  let summary = "Let time steps take turns between an array and a second one";
  let description = [{
    Takes a loop that makes copies or temporaries of arrays, and then overwrites
    boxes of the arrays with values from those, or from one other element. The
    boxes of an array become one map, which needs no temporary. The loop as it
    was takes an odd step, or all of them if an access would be out of range.
  }];
}

def SplitScansPass : ProgramPass<"df-split-scans"> {
  let summary = "Compute the running totals of a scalar loop ahead, in maps";
}

def FlattenMapsPass : ProgramPass<"df-flatten-maps"> {
  let summary = "Distribute a map over the maps in it, and join their indices";
  let description = [{
    A triangular nest becomes a box with a guard. Private transients get a
    slice for each point; if that could take more than 64 MiB, the map runs a
    part at a time.
  }];
}

def SinkLoopsPass : ProgramPass<"df-sink-loops"> {
  let summary = "Move a loop into its map, if each point depends only on itself";
}

def CarryValuesPass : ProgramPass<"df-carry-values"> {
  let summary = "Keep what the iterations of a thread's loop share in scalars";
}

def HoistInvariantsPass : ProgramPass<"df-hoist-invariants"> {
  let summary = "Move repeated maps out of host loops, and reads out of inner ones";
}

//===----------------------------------------------------------------------===//
// Halos
//===----------------------------------------------------------------------===//

def PlaceExchangesPass : ProgramPass<"df-place-exchanges"> {
  let summary = "Add the halo exchanges that are needed, and drop the others";
  let description = [{
    Tracks whether each `df.halo` is current. Any write makes it stale, and a
    read needs it unless the read stays below a symbolic `owned`, or its value
    reaches only the same point of other arrays with that halo. A new exchange
    takes along the handler's other stale arrays that will be needed. No decision
    rests on the values of sizes, which differ between ranks. A program that
    declares no halo is left as it is.
  }];
}

def OverlapExchangesPass : ProgramPass<"df-overlap-exchanges"> {
  let summary = "Move work that needs no halo between an exchange and its wait";
  let description = [{
    Each start moves up, and each wait down, past the work that is independent
    of its arrays or only reads their owned points. Neither passes another start
    or wait, so no more exchanges are open at once than before.
  }];
}

//===----------------------------------------------------------------------===//
// Fusion
//===----------------------------------------------------------------------===//

def InlineProducersPass : ProgramPass<"df-inline-producers"> {
  let summary = "Compute the elements of a transient where they are read";
  let description = [{
    Inside a kernel, the same goes for what an array holds until the kernel
    overwrites it. Where a row kernel produces a matrix for a later kernel, only
    the scalars of each row are kept.

    A gather counts as repeating work. A producer moves through it only if the
    further gathers cost less than the traffic saved, and if what the levels of
    the consumer share still fits 64 registers.
  }];
  let options = [Option<"recompute", "recompute", "bool", "true",
      "Also where that repeats work, if it costs less than the traffic saved">];
}

def MergeMapsPass : ProgramPass<"df-merge-maps"> {
  let summary = "Merge maps over the same points";
  let description = [{
    A map also merges into a row kernel over its leading indices, and becomes
    an inner map there.

    With `siblings`, kernels that share a large array also merge if their
    domains differ by constants: by a quarter of a constant extent, or by eight
    points of any other. The kernel covers both, and guards each body.
  }];
  let options = [siblingsOption];
}

def FusePass : ProgramPass<"df-fuse"> {
  let summary = "Inline producers and merge maps until nothing changes";
  let options = [siblingsOption];
}

//===----------------------------------------------------------------------===//
// Scheduling
//===----------------------------------------------------------------------===//

def CheckBoundsPass : ProgramPass<"df-check-bounds"> {
  let summary = "Check the subscripts that cannot be proved in range";
  let description = [{
    A linear subscript is checked on the host, at its extremes, as early as its
    operands allow. Any other guards its access inside the kernel.
  }];
}

def CallLibrariesPass : ProgramPass<"df-call-libraries"> {
  let summary = "Hand large matrix products to BLAS or cuBLAS";
  let description = [{
    Finds the sums in a kernel whose terms are a factor of rows and depth times
    a factor of depth and columns, and puts a `df.gemm` for each term ahead of
    the kernel. A factor that is no plain read is first written to a transient.
    A kernel that only computes `C = alpha * sum + beta * C` is replaced, and
    any other reads the sum from a transient. The kernel stays as it was for
    small products, and for those that the library declines.

    It must follow `df-check-bounds`.
  }];
  let options = [gpuOption];
}

def HalveProductsPass : ProgramPass<"df-halve-products"> {
  let summary = "Compute one triangle of a matrix times its transpose";
  let description = [{
    Gives a `df.gemm` of two views of one array, with a `beta` of 0, a second
    form for when the views are large and the transposes of each other. That is
    marked `df.symmetric`, and a kernel after it mirrors the upper triangle.
  }];
  let options = [gpuOption];
}

def ReplicateBinsPass : ProgramPass<"df-replicate-bins"> {
  let summary = "Spread a histogram's atomics over copies of its bins";
  let description = [{
    Takes a kernel of one index that only updates some vectors, at subscripts
    that it computes. A variant for many points and short vectors updates
    copies of those, which kernels before and after it clear and combine.
  }];
}

def ExtractProductsPass : ProgramPass<"df-extract-products"> {
  let summary = "Leave matrix products to CuPy";
  let description = [{
    Takes the place of `df-call-libraries` on the way to cuTile. A kernel that
    only adds scaled arrays to one product is marked `df.library`, and stays a
    map. Any other reads its products from transients, which such maps fill.
  }];
}

def ExpandPrivateArraysPass : ProgramPass<"df-expand-private-arrays"> {
  let summary = "Give each point's transients a slice of one outer transient";
}

def OrientPass : ProgramPass<"df-orient"> {
  let summary = "Put the contiguous dimension of every array and map last";
}

def CountBytesPass : ProgramPass<"df-count-bytes"> {
  let summary = "Name the kernels, and report the least bytes that each moves";
}

def MakeResidentPass : ProgramPass<"df-make-resident"> {
  let summary = "Give each host loop a variant that is one resident kernel";
  let description = [{
    The host estimates from the sizes which is quicker, and how many blocks to
    use. A remark gives the reason for each loop that has no such variant.
  }];
  let dependentDialects = ["::mlir::tileflow::df::DataflowDialect",
                           "::mlir::math::MathDialect"];
}

def ShareSweepsPass : ProgramPass<"df-share-sweeps"> {
  let summary = "Let a reduction of columns do its neighbour's work on the matrix";
  let description = [{
    The neighbour is an elementwise map, or a reduction of the rows, as in
    `r @ A` beside `A @ p`. The matrix is then read once.
  }];
}

def ScheduleRowsPass : ProgramPass<"df-schedule-rows"> {
  let summary = "Give row kernels GPU variants that read each row once";
  let description = [{
    A row kernel holds inner maps that run along the same row, one after
    another. Its variants keep the row in shared memory: `short` with eight rows
    to a block, `medium` and `long` with one, and `cluster` with up to 16 blocks
    to a row. `streamed` takes rows of any length, and keeps nothing. All make
    wide accesses even if rows are not aligned, provided that they start alike
    in all matrices. Otherwise the kernel is left to `df-specialize`.

    A neighbouring kernel that reduces the columns of the same matrix is fused.
    The blocks then stay for many rows, each with partial results of its own,
    which the neighbour combines in a fixed order.
  }];
  let dependentDialects = ["::mlir::tileflow::df::DataflowDialect",
                           "::mlir::tileflow::tile::TileDialect"];
  let options = [Option<"clusters", "clusters", "bool", "true",
      "The chip has clusters, bulk prefetches and 228 KiB of shared memory">];
}

def BlockLevelsPass : ProgramPass<"df-block-levels"> {
  let summary = "Let a thread loop over the levels that share its gathers' indices";
  let description = [{
    Applies to a kernel whose gathers, such as `A[k, table[e]]`, step along an
    index `k` that is not the contiguous one. Each block takes a stretch of
    `e` and a part of the levels. What is the same on every level is read once,
    ahead of a loop over the part, up to 64 registers a thread. The host sizes
    the parts so that the blocks fill the device. The kernel takes any strides,
    and gets no variants.

    It must follow `df-check-bounds` and `df-orient`.
  }];
  let options = [gpuOption];
}

def ReadAheadPass : ProgramPass<"df-read-ahead"> {
  let summary = "Let a thread's loop load for several steps at once";
  let description = [{
    An innermost loop that carries a value and stores takes its steps in groups
    of up to 16, and any other as the tuning choice `ahead` says. A group starts
    with those reads of all its steps that no earlier step decides or
    overwrites, and that stand in no branch. No element is read that the loop
    would not read. The loop must have a constant step and the same bounds in
    all lanes, in a kernel without inner maps.
  }];
}

def SpecializePass : ProgramPass<"df-specialize"> {
  let summary = "Give each kernel variants, with guards and tile widths";
  let description = [{
    The host tries the variants in order: `flat` (contiguous dimensions
    collapsed), `aligned` (16-byte accesses), `unit` (inner stride 1), and
    `general`, which takes anything.
  }];
  let options = [gpuOption, ListOption<"widths", "widths", "int64_t",
      "Tile widths of the innermost indices; chosen if left out">,
      Option<"guards", "guards", "bool", "true",
             "If false, only choose widths, as for rows that are contiguous">];
}

def SplitReductionsPass : ProgramPass<"df-split-reductions"> {
  let summary = "Spread a long reduction over blocks when there are too few";
  let description = [{
    A second kernel combines the partial results in a fixed order. The number
    of parts depends on the sizes alone, so every run gives the same bits.
  }];
  let options = [gpuOption];
}

def SplitComplexPass : ProgramPass<"df-split-complex"> {
  let summary = "Turn each complex number into two reals";
  let description = [{
    Arrays stay interleaved, and are accessed through `df.parts`. The program's
    signature does not change. `complex.mul` rounds as NumPy's does, with two
    fused multiply-adds, and makes no attempt to recover an infinity from NaN.
    Other functions are expanded as by `convert-complex-to-standard`.
  }];
  let dependentDialects = ["::mlir::tileflow::df::DataflowDialect",
                           "::mlir::math::MathDialect"];
}

def PlanWorkspacePass : ProgramPass<"df-plan-workspace"> {
  let summary = "Hold each transient from its first use to its last";
  let description = [{
    Also gives each a `df.slot`, its place in a workspace that the caller
    supplies. Transients that are live together have different slots.
  }];
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

def AssignLayoutsPass : KernelPass<"tile-assign-layouts"> {
  let summary = "Give every tile a layout";
  let description = [{
    One layout is chosen for the kernel's dominant access, and all others
    derive from it. An access that runs across it gets a layout of its own and
    a `tile.transpose`.
  }];
  let options = [gpuOption];
}

def InsertBarriersPass : KernelPass<"tile-insert-barriers"> {
  let summary = "Order accesses by which one thread's data may reach another";
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

//===----------------------------------------------------------------------===//
// One GPU thread's code
//===----------------------------------------------------------------------===//

class ThreadPass<string name> : Pass<name, "::mlir::gpu::GPUModuleOp">;

def ApproximateMathPass : ThreadPass<"thread-approximate-math"> {
  let summary = "Use the special function unit where the program allows it";
  let description = [{
    `fastmath<afn>` on an op of `f32`, `f16` or `bf16` allows these forms, and
    `arcp` allows the last.

    | Op | Becomes |
    |---|---|
    | `exp x` | `exp2(x * log2(e))` |
    | `log x`, `log1p x` | `log2(x) * ln(2)`, `log2(1 + x) * ln(2)` |
    | `exp2`, `log2`, `sqrt`, `rsqrt` | itself, in `f32` |
    | `x / y` | `x * (1 / y)` |

    On `cuda` each of `exp2`, `log2`, `sqrt`, `rsqrt` and `1 / y` is then one
    instruction, which takes subnormal operands and results for zero. Its error
    is about `2^-22`: absolute for a logarithm near 1, and otherwise relative.
    `sim` runs the same forms with accurate functions, and `cpu` does not.

    An `exp` of `f16` or `bf16` needs no flag, because the short form is within
    0.51 ulp of those types. Nor does one of `f32` that is only multiplied or
    divided and then rounded to 16 bits; its quotient is a product too. Except
    for `f16` these square `exp(x / 2)`, which keeps subnormal results.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def NarrowFloatsPass : ThreadPass<"thread-narrow-floats"> {
  let summary = "Compute in 16 bits what gives the same bits there";
  let description = [{
    A sum, difference, product or quotient of 16-bit numbers may be rounded
    once instead of twice, because `f32` has more than twice their digits. A
    maximum, minimum, sign change or selection does not round at all, so a loop
    may carry it in 16 bits.
  }];
}

def ShareReciprocalsPass : ThreadPass<"thread-share-reciprocals"> {
  let summary = "Divide many numbers by one through its reciprocal, exactly";
  let description = [{
    Applies to four or more adjacent divisions by one value, or to two if their
    loop does not change it. Every quotient is still the correctly rounded one.
    A division costs a GPU about eleven instructions. Here it costs two for
    `f16` and `bf16`, and five for `f32`.

    In `f32`, up to eight quotients share a branch to the true division. It is
    taken if one is NaN or above about `2^101`, or if the divisor is infinite or
    below `2^-101`. Zero and tiny quotients take it only if the divisor is an
    even integer and no power of two, since only then can one be a tie.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect"];
}

def PackPairsPass : ThreadPass<"thread-pack-pairs"> {
  let summary = "Compute on two 16-bit floats with one instruction";
  let description = [{
    Two like ops become one on a vector of two, if an operand already lies in
    the halves of one register. So do any two roundings from `f32`, and what a
    loop carries. A `bf16` is widened from its register by one shift or mask.

    LLVM's SLP vectoriser works back from stores and reductions, so it would
    miss the 16-bit ops that feed a sum in `f32`. This pass works forward from
    loads and roundings.
  }];
  let dependentDialects = ["::mlir::vector::VectorDialect"];
}

#endif // TILEFLOW_TRANSFORMS_PASSES_TD
