//===- RowPlan.cpp - How blocks share out the rows of a kernel ------------===//
//
// The length of a row picks a size of block. Shared memory and the cluster are
// sized at each launch, so a few variants serve all lengths. The figures here
// were the best on an H100.
//
//===----------------------------------------------------------------------===//

#include "RowPlan.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tileflow;

/// The shared memory of a multiprocessor, on chips with and without clusters.
static constexpr int64_t kSharedBytes = 228 << 10,
                         kOlderSharedBytes = 100 << 10;
/// What a block needs of it besides its stashes: at most, and as a rule.
static constexpr int64_t kMaxOverhead = 4 << 10, kUsualOverhead = 2 << 10;
/// How far prefetching runs ahead on the whole GPU, and on one multiprocessor.
/// Lines that come twice as early are lost from L2 before their use.
static constexpr int64_t kPrefetchBytes = 4 << 20, kShareBytes = 32 << 10;

bool RowPlan::keeps(const Stream &stream) const {
  if (isStreamed || !stream.isWhole)
    return false;
  if (stream.kind == Stream::Matrix)
    return stream.isReused || (isPersistent && stream.isInput);
  return isPersistent;
}

namespace {
struct SizeClass {
  StringLiteral name;
  int64_t threads, rowsAtOnce;
  /// The most vectors of a row that a block takes by choice.
  int64_t vectors;
  /// The same for rows with no head or tail, which cost each warp less.
  int64_t alignedVectors = vectors;
};

class Planner {
public:
  Planner(ImplicitLocOpBuilder &builder, const RowKernel &rows,
          const RowViews &views, bool hasClusters)
      : builder(builder), kernel(rows.kernel), rows(rows), views(views),
        hasClusters(hasClusters),
        sharedBytes(hasClusters ? kSharedBytes : kOlderSharedBytes),
        vectors(Number(builder, rows.getLength()).max(0) / rows.vector) {}

  std::vector<RowPlan> run();

private:
  int64_t countBytes(function_ref<bool(const Stream &)> isCounted) const;
  int64_t countInputBytes() const;
  int64_t countKeptBytes(const RowPlan &plan) const;
  int64_t getRoom(const RowPlan &plan) const;
  Number countStashBytes(const RowPlan &plan);
  bool hasRoom(const RowPlan &plan);
  void divideRows(RowPlan &plan, int64_t wanted);
  void countTurns(RowPlan &plan);
  Number countClusters(const RowPlan &plan);
  Number countResidentClusters(const RowPlan &plan);
  std::string describeLengths(const SizeClass &size) const;
  RowPlan createPlan(const SizeClass &size, bool isLast, bool isStreamed);

  ImplicitLocOpBuilder &builder;
  df::MapOp kernel;
  const RowKernel &rows;
  const RowViews &views;
  bool hasClusters;
  int64_t sharedBytes;
  Number vectors;
};
} // namespace

