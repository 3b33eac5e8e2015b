//===- Call.cpp - The workspace and the clock of a call -------------------===//

#include "Call.h"
#include "Workspace/Plan.h"

#include <algorithm>
#include <chrono>

using namespace tileflow::runtime;

/// Up to this size a block may stand idle or part empty, so that a loop of
/// quick kernels need not acquire any. A larger one is held only for its
/// contents.
static constexpr size_t maxSpareBytes = size_t(16) << 20;

/// Leaves at most 16 sizes between one power of two and the next, so that a
/// transient that grows with a loop seldom needs a new block.
static size_t roundUpToSizeClass(size_t bytes) {
  size_t step = 256;
  while (step * 32 < bytes)
    step *= 2;
  return std::max(step, (bytes + step - 1) / step * step);
}

Status TileFlowCall::run(TileFlowProgram program, const int64_t *arguments,
                         const TileFlowWorkspace *slots) {
  given = slots;
  Status status = program(this, arguments);
  // A deferred launch precedes whatever ended the program, as does its failure.
  if (Status earlier = guarded([&] { return issueDeferred(); }))
    status = earlier;
  for (const Block &block : workspace)
    returnBlock(block.address, block.bytes);
  workspace.clear();
  return status;
}

Status TileFlowCall::time(const std::function<Status()> &launch,
                          double &seconds) {
  auto start = std::chrono::steady_clock::now();
  Status status = launch();
  seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
          .count();
  return status;
}

bool TileFlowCall::hasSlot(int64_t slot) const {
  return given && slot >= 0 && slot < given->numSlots &&
         given->slotBytes[slot] != TILEFLOW_UNBOUNDED;
}

char *TileFlowCall::locateSlot(int64_t slot) const {
  int64_t address = alignToSlot(reinterpret_cast<int64_t>(given->address));
  for (int64_t earlier = 0; earlier < slot; ++earlier)
    address += hasSlot(earlier) ? given->slotBytes[earlier] : 0;
  return reinterpret_cast<char *>(address);
}

Status TileFlowCall::takeSlot(int64_t slot, int64_t offset, int64_t bytes,
                              void **address) {
  if (bytes > given->slotBytes[slot] - offset)
    return fail(TILEFLOW_DEVICE_FAILED,
                "a temporary array needs " + std::to_string(bytes) +
                    " bytes, but the workspace was planned with " +
                    std::to_string(given->slotBytes[slot] - offset) +
                    " for it");
  *address = locateSlot(slot) + offset;
  return TILEFLOW_OK;
}

Status TileFlowCall::allocate(int64_t bytes, void **address) {
  int64_t last = given ? given->numSlots - 1 : -1;
  if (!hasSlot(last))
    return allocateSlot(last, bytes, address);
  if (Status status = takeSlot(last, lentBytes, bytes, address))
    return status;
  lentBytes += alignToSlot(bytes);
  ++numLoans;
  return TILEFLOW_OK;
}

Status TileFlowCall::allocateSlot(int64_t slot, int64_t bytes, void **address) {
  if (bytes < 0)
    return fail(TILEFLOW_DEVICE_FAILED,
                "out of memory: the size of a temporary array overflows");
  Status status = hasSlot(slot) ? takeSlot(slot, 0, bytes, address)
                                : takeBlock(bytes, address);
  if (!status)
    prepare(*address, bytes);
  return status;
}

Status TileFlowCall::takeBlock(int64_t bytes, void **address) {
  size_t size = roundUpToSizeClass(bytes);

  // A much larger block is left for the transient that needs it. The choice
  // depends only on which blocks are idle, so once a loop stops acquiring, its
  // iterations get the same addresses, which lets their launches be replayed.
  Block *best = nullptr;
  for (Block &block : workspace)
    if (!block.inUse && block.bytes >= size && block.bytes / 4 <= size &&
        block.bytes - size <= maxSpareBytes &&
        (!best || block.bytes < best->bytes))
      best = &block;
  if (best) {
    best->inUse = true;
    *address = best->address;
    return TILEFLOW_OK;
  }

  if (Status status = returnIdleBlocks(size))
    return status;
  workspace.reserve(workspace.size() + 1);
  if (acquireBlock(size, address)) {
    if (Status status = returnIdleBlocks(SIZE_MAX))
      return status;
    if (Status status = acquireBlock(size, address))
      return status;
  }
  workspace.push_back({*address, size, true});
  return TILEFLOW_OK;
}

void TileFlowCall::release(void *address) {
  // No transient is released while the runtime has a loan.
  if (numLoans > 0 && --numLoans == 0)
    lentBytes = 0;
  for (Block &block : workspace)
    if (block.address == address)
      block.inUse = false;
}

Status TileFlowCall::returnIdleBlocks(size_t bytes) {
  auto idle = std::partition(
      workspace.begin(), workspace.end(), [&](const Block &block) {
        return block.inUse ||
               (block.bytes >= bytes && block.bytes <= maxSpareBytes);
      });
  if (idle == workspace.end())
    return TILEFLOW_OK;
  if (Status status = issueDeferred())
    return status;
  for (auto block = idle; block != workspace.end(); ++block)
    returnBlock(block->address, block->bytes);
  workspace.erase(idle, workspace.end());
  return TILEFLOW_OK;
}
