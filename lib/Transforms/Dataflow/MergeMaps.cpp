//===- MergeMaps.cpp - Merge maps over the same points --------------------===//
//
// Each map looks back for the nearest earlier one with which it can merge: the
// two must be able to meet, by one moving past the ops between them, and no
// point of one may depend on another point of the other. Where that leaves
// maps whose domains differ a little, each is padded to hold the other's.
//
//===----------------------------------------------------------------------===//

#include "Padding.h"

#include "TileFlow/Analysis/Contiguity.h"
#include "TileFlow/Analysis/Contraction.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_MERGEMAPSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// How many ops with memory effects a map looks back over.
static constexpr unsigned kWindow = 32;

namespace {
class Merger {
public:
  Merger(bool siblings, bool pads) : siblings(siblings), pads(pads) {}

  /// Returns whether any maps merged.
  bool mergeWithin(Block &block);

private:
  const AccessSummary &summarize(Operation *op);
  bool shouldMerge(df::MapOp first, df::MapOp second);
  bool bringTogether(df::MapOp first, df::MapOp second,
                     ArrayRef<Operation *> between);
  std::optional<std::pair<Padding, Padding>> plan(df::MapOp first,
                                                  df::MapOp second);
  bool mergeBackwards(df::MapOp second);

  bool siblings, pads;
  DenseMap<Operation *, std::unique_ptr<AccessSummary>> summaries;
};
} // namespace

const AccessSummary &Merger::summarize(Operation *op) {
  std::unique_ptr<AccessSummary> &summary = summaries[op];
  if (!summary)
    summary = std::make_unique<AccessSummary>(op);
  return *summary;
}

static bool haveSameExtents(df::MapOp first, df::MapOp second) {
  return llvm::all_of(
      llvm::zip(first.getExtents(), second.getExtents()), [](auto pair) {
        return LinearExpr(std::get<0>(pair)) == LinearExpr(std::get<1>(pair));
      });
}

static bool isRowKernel(df::MapOp map) {
  return map.getRank() > 0 && isRowwise(map);
}

/// Whether one kernel serves the inner maps of both as well as two would. Only
/// a row kernel does with inner maps that run one after another: any other
/// needs its one reduction spread over blocks.
static bool haveCompatibleNests(df::MapOp first, df::MapOp second,
                                bool dependent) {
  if (first.getRank() != second.getRank())
    return dependent && first.getNumResults() + second.getNumResults() == 0 &&
           isRowKernel(first.getRank() < second.getRank() ? first : second) &&
           !isMatrixProduct(first) && !isMatrixProduct(second);
  SmallVector<df::MapOp> ours = getOutermostMaps(first),
                         theirs = getOutermostMaps(second);
  if (ours.empty() || theirs.empty() ||
      (dependent && isRowKernel(first) && isRowKernel(second)))
    return true;
  return !dependent && ours.size() == 1 && theirs.size() == 1 &&
         ours[0].getRank() == theirs[0].getRank() &&
         haveSameExtents(ours[0], theirs[0]) &&
         isRowwise(first) == isRowwise(second);
}

bool Merger::shouldMerge(df::MapOp first, df::MapOp second) {
  if (!haveSameExtents(first, second) || first.getWidths() ||
      second.getWidths())
    return false;
  const AccessSummary &ours = summarize(first), &theirs = summarize(second);
  bool dependent = ours.anyHazard(theirs, [](auto &, auto &) { return true; });
  unsigned depth = std::min(first.getRank(), second.getRank());
  return (dependent || siblings) &&
         haveCompatibleNests(first, second, dependent) &&
         CodeSize({first, second}).isWithinLimits() &&
         !ours.anyHazard(theirs,
                         [&](const Access &a, const Access &b) {
                           return mayCross(a, b, depth);
                         }) &&
         (dependent || choose(first, Choice::Merge, 1));
}

/// How to pad two maps so that they should merge.
std::optional<std::pair<Padding, Padding>> Merger::plan(df::MapOp first,
                                                        df::MapOp second) {
  if (!pads)
    return shouldMerge(first, second)
               ? std::optional<std::pair<Padding, Padding>>(std::in_place)
               : std::nullopt;
  auto isFlatKernel = [](df::MapOp map) {
    return !map.getNumResults() && getOutermostMaps(map).empty() &&
           !map->getParentOfType<df::MapOp>();
  };
  if (first.getRank() != second.getRank() || !isFlatKernel(first) ||
      !isFlatKernel(second))
    return std::nullopt;
  auto paddings =
      findPaddings(first, summarize(first), second, summarize(second));
  if (!paddings)
    return std::nullopt;

  auto clonePadded = [](df::MapOp map, const Padding &padding) {
    OwningOpRef<df::MapOp> copy = cast<df::MapOp>(OpBuilder(map).clone(*map));
    pad(*copy, padding);
    return copy;
  };
  OwningOpRef<df::MapOp> ours = clonePadded(first, paddings->first),
                         theirs = clonePadded(second, paddings->second);
  bool merges = shouldMerge(*ours, *theirs);
  summaries.erase(*ours);
  summaries.erase(*theirs);
  return merges ? paddings : std::nullopt;
}