/// Whether its arithmetic leaves a sweep no time for the set-up of more warps.
static bool isHeavy(df::MapOp sweep) {
  return sweep
      .walk([](Operation *op) {
        return isa<arith::DivFOp>(op) ||
                       isa<math::MathDialect>(op->getDialect())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// A thread gets up to four vectors, and more if it has several reductions to
/// pay for, or if a block for each row would be too brief to be worth starting.
/// Only the last class spreads a row over a cluster.
static std::array<SizeClass, 4> getClasses(const RowKernel &rows) {
  SizeClass shortest{"short", 16, 8, 127}, medium{"medium", 64, 1, 256};
  SizeClass longer{"long", 256, 1, 1024}, longest{"cluster", 512, 1, 2048};
  if (rows.count(Stream::Sums))
    return {SizeClass{"short", 16, 8, 64},
            {"medium", 128, 1, 384},
            longer,
            longest};
  if (llvm::count_if(rows.sweeps,
                     [](df::MapOp sweep) { return sweep.getNumResults(); }) > 1)
    return {
        shortest,
        {"medium", 64, 1, 300},
        {"long", 128, 1, 768, llvm::any_of(rows.sweeps, isHeavy) ? 768 : 511},
        {"cluster", 256, 1, 1024}};
  return {shortest, medium, longer, longest};
}

/// The bytes in one vector of each of some streams; never 0.
int64_t
Planner::countBytes(function_ref<bool(const Stream &)> isCounted) const {
  int64_t bytes = 0;
  for (const Stream &stream : llvm::make_filter_range(rows.streams, isCounted))
    bytes += tile::getElementBytes(stream.getElementType());
  return std::max<int64_t>(bytes, 1) * rows.vector;
}

int64_t Planner::countInputBytes() const {
  return countBytes([](const Stream &stream) {
    return stream.kind == Stream::Matrix && stream.isInput;
  });
}

int64_t Planner::countKeptBytes(const RowPlan &plan) const {
  return countBytes([&](const Stream &stream) { return plan.keeps(stream); });
}

/// The shared memory that a block may have for stashes. With several rows, it
/// may also need a buffer to transpose a load.
int64_t Planner::getRoom(const RowPlan &plan) const {
  return sharedBytes - kMaxOverhead -
         (plan.rowsAtOnce > 1 ? tile::kMaxSharedBytes : 0);
}

Number Planner::countStashBytes(const RowPlan &plan) {
  int64_t slot = countKeptBytes(plan);
  Number bytes = plan.share.ceilDiv(plan.threads) * slot;
  if (plan.isPersistent) {
    int64_t sums =
        countBytes([](const Stream &s) { return s.kind == Stream::Sums; });
    bytes = bytes + views.haveEdges.choose(sums / rows.vector, 0);
  }
  return bytes * plan.getBlockSize();
}

/// Whether the stashes for rows of a known length are sure to fit.
bool Planner::hasRoom(const RowPlan &plan) {
  int64_t slot = countKeptBytes(plan);
  // One more for the sums of a head and a tail.
  int64_t slots = llvm::divideCeilSigned(*vectors.getConstant(), plan.threads) +
                  plan.isPersistent;
  return slots * slot * plan.getBlockSize() <= getRoom(plan);
}

/// Gives a block at most `wanted` vectors, unless the cluster is then too
/// large, or two blocks would each have too few to pay for their meetings.
void Planner::divideRows(RowPlan &plan, int64_t wanted) {
  plan.parts = Number(builder, 1);
  plan.share = vectors;
  if (!plan.isCluster)
    return;
  int64_t slot = countKeptBytes(plan);
  int64_t most =
      std::min(getRoom(plan) / slot,
               plan.isPersistent ? wanted : kShareBytes / countInputBytes());
  auto limit = [&](int64_t count) {
    return std::max(std::min(count, most) & -plan.threads, plan.threads);
  };
  plan.parts = (vectors <= limit(wanted * 7 / 4))
                   .choose(1, vectors.ceilDiv(limit(wanted)))
                   .min(tile::kMaxClusterBlocks);
  constexpr int64_t kVectorsInLine = 8;
  plan.share = vectors.ceilDiv(plan.parts * kVectorsInLine) * kVectorsInLine;
}

void Planner::countTurns(RowPlan &plan) {
  plan.innerTurns = Number(builder, kernel.getExtents().back());
  if (plan.rowsAtOnce > 1)
    plan.innerTurns =
        plan.innerTurns.ceilDiv(views.period * plan.rowsAtOnce) * views.period;
  plan.turns = plan.innerTurns;
  for (Value extent : kernel.getExtents().drop_back())
    plan.turns = plan.turns * extent;
}

Number Planner::countClusters(const RowPlan &plan) {
  return Number(builder, tile::CountClustersOp::create(
                             builder, builder.getIndexType(), plan.parts));
}

/// Each persistent block prefetches its next row, which limits their number.
/// But it takes so many threads to keep up with memory, and more if each has
/// only one load under way.
Number Planner::countResidentClusters(const RowPlan &plan) {
  int64_t threads = plan.getBlockSize();
  Number blocks =
      (Number(builder, sharedBytes) / (countStashBytes(plan) + kUsualOverhead))
          .min(kPersistentThreads / threads);
  if (plan.prefetches) {
    constexpr int64_t kLight = 512, kHeavy = 640;
    Number least = views.haveEdges.choose(
        kHeavy, rows.count(Stream::Sums) > 1 ? kHeavy : kLight);
    if (countInputBytes() <= tile::kVectorBytes)
      least = Number(builder, kPersistentThreads);
    Number most =
        Number(builder, kShareBytes) / (plan.share.max(1) * countInputBytes());
    blocks = blocks.min(most.max(least.ceilDiv(threads)));
  }
  return blocks * countClusters(plan);
}

std::string Planner::describeLengths(const SizeClass &size) const {
  auto limit = [&](int64_t most) {
    return std::to_string((most + 1) * rows.vector);
  };
  std::string text = "have fewer than " + limit(size.vectors) + " elements";
  if (size.alignedVectors != size.vectors)
    text += ", or " + limit(size.alignedVectors) + " if they are aligned";
  return text;
}

RowPlan Planner::createPlan(const SizeClass &size, bool isLast,
                            bool isStreamed) {
  RowPlan plan{isStreamed ? "streamed" : size.name, size.threads,
               size.rowsAtOnce};
  plan.isCluster = isLast && hasClusters && rows.maySpread;
  plan.isStreamed = isStreamed;
  plan.isPersistent = !isStreamed && rows.count(Stream::Sums);
  plan.prefetches = !isStreamed && hasClusters && size.rowsAtOnce == 1;
  divideRows(plan, size.vectors);
  countTurns(plan);

  plan.suits = views.apply;
  if (plan.isCluster)
    plan.suits = plan.suits & (countClusters(plan) >= 1);
  plan.when = "rows start alike in all matrices, and ";
  if (isStreamed) {
    plan.suits = plan.suits & (vectors >= size.threads) &
                 (plan.share <= std::numeric_limits<int32_t>::max() / 2);
    plan.when += "are long";
  } else {
    plan.suits = plan.suits & (countStashBytes(plan) <= getRoom(plan));
    if (!isLast)
      plan.suits = plan.suits &
                   (vectors <=
                    views.haveEdges.choose(size.vectors, size.alignedVectors));
    plan.when += !isLast          ? describeLengths(size)
                 : plan.isCluster ? "fit the shared memory of a cluster"
                                  : "fit the shared memory of a block";
  }

  if (plan.isPersistent) {
    plan.suits = plan.suits & views.headsRepeat;
    plan.distance = plan.clusters =
        (countResidentClusters(plan) & -views.period)
            .max(views.period)
            .min(plan.turns);
  } else {
    plan.clusters = plan.turns;
    plan.distance = Number(builder, kPrefetchBytes)
                        .ceilDiv(vectors.max(1) * countInputBytes());
  }
  return plan;
}

std::vector<RowPlan> Planner::run() {
  std::array<SizeClass, 4> classes = getClasses(rows);
  std::optional<int64_t> known = vectors.getConstant();
  std::vector<RowPlan> plans;
  for (const SizeClass &size : llvm::drop_end(classes)) {
    if (known > size.vectors)
      continue;
    plans.push_back(createPlan(size, /*isLast=*/false, /*isStreamed=*/false));
    if (known && *known <= size.alignedVectors && hasRoom(plans.back()))
      return plans;
  }
  for (bool isStreamed : {false, true})
    plans.push_back(createPlan(classes.back(), /*isLast=*/true, isStreamed));
  return plans;
}

std::vector<RowPlan> tileflow::planRows(ImplicitLocOpBuilder &builder,
                                        const RowKernel &rows,
                                        const RowViews &views,
                                        bool hasClusters) {
  return Planner(builder, rows, views, hasClusters).run();
}
