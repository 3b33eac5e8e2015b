//===- RowKernel.cpp - Find the sweeps and streams of a row kernel --------===//

#include "RowKernel.h"

#include "TileFlow/Analysis/Contiguity.h"

using namespace mlir;
using namespace mlir::tileflow;

/// More results than this would not fit the shared memory that is set aside for
/// a cluster's messages.
static constexpr unsigned kMaxSpreadResults = 8;

int64_t RowKernel::count(Stream::Kind kind) const {
  return llvm::count_if(
      streams, [&](const Stream &stream) { return stream.kind == kind; });
}

bool RowKernel::reusesRows() const {
  return llvm::any_of(streams, [](const Stream &stream) {
    return stream.kind == Stream::Matrix && stream.isReused;
  });
}

static bool areSweeps(df::MapOp kernel, ArrayRef<df::MapOp> maps) {
  return !maps.empty() && llvm::all_of(maps, [&](df::MapOp map) {
    return map->getParentOp() == kernel && map.getRank() == 1 &&
           getOutermostMaps(map).empty() &&
           !isDefinedInside(map.getExtents()[0], kernel) &&
           LinearExpr(map.getExtents()[0]) ==
               LinearExpr(df::MapOp(maps.front()).getExtents()[0]);
  });
}

static bool hasUnsupportedOps(df::MapOp kernel) {
  return kernel
      .walk([](Operation *op) {
        return isa<df::TransientOp>(op) ||
                       llvm::any_of(op->getResultTypes(),
                                    llvm::IsaPred<ComplexType>) ||
                       llvm::any_of(op->getOperandTypes(),
                                    llvm::IsaPred<ComplexType>)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// The sweep around an access; null if it is in the scalar code.
static df::MapOp getSweep(const Access &access) {
  auto map = access.op->getParentOfType<df::MapOp>();
  return map == access.scope ? nullptr : map;
}

/// The subscripts at `j` = 0, if the access steps along the array's last
/// dimension from its start, and is otherwise linear in the kernel's indices.
static std::optional<Subscripts> getOrigin(const Access &access) {
  df::MapOp sweep = getSweep(access), kernel = cast<df::MapOp>(access.scope);
  if (!sweep || access.subscripts.empty() ||
      access.subscripts.back() != LinearExpr(sweep.getIndices()[0]) ||
      getUnitDim(access.array) + 1 != access.subscripts.size())
    return std::nullopt;
  Subscripts origin = access.subscripts;
  origin.back() = 0;
  for (const LinearExpr &subscript : origin) {
    if (!subscript.withoutAll(kernel.getIndices()).isInvariantIn(kernel))
      return std::nullopt;
  }
  return origin;
}

static size_t countUsedIndices(const Access &access) {
  return llvm::count_if(cast<df::MapOp>(access.scope).getIndices(),
                        [&](Value index) { return access.uses(index); });
}

/// The streams among the accesses to one array.
static std::vector<Stream> findStreams(ArrayRef<Access> accesses, bool isSums) {
  std::vector<Stream> streams;
  for (const Access &access : accesses) {
    std::optional<Subscripts> origin = getOrigin(access);
    if (!origin)
      continue;
    df::MapOp sweep = getSweep(access);
    bool isCertain = access.op->getParentOp() == sweep;
    auto stream = llvm::find_if(streams, [&](const Stream &other) {
      return other.array == access.array && other.origin == *origin;
    });
    if (stream == streams.end()) {
      stream = streams.insert(streams.end(), Stream{isSums ? Stream::Sums
                                                    : countUsedIndices(access)
                                                        ? Stream::Matrix
                                                        : Stream::Vector,
                                                    access.array, *origin});
      stream->isInput = !isSums && (access.reads() || !isCertain);
    }
    stream->accesses.push_back(cast<df::AccessOpInterface>(access.op));
    stream->isWhole |=
        isCertain || isProvablyInBounds(access, sweep.getYield());
    stream->isReused |= !sweep->isAncestor(stream->accesses.front());
  }
  // A vector may be copied ahead of the kernel.
  llvm::erase_if(streams, [](const Stream &stream) {
    return stream.kind == Stream::Vector && !stream.isWhole;
  });
  return streams;
}

/// Whether an array that the kernel writes gets the same values if each `j`
/// belongs to one thread, and the scalar code to all.
static bool isWrittenSafely(ArrayRef<Access> accesses,
                            ArrayRef<Stream> streams) {
  if (llvm::any_of(accesses, [](const Access &access) {
        return isa<df::UpdateOp>(access.op) ||
               (access.writes() &&
                mayCollide(cast<df::AccessOpInterface>(access.op)));
      }))
    return false;
  if (!streams.empty())
    return streams.front().kind == Stream::Matrix &&
           streams.front().accesses.size() == accesses.size();
  return accesses.size() == 1 ||
         llvm::none_of(accesses, [](const Access &access) {
           return access.writes() && getSweep(access);
         });
}

std::optional<RowKernel> RowKernel::match(df::MapOp kernel, ValueRange sums,
                                          ArrayRef<Operation *> originals) {
  RowKernel rows{kernel, getOutermostMaps(kernel)};
  if (kernel.getRank() == 0 || !areSweeps(kernel, rows.sweeps) ||
      isScheduled(kernel) || !isRowwise(kernel) || hasUnsupportedOps(kernel))
    return std::nullopt;
  AccessSummary summary(kernel);
  if (summary.isOpaque())
    return std::nullopt;

  for (const auto &[array, accesses] : summary) {
    bool isSums = llvm::is_contained(sums, array);
    std::vector<Stream> streams = findStreams(accesses, isSums);
    if (!isSums && summary.writes(array)) {
      if (!isWrittenSafely(accesses, streams))
        return std::nullopt;
      rows.maySpread &= !streams.empty() ||
                        llvm::none_of(accesses, std::mem_fn(&Access::reads));
    }
    bool isPrivate = array.getDefiningOp<df::TransientOp>() &&
                     llvm::all_of(array.getUsers(), [&](Operation *user) {
                       return kernel->isAncestor(user) ||
                              llvm::any_of(originals, [&](Operation *original) {
                                return original->isAncestor(user);
                              });
                     });
    for (Stream &stream : streams) {
      stream.isOutput = !isPrivate || stream.isInput;
      if (stream.kind == Stream::Matrix)
        rows.vector =
            std::min(rows.vector, tile::kVectorBytes /
                                      tile::getElementBytes(array.getType()));
      rows.streams.push_back(std::move(stream));
    }
  }
  for (df::MapOp sweep : rows.sweeps)
    rows.maySpread &= sweep.getNumResults() <= kMaxSpreadResults;

  auto leader = llvm::find_if(rows.streams, [&](const Stream &stream) {
    return countUsedIndices({stream.accesses.front(), kernel}) ==
           kernel.getRank();
  });
  if (leader == rows.streams.end())
    return std::nullopt;
  std::swap(*leader, rows.streams.front());
  return rows;
}
