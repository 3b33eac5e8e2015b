//===- AlternateArrays.cpp - Time steps without their copy ----------------===//
//
// In NumPy, a time step copies a field or computes a temporary from it, and
// then overwrites its interior and each of its boundaries: a kernel for each of
// these patches, one after the other. Here one map gives every element its
// final value. It follows the patches backwards to the one old element that the
// value may stem from, and then forwards again. Since it writes all elements,
// the field and a second array can take turns:
//
//   for t { old = u; u[box] = f(old); u[0] = u[1] }
//     => for t, step 2 { other = F(u); u = F(other) }
//
//===----------------------------------------------------------------------===//

#include "TimeStep.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_ALTERNATEARRAYSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
class Alternator {
public:
  explicit Alternator(TimeStep &step)
      : step(step), loop(step.loop), builder(loop), loc(loop.getLoc()) {}

  void apply();

private:
  Value compute(const LinearExpr &expr) {
    return expr.materialize(builder, loc);
  }
  Value createAreInRange();
  Value createValue(const Patch &patch, ArrayRef<LinearExpr> element,
                    Value source);
  Value createPatched(const Patch &patch, ArrayRef<LinearExpr> element,
                      Value earlier);
  Subscripts createSource(const Patch &patch, ArrayRef<LinearExpr> element);
  Value createFinal(Value field, const Subscripts &element);
  void createStep(const LinearExpr &index);

  TimeStep &step;
  scf::ForOp loop;
  OpBuilder builder;
  Location loc;
  /// For each field, the arrays that the step being built reads and writes.
  DenseMap<Value, std::pair<Value, Value>> turns;
  /// The index of the loop in that step.
  Value time;
};
} // namespace

/// Whether all that the loop is sure to access is there. Otherwise it is left
/// to report the error.
Value Alternator::createAreInRange() {
  Subscripts margins;
  loop.walk([&](df::AccessOpInterface op) {
    Access access(op, loop);
    for (auto [dim, subscript] : llvm::enumerate(access.subscripts)) {
      OpFoldResult size = df::getDeclaredSize(access.array, dim);
      if (!size || !access.isUnconditional())
        continue;
      for (const LinearExpr &margin :
           {subscript, LinearExpr(size) - 1 - subscript})
        if (std::optional<LinearExpr> least = getLowerBound(margin, loop))
          if (!llvm::is_contained(margins, *least))
            margins.push_back(*least);
    }
  });
  return createAreNonNegative(builder, loc, margins);
}

/// Expressions that are all at least 0 for an element in range.
static Subscripts getRangeMargins(Value array, ArrayRef<LinearExpr> element) {
  Subscripts margins;
  for (auto [dim, index] : llvm::enumerate(element))
    margins.append(
        {index, LinearExpr(df::getDeclaredSize(array, dim)) - 1 - index});
  return margins;
}

/// What a patch writes into an element of its box.
Value Alternator::createValue(const Patch &patch, ArrayRef<LinearExpr> element,
                              Value source) {
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), time);
  for (auto [index, value] :
       llvm::zip(patch.getMap().getIndices(), patch.findPoint(element)))
    mapping.map(Value(index), compute(value));
  if (patch.source)
    mapping.map(patch.source->getResult(0), source);
  // Reads are first copied as they are, and then pointed at this step's arrays.
  for (Value temporary : step.temporaries.keys())
    mapping.map(temporary, temporary);
  Value value = recompute(builder, patch.getValue(), loop, mapping);
  for (df::ReadOp original : patch.getReads()) {
    auto read = cast_if_present<df::ReadOp>(
        mapping.lookupOrNull(original.getOperation()));
    if (!read)
      continue;
    if (auto turn = turns.find(read.getArray()); turn != turns.end()) {
      read.getArrayMutable().set(step.lateReads.contains(original)
                                     ? turn->second.second
                                     : turn->second.first);
    } else if (step.temporaries.contains(read.getArray())) {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPoint(read);
      Value inlined = createValue(step.temporaries.at(read.getArray()),
                                  df::getSubscripts(read), nullptr);
      value = value == read.getResult() ? inlined : value;
      read.replaceAllUsesWith(inlined);
      read.erase();
    }
  }
  return value;
}

/// The value of an element after a patch. `earlier` is that of the patch's
/// source if it has one and writes the element, and else that of the element.
Value Alternator::createPatched(const Patch &patch,
                                ArrayRef<LinearExpr> element, Value earlier) {
  Subscripts margins = patch.getMargins(element);
  llvm::erase_if(margins, [&](const LinearExpr &margin) {
    return isProvablyNonNegative(margin, builder.getBlock()->getTerminator());
  });
  auto branch = scf::IfOp::create(builder, loc, earlier.getType(),
                                  createAreNonNegative(builder, loc, margins),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, loc, createValue(patch, element, earlier));
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, loc, earlier);
  return branch.getResult(0);
}

