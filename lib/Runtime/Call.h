//===- Call.h - The interface of a target -----------------------*- C++ -*-===//
//
// A target is a subclass of TileFlowCall, which lives on the stack of
// tileflow_run for the length of one call.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_LIB_RUNTIME_CALL_H
#define TILEFLOW_LIB_RUNTIME_CALL_H

#include "Grid.h"
#include "Status.h"

#include "TileFlow/Runtime/Workspace.h"

#include <cstddef>
#include <functional>
#include <vector>

struct TileFlowCall {
  using Grid = tileflow::runtime::Grid;
  using Status = tileflow::runtime::Status;

  TileFlowCall() = default;
  TileFlowCall(const TileFlowCall &) = delete;
  TileFlowCall &operator=(const TileFlowCall &) = delete;
  virtual ~TileFlowCall() = default;

  /// Runs `program`, then returns all its workspace to the target. `slots` is
  /// null unless the caller supplies the workspace.
  Status run(TileFlowProgram program, const int64_t *arguments,
             const TileFlowWorkspace *slots);

  /// These hand out the blocks that the target provides. A call is one ordered
  /// sequence of work, so a released block can be handed out again at once.
  Status allocate(int64_t bytes, void **address);
  Status allocateSlot(int64_t slot, int64_t bytes, void **address);
  void release(void *address);

  /// `blocks` is positive.
  virtual Status launch(TileFlowKernel &kernel, int64_t blocks,
                        const int64_t *parameters, int64_t numParameters) = 0;
  /// The last of `parameters` is null, for the target to put a counter there.
  virtual Status launchResident(TileFlowKernel &kernel, int64_t blocks,
                                std::vector<int64_t> &parameters) = 0;
  virtual Status launchClusters(TileFlowKernel &kernel, const Grid &grid,
                                const int64_t *parameters,
                                int64_t numParameters) = 0;
  /// `clusterSize` is from 1 to TILEFLOW_MAX_CLUSTER_SIZE.
  virtual Status countClusters(int64_t clusterSize, int64_t &count) = 0;
  virtual Status endIteration() { return TILEFLOW_OK; }
  virtual Status fetch(void *host, const void *element, int64_t bytes) = 0;
  virtual Status getFaultFlag(const char *message, void **flag) = 0;

  /// Issues any deferred launches, and gives the stream and the device ordinal
  /// on which a library must queue its work. The device is -1 on cpu and sim.
  virtual Status prepareLibraryCall(void **stream, int32_t *device) = 0;

  /// Whether the caller records the work as a graph, so that none of it runs.
  virtual Status findCapture(bool &isCaptured) {
    isCaptured = false;
    return TILEFLOW_OK;
  }

  /// Waits for what `launch` queues, and gives the time that it took.
  virtual Status time(const std::function<Status()> &launch, double &seconds);

  /// Null unless each launch is to be timed.
  void (*reportTime)(const char *kernel, double seconds) = nullptr;
  /// Null unless a loop may be interrupted; see tileflow_set_poll.
  int32_t (*poll)() = nullptr;
  /// In milliseconds; 0 until an iteration has ended.
  int64_t nextPoll = 0;

protected:
  /// Issues the launches that the target has held back. It precedes
  /// returnBlock.
  virtual Status issueDeferred() { return TILEFLOW_OK; }

  bool forbidsGraphs() const {
    return reportTime || (given && given->forbidsGraphs);
  }

  /// Called on memory that is being handed out.
  virtual void prepare(void *, int64_t) {}
  virtual Status acquireBlock(size_t bytes, void **address) = 0;
  /// Cannot fail, so that it never hides the error that ended a call.
  virtual void returnBlock(void *address, size_t bytes) = 0;

private:
  struct Block {
    void *address;
    size_t bytes;
    bool inUse;
  };

  Status takeBlock(int64_t bytes, void **address);
  /// Hands out the part of a slot of the caller's from `offset` on.
  Status takeSlot(int64_t slot, int64_t offset, int64_t bytes, void **address);
  bool hasSlot(int64_t slot) const;
  char *locateSlot(int64_t slot) const;

  /// Returns those that are smaller than `bytes`, or too large to spare.
  Status returnIdleBlocks(size_t bytes);

  std::vector<Block> workspace;
  const TileFlowWorkspace *given = nullptr;
  /// What `allocate` has handed out of the last slot, and in how many pieces.
  int64_t lentBytes = 0, numLoans = 0;
};

namespace tileflow::runtime {

Status runOnCUDA(TileFlowProgram program, int32_t ordinal, void *stream,
                 const int64_t *arguments, const TileFlowWorkspace *slots);
Status runOnCPU(TileFlowProgram program, const int64_t *arguments,
                const TileFlowWorkspace *slots);
Status runOnSimulator(TileFlowProgram program, const int64_t *arguments,
                      const TileFlowWorkspace *slots);

} // namespace tileflow::runtime

#endif // TILEFLOW_LIB_RUNTIME_CALL_H
