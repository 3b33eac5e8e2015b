//===- TimeStep.h - A loop body as patches of fields ------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_LOOPS_TIMESTEP_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_LOOPS_TIMESTEP_H

#include "../Rewriting.h"

namespace mlir::tileflow {

/// A write of the same box of elements in each step.
struct Patch {
  df::MapOp getMap() const { return cast<df::MapOp>(write->getParentOp()); }
  Value getArray() const { return df::WriteOp(write).getArray(); }
  Value getValue() const { return df::WriteOp(write).getValue(); }

  /// The reads from which it computes its value.
  SmallVector<df::ReadOp> getReads() const;

  /// The indices at which it writes an element of its box.
  Subscripts findPoint(ArrayRef<LinearExpr> element) const;

  /// Expressions that are all at least 0 exactly for the elements of its box.
  Subscripts getMargins(ArrayRef<LinearExpr> element) const;

  df::WriteOp write;
  /// For each index of the map, the dimension along which it runs.
  SmallVector<unsigned> dims = {};
  /// Its one read of what earlier patches have left of its field, if any.
  df::ReadOp source = nullptr;
};

/// The body of a loop that only overwrites most of some arrays, its fields,
/// through temporaries that are cheap to compute where they are read.
struct TimeStep {
  static std::optional<TimeStep> match(scf::ForOp loop);

  scf::ForOp loop;
  /// The patches of each field. The fields are in the order of their last.
  llvm::MapVector<Value, SmallVector<Patch>> fields = {};
  llvm::MapVector<Value, Patch> temporaries = {};
  /// The reads of a field that follow all its patches. The others precede them
  /// all, or are sources.
  DenseSet<Operation *> lateReads = {};
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_LOOPS_TIMESTEP_H
