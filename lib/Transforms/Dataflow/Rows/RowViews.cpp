//===- RowViews.cpp - Aligned views of rows that may start anywhere -------===//

#include "RowViews.h"

#include "../Tiling.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tileflow;

static int64_t getAlignment(Type element, int64_t vector) {
  return std::min(tile::kVectorBytes, vector * tile::getElementBytes(element));
}

/// Finds where a stream lies in memory, and requires that it be contiguous.
RowViews::Layout RowViews::measure(const Stream &stream) {
  auto metadata =
      memref::ExtractStridedMetadataOp::create(builder, stream.array);
  apply = apply & (Number(builder, metadata.getStrides().back()) == 1);
  Layout layout{Number(builder, metadata.getOffset()),
                SmallVector<Number>(extents.size(), Number(builder, 0)),
                {}};
  for (auto [subscript, value] :
       llvm::zip(stream.origin, metadata.getStrides())) {
    Number stride(builder, value);
    LinearExpr rest = subscript;
    for (auto [step, index] :
         llvm::zip(layout.steps, df::MapOp(rows.kernel).getIndices())) {
      step = step + stride * subscript.getFactor(index);
      rest = rest.without(index);
    }
    layout.offset =
        layout.offset + stride * rest.materialize(builder, builder.getLoc());
  }
  Number address(builder, memref::ExtractAlignedPointerAsIndexOp::create(
                              builder, stream.array));
  Type element = stream.getElementType();
  layout.isAligned =
      ((address + layout.offset * tile::getElementBytes(element)) &
       (getAlignment(element, rows.vector) - 1)) == 0;
  return layout;
}

/// With `bytes`, the view shows that its rows are so aligned.
Value RowViews::createView(Value array, Number offset, Number rowCount,
                           Number rowLength, Number stride, int64_t bytes) {
  auto dynamic = ShapedType::kDynamic;
  auto type = MemRefType::get(
      {dynamic, dynamic}, getElementTypeOrSelf(array),
      StridedLayoutAttr::get(builder.getContext(), dynamic, {dynamic, 1}));
  Value view = memref::ReinterpretCastOp::create(
      builder, type, array, Value(offset),
      ArrayRef<OpFoldResult>{Value(rowCount), Value(rowLength)},
      ArrayRef<OpFoldResult>{Value(stride & -rows.vector),
                             builder.getIndexAttr(1)});
  return bytes ? memref::AssumeAlignmentOp::create(builder, view, bytes) : view;
}

void RowViews::viewMatrix(const Stream &stream, const Layout &layout) {
  Number span = length + layout.steps.back() * (period - 1);
  for (auto [step, extent] : llvm::zip(layout.steps, llvm::drop_end(extents)))
    span = span + step * (extent - 1);
  views[&stream] = {
      createView(stream.array, layout.offset, extents.back().ceilDiv(period),
                 span, layout.steps.back() * period,
                 getAlignment(stream.getElementType(), rows.vector)),
      layout.steps};
}

/// Row `h` of a vector's view starts at its element `h`.
void RowViews::viewVectors(
    ArrayRef<std::pair<const Stream *, Layout>> vectors) {
  Location loc = builder.getLoc();
  Number usesOwn = lackHeads;
  for (const Layout &layout : llvm::make_second_range(vectors))
    usesOwn = usesOwn & layout.isAligned;
  Number zero(builder, 0), one(builder, 1);
  Number count = apply.choose(usesOwn.choose(0, rows.vector), 0);
  Number stride = (length + (rows.vector - 1)) & -rows.vector;
  SmallVector<Value> copies;
  for (const Stream *stream : llvm::make_first_range(vectors))
    copies.push_back(
        df::createTransient(builder, loc, df::getUserName(stream->array),
                            stream->getElementType(), {count, stride}));

  df::MapOp copier =
      createMap(builder, loc, {count, length}, [&](ValueRange indices) {
        Number from =
            (Number(builder, indices[0]) + indices[1]).min(length - 1);
        for (auto [stream, copy] :
             llvm::zip(llvm::make_first_range(vectors), copies)) {
          Subscripts element = stream->origin;
          element.back() = LinearExpr(Value(from));
          df::createWrite(builder, loc,
                          df::createRead(builder, loc, stream->array, element),
                          copy, df::toSubscripts(indices));
        }
      });
  copier.setWidths(ArrayRef<int64_t>{1, 4 * tile::kWarpSize});
  nameVariant(copier, rows.kernel, "shift",
              "vectors are not aligned with the rows; runs before the kernel");

  for (auto [vector, copy] : llvm::zip(vectors, copies)) {
    const auto &[stream, layout] = vector;
    Value own = createView(stream->array, layout.offset, one, length, zero, 0);
    Value shifted = createView(copy, zero, count, stride, stride, 0);
    Value chosen = arith::SelectOp::create(builder, usesOwn, own, shifted);
    views[stream].array = createView(
        chosen, usesOwn.choose(layout.offset, 0), count.max(1), length, stride,
        getAlignment(stream->getElementType(), rows.vector));
  }
}