/// The element that is `earlier` in the above.
Subscripts Alternator::createSource(const Patch &patch,
                                    ArrayRef<LinearExpr> element) {
  if (!patch.source)
    return Subscripts(element);
  // With fewer conditions, a row's subscript is the same for the whole row.
  Subscripts margins = patch.getMargins(element),
             known = getRangeMargins(patch.getArray(), element);
  llvm::erase_if(margins, [&](const LinearExpr &margin) {
    return llvm::is_contained(known, margin);
  });
  Value isWritten = createAreNonNegative(builder, loc, margins);
  Subscripts source = df::getSubscripts(patch.source);
  for (auto [from, own] : llvm::zip(source, element)) {
    for (auto [index, value] :
         llvm::zip(patch.getMap().getIndices(), patch.findPoint(element)))
      from = from.substitute(index, value);
    from = LinearExpr(
        from == own ? compute(own)
                    : arith::SelectOp::create(builder, loc, isWritten,
                                              compute(from), compute(own)));
  }
  return source;
}

/// The value of an element after all patches.
Value Alternator::createFinal(Value field, const Subscripts &element) {
  ArrayRef<Patch> patches = step.fields.at(field);
  SmallVector<Subscripts> asked{element};
  for (const Patch &patch : llvm::reverse(patches))
    asked.push_back(createSource(patch, asked.back()));

  Subscripts origin = asked.pop_back_val();
  // This always holds, but no analysis sees through the selections.
  Value isInRange =
      createAreNonNegative(builder, loc, getRangeMargins(field, origin));
  Value value = df::createRead(builder, loc, turns.at(field).first, origin);
  if (origin != element) {
    Operation *read = value.getDefiningOp();
    guardAccess(read, isInRange);
    value = read->getParentOp()->getResult(0);
  }
  for (const Patch &patch : patches)
    value = createPatched(patch, asked.pop_back_val(), value);
  return value;
}

void Alternator::createStep(const LinearExpr &index) {
  time = createIndexCast(builder, compute(index),
                         loop.getInductionVar().getType());
  for (const auto &entry : step.fields) {
    Value field = entry.first;
    Location line = entry.second.front().write->getLoc();
    createMap(builder, line, df::createSizes(builder, field.getLoc(), field),
              [&](ValueRange indices) {
                Subscripts element = df::toSubscripts(indices);
                df::createWrite(builder, line, createFinal(field, element),
                                turns.at(field).second, element);
              });
  }
}

void Alternator::apply() {
  remarkDone(loop, "alternate-arrays",
             "the steps of this loop take turns between '" +
                 df::getUserName(step.fields.front().first) +
                 "' and a second array, with one kernel for all that they "
                 "write of it");
  IndexRange range = *getIndexRange(loop.getInductionVar());
  Value fits = createAreNonNegative(builder, loc, range.end - range.begin - 2);
  fits = builder.createOrFold<arith::AndIOp>(loc, fits, createAreInRange());
  Value pairs = arith::FloorDivSIOp::create(
      builder, loc, compute(range.end - range.begin), compute(2));
  auto branch = scf::IfOp::create(builder, loc, fits);
  Value rest = arith::SelectOp::create(
      builder, loc, fits, compute(range.begin + LinearExpr(pairs) * 2),
      compute(range.begin));
  // The maximum changes nothing, but shows that the index is in its old range.
  rest = arith::MaxSIOp::create(builder, loc, rest, compute(range.begin));
  loop.setLowerBound(
      createIndexCast(builder, rest, loop.getLowerBound().getType()));

  builder.setInsertionPoint(branch.thenYield());
  for (Value field : step.fields.keys())
    turns[field] = {
        field,
        df::createTransient(builder, loc, df::getUserName(field),
                            getElementTypeOrSelf(field),
                            df::createSizes(builder, field.getLoc(), field))};
  auto steps = scf::ForOp::create(builder, loc, compute(0), pairs, compute(1));
  builder.setInsertionPointToStart(steps.getBody());
  for (int64_t second : {0, 1}) {
    createStep(range.begin + LinearExpr(steps.getInductionVar()) * 2 + second);
    for (auto &[from, to] : llvm::make_second_range(turns))
      std::swap(from, to);
  }
}

namespace {
struct AlternateArrays
    : tileflow::impl::AlternateArraysPassBase<AlternateArrays> {
  void runOnOperation() override {
    for (scf::ForOp loop : getHostOps<scf::ForOp>(getOperation()))
      if (std::optional<TimeStep> step = TimeStep::match(loop);
          step && choose(loop, Choice::Alternate, 1))
        Alternator(*step).apply();
  }
};
} // namespace
