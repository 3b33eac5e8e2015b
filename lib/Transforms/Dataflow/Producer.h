//===- Producer.h - A write that its readers may compute --------*- C++ -*-===//

#ifndef TILEFLOW_LIB_TRANSFORMS_DATAFLOW_PRODUCER_H
#define TILEFLOW_LIB_TRANSFORMS_DATAFLOW_PRODUCER_H

#include "Rewriting.h"

namespace mlir::tileflow {

class Producer {
public:
  Producer(df::MapOp map, df::WriteOp write) : map(map), write(write) {}

  /// Finds the computation and the uses; false if it is no such transient.
  bool analyze();
  bool areInputsUnchanged();
  bool isFree();
  bool isWorthRecomputing();
  /// Does nothing if a consumer would grow too big.
  bool inlineAll(DenseMap<Operation *, CodeSize> &sizes);

private:
  /// Reads of one element in one block, which one copy of the producer serves.
  struct Use {
    SmallVector<df::ReadOp, 1> reads;
    /// The op of the producer's block that holds them.
    Operation *consumer;
    /// The producer's indices for this element.
    Subscripts point;
    /// Whether the element may be out of range.
    bool needsCheck = false;

    Access getAccess() const { return {reads.front(), consumer}; }
  };

  using Reads = SmallVector<df::ReadOp>;

  bool isNested() { return write->getParentOp() != map; }
  std::optional<Reads> findOnlyReads();
  std::optional<Reads> findReadsUntilOverwritten();
  bool isPickedBy(df::ReadOp read, Operation *consumer);
  bool findUses();
  Access getInlined(const Access &input, const Use &use);
  bool isRepeated(const Use &use);
  int64_t countRepeats(const Use &use);
  bool isAtSamePoint(const Access &input, const Use &first, const Use &second);
  bool isHeld(const Access &input, const Use &use, Value level);
  Value findLevelAt(const Use &use, Value ownLevel);
  std::optional<int64_t> getExtraLoadCost();
  SmallVector<Value> keepRowValues();

  df::MapOp map;
  df::WriteOp write;
  SmallVector<Value> indices;
  SmallVector<Operation *> slice;
  /// What the slice takes from the body of `map`, if the write is nested.
  SmallVector<Value> rowValues;
  SmallVector<Access> inputs;
  SmallVector<Use> uses;
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_TRANSFORMS_DATAFLOW_PRODUCER_H
