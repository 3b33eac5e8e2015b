//===- ScheduleRows.cpp - Variants that read each row once ----------------===//
//
// The length of a row picks a size of block, and the shared memory and the
// cluster are sized at each launch. So a few variants serve all lengths.
//
//===----------------------------------------------------------------------===//

#include "RowVariant.h"

#include "../Reductions.h"
#include "../Tiling.h"

#include "TileFlow/Analysis/Contiguity.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_SCHEDULEROWSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
struct SizeClass {
  StringLiteral name;
  int64_t threads, rowsAtOnce;
  /// The most vectors of a row that a block takes by choice.
  int64_t vectors;
};
} // namespace

static int64_t knob(const char *name, int64_t value) {
  const char *text = getenv(name);
  return text ? atoll(text) : value;
}

/// Measured on an H100. A thread gets about four vectors, and twice as many if
/// it has several reductions to pay for. Only the last class spreads a row over
/// a cluster.
static SmallVector<SizeClass> getClasses(const RowKernel &rows) {
  SizeClass shortest{"short", 16, 8, 64};
  if (rows.has(Stream::Sums))
    return {shortest,
            {"medium", knob("PT1", 128), 1, knob("PV1", 384)},
            {"long", knob("PT2", 256), 1, knob("PV2", 1024)},
            {"cluster", knob("PT3", 512), 1, knob("PV3", 2048)}};
  SizeClass medium{"medium", 64, 1, 256};
  if (llvm::count_if(rows.sweeps, [](df::MapOp sweep) {
        return sweep.getNumResults();
      }) > knob("HV", 1))
    return {shortest,
            medium,
            {"long", knob("T2", 128), 1, knob("V2", 768)},
            {"cluster", knob("T3", 256), 1, knob("V3", 1024)}};
  return {shortest, medium, {"long", 256, 1, 1024}, {"cluster", 512, 1, 2048}};
}

/// The shared memory of a multiprocessor, on chips with and without clusters,
/// and what a block needs of it besides its stashes.
static constexpr int64_t kSharedBytes = 228 << 10,
                         kOlderSharedBytes = 100 << 10,
                         kOverheadBytes = 4 << 10;
/// The part of a row that a block of a cluster is to read.
static constexpr int64_t kShareBytes = 32 << 10;
static constexpr int64_t kManyPartials = 48;
/// How far prefetching runs ahead of blocks that handle one row each.
static int64_t getPrefetchBytes() { return knob("PF", 4096) << 10; }

namespace {
class Scheduler {
public:
  Scheduler(df::MapOp kernel, const RowKernel &rows, bool hasClusters)
      : builder(kernel.getLoc(), kernel), kernel(kernel), rows(rows),
        hasClusters(hasClusters), views(builder, rows) {}

  void run(const ColumnFusion *fusion);

private:
  struct Variant {
    RowPlan plan;
    StringRef name;
    std::string when;
    Number suits;
  };

  int64_t countBytes(function_ref<bool(const Stream &)> isCounted) const;
  Variant plan(const SizeClass &size, bool isLast, bool isStreamed);
  void reducePartials(const ColumnFusion &fusion, ArrayRef<Variant> variants);

  ImplicitLocOpBuilder builder;
  df::MapOp kernel;
  const RowKernel &rows;
  bool hasClusters;
  RowViews views;
};
} // namespace

/// The bytes of one vector of each stream.
int64_t
Scheduler::countBytes(function_ref<bool(const Stream &)> isCounted) const {
  int64_t bytes = 0;
  for (const Stream &stream : llvm::make_filter_range(rows.streams, isCounted))
    bytes += tile::getElementBytes(stream.getElementType());
  return std::max<int64_t>(bytes, 1) * rows.vector;
}

