//===- KernelEmitter.h - A tile kernel in cuda.tile -------------*- C++ -*-===//
//
// A kernel is written for one launch, whose grid and arrays tell where a mask
// is only the edge of an array. A tile loses its axes of size 1.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_LIB_TARGET_PYTHON_KERNELEMITTER_H
#define TILEFLOW_LIB_TARGET_PYTHON_KERNELEMITTER_H

#include "Emitter.h"
#include "Windows.h"

#include <map>

namespace mlir::tileflow::python {

class KernelEmitter final : public Emitter {
public:
  KernelEmitter(Writer &writer, TileArithmetic &arithmetic,
                tile::LaunchOp launch);

  /// The positions of a launch's inputs as the kernel takes them: arrays first.
  static SmallVector<unsigned> getParameterOrder(tile::LaunchOp launch);

  /// `names` says what the host calls each input, if anything.
  void run(StringRef function, ArrayRef<std::string> names);

private:
  // Kernel.cpp
  Axes getAxes(Value value) const override;
  Expr broadcast(const Expr &expr, Axes all, Type type) override;
  Expr getPositions(Type type, unsigned axis);
  SmallVector<Expr> findBlock();
  Expr receive(BlockArgument argument, StringRef hint);
  void emit(Operation *op) override;
  void openLoop(scf::ForOp op, function_ref<void()> body) override;
  void emitTranspose(tile::TransposeOp op);
  void emitReduce(tile::ReduceOp op);
  void emitProduct(arith::MulFOp op);

  // KernelAccesses.cpp
  void emitAccess(tile::AccessOpInterface access);
  void emitPlain(tile::AccessOpInterface access, ArrayRef<Window> window);
  SmallVector<Expr> getIndices(tile::AccessOpInterface access, Axes needed);
  void emitAtomic(tile::AtomicOp op);

  tile::LaunchOp launch;
  /// A copy, without the masks that windows stand for.
  OwningOpRef<tile::KernelOp> kernel;
  DenseMap<Operation *, SmallVector<Window>> windows;
  /// The block's index along each dimension of the grid.
  SmallVector<Expr> block;
  /// How many tiles each counter of Windows.h has passed.
  DenseMap<Value, Expr> counts;
  /// The variable that holds the positions along an axis of each size.
  std::map<int64_t, std::string> positions;
};

/// The axes along which a tile has more than one element.
Axes getTileAxes(Type type);

} // namespace mlir::tileflow::python

#endif // TILEFLOW_LIB_TARGET_PYTHON_KERNELEMITTER_H
