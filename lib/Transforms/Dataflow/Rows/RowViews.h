//===- RowViews.h - Aligned views of unaligned rows -------------*- C++ -*-===//
//
// If the row stride is no multiple of the vector, a row has a head and a tail
// of single elements around its aligned body. Rows that are a `period` apart
// have heads of one length. So a view has one row for each `period` rows of the
// matrix, and an aligned stride; which of them is meant goes into the column.
//
// All matrices must have the same heads. A vector cannot, so it is copied once
// for each length of head, with its body aligned.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWVIEWS_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWVIEWS_H

#include "../Number.h"
#include "RowKernel.h"

namespace mlir::tileflow {

/// A point of the kernel. Its last index is `quotient * period + remainder`.
struct RowPosition {
  SmallVector<Number> leading;
  Number quotient, remainder;
};

/// Host code for the variants of one row kernel to share.
class RowViews {
public:
  RowViews(ImplicitLocOpBuilder &builder, const RowKernel &rows);

  /// Adds the matrices in which the blocks leave their sums, and returns them
  /// in the order of `sums`.
  SmallVector<Value> createPartials(ValueRange sums, Number count);

  Value getView(const Stream &stream) const { return views.at(&stream).array; }
  /// The same for heads and tails. To a kernel it is another array, so that no
  /// barrier comes between them and the body.
  Value getEdgeView(const Stream &stream) const {
    return getView(stream).getDefiningOp()->getOperand(0);
  }
  bool isBodyView(Value array) const {
    return llvm::any_of(views,
                        [&](auto &view) { return view.second.array == array; });
  }
  /// The column of a view at which a row starts.
  Number getStart(const Stream &stream, const RowPosition &row) const;
  /// The number of elements before a row's first aligned one.
  Number getHead(const RowPosition &row) const;

  /// Whether the views are right.
  Number apply;
  /// Whether rows have heads that depend on the last index alone.
  Number headsRepeat;
  /// Whether any row has a head or a tail.
  Number haveEdges;
  /// A power of two, and its logarithm.
  Number period, periodBits;

private:
  struct View {
    Value array;
    /// How many elements each index of the kernel moves on.
    SmallVector<Number> steps;
  };
  struct Layout {
    Number offset;
    SmallVector<Number> steps;
    Number isAligned;
  };

  Layout measure(const Stream &stream);
  Value createView(Value array, Number offset, Number rowCount, Number length,
                   Number stride, int64_t bytes);
  void viewMatrix(const Stream &stream, const Layout &layout);
  void viewVectors(ArrayRef<std::pair<const Stream *, Layout>> vectors);

  ImplicitLocOpBuilder &builder;
  const RowKernel &rows;
  Number length, lackHeads;
  SmallVector<Number> extents;
  DenseMap<const Stream *, View> views;
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_ROWS_ROWVIEWS_H