static bool writesArgument(const AccessSummary &summary) {
  return llvm::any_of(summary, [&](const auto &entry) {
    return isa<BlockArgument>(entry.first) && summary.writes(entry.first);
  });
}

bool Merger::bringTogether(df::MapOp first, df::MapOp second,
                           ArrayRef<Operation *> between) {
  auto canPassAll = [&](df::MapOp map) {
    return llvm::none_of(between, [&](Operation *op) {
      return summarize(map).conflictsWith(summarize(op));
    });
  };
  Block *block = first->getBlock();
  bool inputsAreReady = llvm::all_of(getInputs(second), [&](Value input) {
    Operation *op = input.getDefiningOp();
    return !op || op->getBlock() != block || op->isBeforeInBlock(first);
  });
  if (inputsAreReady && canPassAll(second) &&
      !(writesArgument(summarize(second)) && llvm::any_of(between, mayStop))) {
    second->moveAfter(first);
    return true;
  }
  bool usersAreLater = llvm::all_of(first->getUsers(), [&](Operation *user) {
    return second->isBeforeInBlock(block->findAncestorOpInBlock(*user));
  });
  if (usersAreLater && canPassAll(first)) {
    first->moveBefore(second);
    return true;
  }
  return false;
}

/// Nests the indices of `map` beyond the first `depth` in an inner map.
static df::MapOp truncate(df::MapOp map, unsigned depth) {
  if (map.getRank() == depth)
    return map;
  auto positions = llvm::to_vector(llvm::seq(map.getRank()));
  return nestMap(map, ArrayRef(positions).take_front(depth),
                 ArrayRef(positions).drop_front(depth))
      .first;
}

static void merge(df::MapOp first, df::MapOp second) {
  unsigned depth = std::min(first.getRank(), second.getRank());
  df::MapOp parts[] = {truncate(first, depth), truncate(second, depth)};
  SmallVector<Value> inits, results;
  SmallVector<Combiner> combiners;
  for (df::MapOp part : parts) {
    llvm::append_range(inits, part.getInits());
    llvm::append_range(results, part.getResults());
    llvm::append_range(combiners, part.getCombinerKinds());
  }

  IRRewriter rewriter(parts[0]);
  auto merged = df::MapOp::create(rewriter, parts[1].getLoc(),
                                  parts[0].getExtents(), inits, combiners);
  rewriter.replaceAllUsesWith(results, merged.getResults());
  for (df::MapOp part : parts) {
    df::YieldOp yield = part.getYield();
    merged.getYield().getValuesMutable().append(yield.getValues());
    yield.erase();
    rewriter.inlineBlockBefore(part.getBody(), merged.getYield(),
                               merged.getIndices());
    part.erase();
  }
}

bool Merger::mergeBackwards(df::MapOp second) {
  SmallVector<Operation *> between;
  for (Operation *op = second->getPrevNode(); op && between.size() < kWindow;
       op = op->getPrevNode()) {
    auto first = dyn_cast<df::MapOp>(op);
    if (auto paddings = first ? plan(first, second) : std::nullopt;
        paddings && bringTogether(first, second, between)) {
      summaries.erase(first);
      summaries.erase(second);
      pad(first, paddings->first);
      pad(second, paddings->second);
      merge(first, second);
      return true;
    }
    if (!isa<df::TransientOp, df::ShapeOp>(op) && !isMemoryEffectFree(op))
      between.push_back(op);
  }
  return false;
}

bool Merger::mergeWithin(Block &block) {
  bool merged = false;
  for (df::MapOp map : llvm::make_early_inc_range(block.getOps<df::MapOp>()))
    merged |= mergeBackwards(map);
  return merged;
}

namespace {
struct MergeMaps : tileflow::impl::MergeMapsPassBase<MergeMaps> {
  using Base::Base;

  void runOnOperation() override {
    // A guard hides a write from most analyses, so padding is the last resort.
    getOperation().walk([&](Block *block) {
      if (!Merger(siblings, /*pads=*/false).mergeWithin(*block) && siblings)
        Merger(siblings, /*pads=*/true).mergeWithin(*block);
    });
  }
};
} // namespace