Scheduler::Variant Scheduler::plan(const SizeClass &size, bool isLast,
                                   bool isStreamed) {
  RowPlan plan{size.threads, size.rowsAtOnce,
               /*isCluster=*/isLast && hasClusters && rows.maySpread,
               isStreamed,
               /*isPersistent=*/
               rows.has(Stream::Sums) && !isStreamed,
               /*prefetches=*/hasClusters && !isStreamed &&
                   size.rowsAtOnce == 1 && getPrefetchBytes()};
  int64_t threads = size.threads * size.rowsAtOnce;
  int64_t slotBytes = threads * countBytes([&](const Stream &each) {
                        return plan.keeps(each);
                      });
  int64_t sumBytes = threads * countBytes([](const Stream &each) {
                       return each.kind == Stream::Sums;
                     });
  Number edgeBytes =
      views.haveEdges.choose(plan.isPersistent ? sumBytes / rows.vector : 0, 0);
  // Several rows at once may bring a transposition, with a buffer of its own.
  int64_t sharedBytes = hasClusters ? kSharedBytes : kOlderSharedBytes;
  int64_t room = sharedBytes - kOverheadBytes -
                 (size.rowsAtOnce > 1 ? tile::kMaxSharedBytes : 0);

  Number vectors = Number(builder, rows.getLength()).max(0) / rows.vector;
  int64_t wanted =
      std::clamp(room / slotBytes * size.threads, int64_t(1), size.vectors);
  int64_t inputBytes = countBytes([](const Stream &each) {
    return each.kind == Stream::Matrix && each.isInput;
  });
  if (!plan.isPersistent)
    wanted = std::min(wanted, std::max(kShareBytes / inputBytes, size.threads));
  plan.parts = plan.isCluster
                   ? vectors.ceilDiv(wanted).max(1).min(tile::kMaxClusterBlocks)
                   : Number(builder, 1);
  // Whole cache lines.
  plan.share =
      plan.isCluster ? (vectors.ceilDiv(plan.parts) + 7) & -8 : vectors;
  Number bytes = plan.share.ceilDiv(size.threads) * slotBytes + edgeBytes;
  Number suits = isLast ? views.apply : views.apply & (vectors <= size.vectors);
  suits = suits & (isStreamed ? (vectors >= size.threads) &
                                    (plan.share <= INT32_MAX / 2)
                              : bytes <= room);

  Number count(builder, kernel.getExtents().back());
  plan.innerTurns =
      size.rowsAtOnce == 1
          ? count
          : count.ceilDiv(views.period * size.rowsAtOnce) * views.period;
  plan.turns = plan.innerTurns;
  for (Value extent : kernel.getExtents().drop_back())
    plan.turns = plan.turns * extent;
  plan.clusters = plan.turns;
  plan.distance =
      Number(builder, getPrefetchBytes()).ceilDiv(vectors.max(1) * inputBytes);
  if (plan.isPersistent) {
    bool isHeavy = llvm::count_if(rows.streams, [](const Stream &each) {
                     return each.kind == Stream::Sums;
                   }) > 1;
    Number least = (isHeavy ? Number(builder, knob("PM", 640))
                            : views.haveEdges.choose(640, 512))
                       .ceilDiv(threads);
    Number blocks =
        (Number(builder, sharedBytes) / (bytes + kOverheadBytes / 2))
            .min(kPersistentThreads / threads);
    if (plan.prefetches)
      blocks = blocks.min((Number(builder, knob("PB", 40) << 10) /
                           (plan.share.max(1) * inputBytes))
                              .max(least));
    Number fit =
        Number(builder, tile::CountClustersOp::create(
                            builder, builder.getIndexType(), plan.parts)) *
        blocks;
    plan.distance = plan.clusters =
        (fit & -views.period).max(views.period).min(plan.turns);
    suits = suits & views.headsRepeat;
  }

  std::string when = "rows start alike in all matrices";
  if (!isLast)
    when += ", and have at most " + std::to_string(size.vectors * rows.vector) +
            " elements";
  else if (!isStreamed)
    when += plan.isCluster ? ", and fit the shared memory of a cluster"
                           : ", and fit the shared memory of a block";
  return {plan, isStreamed ? "streamed" : size.name, when, suits};
}

