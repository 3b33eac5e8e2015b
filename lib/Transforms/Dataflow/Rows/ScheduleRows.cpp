//===- ScheduleRows.cpp - Variants that read each row once ----------------===//
//
// RowKernel finds what a kernel's sweeps touch, and ColumnFusion adds the terms
// of a neighbour. RowViews makes the rows aligned, RowPlan sizes the blocks,
// and RowVariant builds each kernel. Here they are put behind their guards.
//
//===----------------------------------------------------------------------===//

#include "RowPlan.h"

#include "../Reductions.h"
#include "../Tiling.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SCHEDULEROWSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Creates a branch that `fill` fills, and leaves the builder on its other
/// side.
static void enterBranch(ImplicitLocOpBuilder &builder, Value condition,
                        function_ref<void()> fill) {
  auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/true);
  builder.setInsertionPoint(branch.thenYield());
  fill();
  builder.setInsertionPoint(branch.elseYield());
}

/// Makes a copy of the neighbour combine partial results. They are in L2, so
/// what counts is to have many loads under way.
static void createFinalKernel(OpBuilder &builder, df::MapOp neighbour,
                              Value count, ValueRange partials, bool areMany) {
  auto final = cast<df::MapOp>(builder.clone(*neighbour));
  reduceFromPartials(getLeadingReduction(final), count, partials,
                     final.getIndices());
  final.setWidths(ArrayRef<int64_t>{areMany ? 8 : 128});
  getOutermostMaps(final).front().setWidths(
      ArrayRef<int64_t>{areMany ? 128 : 8});
  if (!areMany)
    final->setAttr(df::kBlockAttr, builder.getDictionaryAttr({}));
  nameVariant(final, neighbour, areMany ? "many_parts" : "few_parts",
              "a row kernel left the results of its blocks");
}

/// Where a persistent variant runs, the neighbour reduces only what that left.
static void reducePartials(ImplicitLocOpBuilder &builder,
                           const ColumnFusion &fusion, RowViews &views,
                           ArrayRef<RowPlan> plans) {
  Number count(builder, 0);
  for (const RowPlan &plan : llvm::reverse(plans))
    if (plan.isPersistent)
      count = plan.suits.choose(plan.clusters * plan.rowsAtOnce, count);
  SmallVector<Value> partials = views.createPartials(fusion.sums, count);

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(fusion.neighbour);
  constexpr int64_t kMany = 48;
  for (bool areMany : {true, false}) {
    enterBranch(builder, count >= (areMany ? kMany : 1), [&] {
      createFinalKernel(builder, fusion.neighbour, count, partials, areMany);
    });
  }
  fusion.neighbour->moveBefore(builder.getInsertionBlock()->getTerminator());
}

/// Puts the variants of `rows` ahead of `kernel`, which is left for the rest.
static void createVariants(df::MapOp kernel, const RowKernel &rows,
                           const ColumnFusion *fusion, bool hasClusters) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  RowViews views(builder, rows);
  for (Value condition : fusion ? ValueRange(fusion->conditions) : ValueRange())
    views.apply = views.apply & condition;
  std::vector<RowPlan> plans = planRows(builder, rows, views, hasClusters);
  if (fusion)
    reducePartials(builder, *fusion, views, plans);
  for (const RowPlan &plan : plans)
    enterBranch(builder, plan.suits, [&] {
      nameVariant(createRowVariant(builder, rows, views, plan), kernel,
                  plan.name, plan.when);
    });
  kernel->moveBefore(builder.getInsertionBlock()->getTerminator());
  kernel->setAttr(kUnalignedAttr, builder.getUnitAttr());
}

static void schedule(df::MapOp kernel, bool hasClusters) {
  std::optional<RowKernel> rows = RowKernel::match(kernel);
  if (!rows)
    return;
  llvm::for_each(rows->sweeps, widenAccumulators);
  if (std::optional<ColumnFusion> fusion = ColumnFusion::create(*rows)) {
    std::optional<RowKernel> fused = RowKernel::match(
        fusion->fused, fusion->sums, {kernel, fusion->neighbour});
    if (fused)
      createVariants(kernel, *fused, &*fusion, hasClusters);
    fusion->discard();
    if (fused)
      return;
  }
  if (rows->reusesRows())
    createVariants(kernel, *rows, nullptr, hasClusters);
}

namespace {
struct ScheduleRows : tileflow::impl::ScheduleRowsPassBase<ScheduleRows> {
  using Base::Base;

  void runOnOperation() override {
    nameKernels(getOperation());
    for (df::MapOp kernel : getOutermostMaps(getOperation()))
      schedule(kernel, clusters);
  }
};
} // namespace
