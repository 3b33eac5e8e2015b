//===- ReplicateBins.cpp - Several copies of a histogram ------------------===//
//
// Atomics on one line of the cache take turns, so a small array bounds their
// rate. If the points far outnumber its elements, a kernel becomes
//
//   map (c, b) { copies[c, b] = identity }
//   map (i) { ... update copies[i / run % count, bin(i)] }
//   map (c, b) { update bins[b] by copies[c, b] }
//
//===----------------------------------------------------------------------===//

#include "Number.h"
#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_REPLICATEBINSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// The copies, and the logarithm of how many successive points share one.
static constexpr int64_t kCopies = 128, kRunBits = 10;
/// More bins spread the atomics by themselves.
static constexpr int64_t kMaxBins = 2048;
/// Fewer points save less than clearing and combining the copies costs.
static constexpr int64_t kMinPoints = 1 << 20, kMinPointsInBin = 1024;

/// Whether a kernel only updates a vector, at elements that it computes.
static bool areBins(ArrayRef<Access> accesses) {
  const Access &first = accesses.front();
  return first.subscripts.size() == 1 &&
         llvm::all_of(accesses, [&](const Access &access) {
           return isa<df::UpdateOp>(access.op) && access.array == first.array &&
                  access.isIndirect() &&
                  getCombiner(access) == getCombiner(first);
         });
}

/// Has `variant` update copies of the bins. Gives the kernel that clears those,
/// and the one that combines them.
static std::array<df::MapOp, 2> replicate(ImplicitLocOpBuilder &builder,
                                          df::MapOp variant,
                                          ArrayRef<Access> updates,
                                          Value size) {
  Location loc = updates.front().op->getLoc();
  Value bins = updates.front().array;
  Type type = getElementTypeOrSelf(bins);
  Combiner combiner = getCombiner(updates.front());

  builder.setInsertionPoint(variant);
  SmallVector<Value> sizes{Number(builder, kCopies), size};
  Value copies =
      df::createTransient(builder, loc, df::getUserName(bins), type, sizes);
  df::MapOp clear = createMap(builder, loc, sizes, [&](ValueRange point) {
    df::createWrite(builder, loc, createIdentity(builder, loc, combiner, type),
                    copies, df::toSubscripts(point));
  });

  builder.setInsertionPointToStart(variant.getBody());
  Value own = (Number(builder, variant.getIndices().front()) >> kRunBits) &
              (kCopies - 1);
  for (const Access &update : updates)
    df::setElement(builder, cast<df::AccessOpInterface>(update.op), copies,
                   {LinearExpr(own), update.subscripts.front()});

  builder.setInsertionPointAfter(variant);
  df::MapOp combine = createMap(builder, loc, sizes, [&](ValueRange point) {
    df::createUpdate(
        builder, loc, combiner,
        df::createRead(builder, loc, copies, df::toSubscripts(point)), bins,
        df::toSubscripts(point.back()));
  });
  return {clear, combine};
}

static void addReplicatingVariant(df::MapOp kernel) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  Number points(builder, kernel.getExtents().front()), suits;
  llvm::MapVector<Value, Value> sizes;
  for (const auto &[array, accesses] : AccessSummary(kernel)) {
    if (!areBins(accesses))
      continue;
    Number size(builder, df::createSize(builder, builder.getLoc(),
                                        accesses.front().array, 0));
    Number gains = (size <= kMaxBins) &
                   (points >= (size * kMinPointsInBin).max(kMinPoints));
    suits = sizes.empty() ? gains : suits & gains;
    // The minimum bounds the workspace of an export.
    sizes[array] = size.min(kMaxBins);
  }
  if (sizes.empty())
    return;

  auto branch = scf::IfOp::create(builder, suits, /*withElseRegion=*/true);
  kernel->moveBefore(branch.elseYield());
  builder.setInsertionPoint(branch.thenYield());
  auto variant = cast<df::MapOp>(builder.clone(*kernel));
  StringRef when = "there are many points and few bins";
  nameVariant(variant, kernel, "copies", when);
  AccessSummary summary(variant);
  for (auto [number, bins] : llvm::enumerate(sizes)) {
    auto steps =
        replicate(builder, variant, summary.of(bins.first), bins.second);
    for (auto [step, name] : llvm::zip(steps, std::array{"clear", "combine"})) {
      step.setWidths({{1, 128}});
      nameVariant(step, kernel, name + std::to_string(number), when);
    }
  }
  remarkDone(kernel, "replicate-bins",
             "with many points and few bins, this kernel updates " +
                 Twine(kCopies) + " copies of them");
}

namespace {
struct ReplicateBins : tileflow::impl::ReplicateBinsPassBase<ReplicateBins> {
  void runOnOperation() override {
    nameKernels(getOperation());
    for (df::MapOp kernel : getOutermostMaps(getOperation()))
      if (kernel.getRank() == 1 && !kernel.getWidths() &&
          !kernel->hasAttr(df::kVariantAttr))
        addReplicatingVariant(kernel);
  }
};
} // namespace
