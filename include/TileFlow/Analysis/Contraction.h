//===- Contraction.h - Matrix products in a kernel --------------*- C++ -*-===//
//
// A sum over `depth` is a matrix product if each of its terms splits into
// factors that depend on (batch, rows, depth), factors that depend on (batch,
// depth, columns), and scalars. Each of the four is a group of map indices.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_ANALYSIS_CONTRACTION_H
#define TILEFLOW_ANALYSIS_CONTRACTION_H

#include "TileFlow/Analysis/AccessSummary.h"

namespace mlir::tileflow {

/// One term of a sum, as a product.
struct Monomial {
  /// The factors that the kernel computes, and those from outside it.
  SmallVector<Value, 2> factors, scales;
  bool negated = false;
};

/// Splits a value of `kernel` into terms. Zeros are left out, and a product is
/// multiplied out only over scales.
SmallVector<Monomial, 2> expandSum(Value value, df::MapOp kernel);

/// A matrix product that can be computed, over the whole box of its indices,
/// before its kernel runs.
struct Contraction {
  /// One side of a product.
  struct Operand {
    SmallVector<Value, 2> factors;
    /// The ops of the kernel that compute the factors and check their
    /// subscripts, each after those that it uses.
    SmallVector<Operation *> slice;
    SmallVector<df::ReadOp, 2> reads;
  };
  struct Product {
    Operand left, right;
    Monomial term;
  };

  df::MapOp getReduction() const { return sum.getDefiningOp<df::MapOp>(); }

  /// Whether the right side of a product is the transpose of its left.
  bool isSymmetric(const Product &product) const;

  /// The result of a map, which is its initial value plus the products.
  OpResult sum;
  SmallVector<Value> batch, rows, columns, depth;
  SmallVector<Product, 1> products;
};

/// With fewer multiplications in each matrix, no library is faster than a map.
inline constexpr int64_t kMinMatrixWork = 1 << 12;

/// The matrix products of a kernel. If one result of a map is among them, all
/// its results are.
SmallVector<Contraction, 1> findContractions(df::MapOp kernel);

/// Whether df-call-libraries can take a matrix product out of `kernel`.
bool isMatrixProduct(df::MapOp kernel);

/// The extent of the map of which `index` is an index.
Value getExtent(Value index);

} // namespace mlir::tileflow

#endif // TILEFLOW_ANALYSIS_CONTRACTION_H