RowViews::RowViews(ImplicitLocOpBuilder &builder, const RowKernel &rows)
    : builder(builder), rows(rows), length(builder, rows.getLength()) {
  apply = length >= rows.vector;
  for (Value extent : df::MapOp(rows.kernel).getExtents()) {
    extents.emplace_back(builder, extent);
    apply = apply & (extents.back() >= 1);
  }

  SmallVector<std::pair<const Stream *, Layout>> matrices, vectors;
  for (const Stream &stream : rows.streams)
    if (stream.kind != Stream::Sums)
      (stream.kind == Stream::Matrix ? matrices : vectors)
          .emplace_back(&stream, measure(stream));

  int64_t low = rows.vector - 1;
  ArrayRef<Number> steps = matrices.front().second.steps;
  Number leading(builder, 0);
  for (Number step : steps.drop_back())
    leading = leading | step;
  periodBits = Number(builder, 0);
  period = Number(builder, 1);
  for (int64_t bit = 1; bit < rows.vector; bit *= 2) {
    Number doubles = (steps.back() * period & low) != 0;
    periodBits = doubles.choose(periodBits + 1, periodBits);
    period = doubles.choose(period * 2, period);
  }
  lackHeads = ((leading | steps.back()) & low) == 0;
  haveEdges = ((leading | steps.back() | length) & low) != 0;
  headsRepeat = (leading & low) == 0;
  if (extents.size() > 1)
    headsRepeat = headsRepeat & ((extents.back() & (period - 1)) == 0);

  for (const auto &[stream, layout] : matrices) {
    apply = apply & layout.isAligned;
    for (auto [step, leader] : llvm::zip(layout.steps, steps))
      apply = apply & (step >= 0) & (((step - leader) & low) == 0);
    viewMatrix(*stream, layout);
  }
  if (!vectors.empty())
    viewVectors(vectors);
}

SmallVector<Value> RowViews::createPartials(ValueRange sums, Number count) {
  // With this stride, its rows have the heads of the rows that they sum.
  int64_t low = rows.vector - 1;
  Number zero(builder, 0);
  Number stride = ((length + low) & -rows.vector) +
                  (views.at(&rows.streams.front()).steps.back() & low);
  return llvm::map_to_vector(sums, [&](Value array) -> Value {
    Type element = getElementTypeOrSelf(array);
    Value partial = df::createTransient(builder, builder.getLoc(), "partial",
                                        element, {count, stride});
    const Stream *stream = &*llvm::find_if(
        rows.streams, [&](const Stream &each) { return each.array == array; });
    views[stream] = {createView(partial, zero, count.ceilDiv(period),
                                stride * period, stride * period,
                                getAlignment(element, rows.vector)),
                     {stride}};
    return partial;
  });
}

Number RowViews::getStart(const Stream &stream, const RowPosition &row) const {
  ArrayRef<Number> steps = views.at(&stream).steps;
  Number start = steps.back() * row.remainder;
  for (auto [step, index] : llvm::zip(steps, row.leading))
    start = start + step * index;
  return start;
}

Number RowViews::getHead(const RowPosition &row) const {
  return -getStart(rows.streams.front(), row) & (rows.vector - 1);
}