/// Where one of the variants runs, the neighbour reduces only their sums.
void Scheduler::reducePartials(const ColumnFusion &fusion,
                               ArrayRef<Variant> variants) {
  Number count(builder, 0);
  for (const Variant &variant : llvm::reverse(variants))
    if (variant.plan.isPersistent)
      count = variant.suits.choose(
          variant.plan.clusters * variant.plan.rowsAtOnce, count);
  SmallVector<Value> partials = views.createPartials(fusion.sums, count);

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(fusion.neighbour);
  auto branch = scf::IfOp::create(builder, count != 0, /*withElseRegion=*/true);
  fusion.neighbour->moveBefore(branch.elseYield());
  builder.setInsertionPoint(branch.thenYield());

  // The parts are in L2, so what counts is to have many loads under way.
  auto choice = scf::IfOp::create(builder, count >= kManyPartials,
                                  /*withElseRegion=*/true);
  for (bool areMany : {true, false}) {
    builder.setInsertionPoint(areMany ? choice.thenYield()
                                      : choice.elseYield());
    auto final = cast<df::MapOp>(builder.clone(*fusion.neighbour));
    reduceFromPartials(getLeadingReduction(final), count, partials,
                       final.getIndices());
    final.setWidths(areMany ? knob("FC", 8) : 128);
    getOutermostMaps(final).front().setWidths(areMany ? knob("FR", 128) : 8);
    if (!areMany)
      final->setAttr(df::kBlockAttr, builder.getDictionaryAttr({}));
    nameVariant(final, fusion.neighbour, areMany ? "many_parts" : "few_parts",
                "a row kernel left the sums of its blocks");
  }
}

void Scheduler::run(const ColumnFusion *fusion) {
  SmallVector<SizeClass> classes = getClasses(rows);
  for (Value condition : fusion ? ValueRange(fusion->conditions) : ValueRange())
    views.apply = views.apply & condition;
  SmallVector<Variant> variants;
  std::optional<int64_t> length = getConstantIntValue(rows.getLength());
  for (const SizeClass &size : classes) {
    bool isLast = &size == &classes.back();
    if (length && !isLast && *length / rows.vector > size.vectors)
      continue;
    variants.push_back(plan(size, isLast, /*isStreamed=*/false));
    if (length && !isLast)
      break;
    if (isLast)
      variants.push_back(plan(size, isLast, /*isStreamed=*/true));
  }
  if (fusion)
    reducePartials(*fusion, variants);

  for (const Variant &variant : variants) {
    auto branch =
        scf::IfOp::create(builder, variant.suits, /*withElseRegion=*/true);
    builder.setInsertionPoint(branch.thenYield());
    nameVariant(createRowVariant(builder, rows, views, variant.plan), kernel,
                variant.name, variant.when);
    builder.setInsertionPoint(branch.elseYield());
  }
  kernel->moveBefore(builder.getInsertionBlock()->getTerminator());
  // What is left is not aligned, or not worth more variants.
  kernel->setAttr(kUnalignedAttr, builder.getUnitAttr());
}

static void schedule(df::MapOp kernel, bool hasClusters) {
  std::optional<RowKernel> rows = RowKernel::match(kernel);
  if (!rows)
    return;
  for (df::MapOp sweep : rows->sweeps)
    widenAccumulators(sweep);
  if (std::optional<ColumnFusion> fusion = ColumnFusion::create(*rows)) {
    std::optional<RowKernel> fused = RowKernel::match(
        fusion->fused, fusion->sums, {kernel, fusion->neighbour});
    if (fused)
      Scheduler(kernel, *fused, hasClusters).run(&*fusion);
    fusion->discard();
    if (fused)
      return;
  }
  if (rows->reusesRows())
    Scheduler(kernel, *rows, hasClusters).run(nullptr);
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
