//===- BlockMeetings.cpp - How the blocks of a cuda kernel wait for each other
//===//

#include "Lowering.h"

using namespace mlir;
using namespace mlir::tileflow;

/// One thread of each block adds to a counter, so that together they flip its
/// top bit, and waits for that. A grid of one block has no counter.
static constexpr StringLiteral kGridBarrier = R"({
    .reg .pred p;
    .reg .b32 blocks, own, before, now;
    mov.b32 blocks, %nctaid.x;
    mov.b32 own, %tid.x;
    setp.eq.b32 p, blocks, 1;
    setp.ne.or.b32 p, own, 0, p;
    @p bra DONE;
    mov.b32 own, %ctaid.x;
    setp.eq.b32 p, own, 0;
    sub.u32 own, 0x80000001, blocks;
    selp.b32 own, own, 1, p;
    atom.add.release.gpu.u32 before, [$0], own;
  POLL:
    ld.acquire.gpu.b32 now, [$0];
    xor.b32 now, now, before;
    setp.ge.s32 p, now, 0;
    @p bra POLL;
  DONE:
  })";

void tileflow::lowerGridBarriers(LLVMBuilder &builder, Operation *function,
                                 Value counter) {
  if (!counter)
    return;
  function->walk([&](tile::GridBarrierOp barrier) {
    builder.moveTo(barrier);
    gpu::BarrierOp::create(builder);
    builder.createAssembly(kGridBarrier, counter);
    gpu::BarrierOp::create(builder);
    barrier.erase();
  });
}

// A gather sends the block's values to a mailbox in every block of the cluster.
// A mailbox is an mbarrier, which counts the bytes that have arrived, and then
// a slot for each value and sender. Unlike a cluster barrier, this does not
// wait for the block's stores to global memory.
//
// Gathers take two mailboxes in turn. A block can be only one gather ahead of
// another, because it needs that one's message to go on. No block ends before
// all messages to it have arrived.

/// Sets up the mailboxes $0 and $1, and says so.
static constexpr StringLiteral kOpenMailboxes = R"({
    .reg .pred p, first;
    .reg .b32 r;
    mov.b32 r, %cluster_nctarank;
    setp.gt.u32 p, r, 1;
    mov.b32 r, %tid.x;
    setp.eq.and.b32 first, r, 0, p;
    @first mbarrier.init.shared.b64 [$0], 1;
    @first mbarrier.init.shared.b64 [$1], 1;
    @first fence.mbarrier_init.release.cluster;
    @p barrier.cluster.arrive.relaxed;
  })";

/// Waits until all blocks have said so.
static constexpr StringLiteral kAwaitMailboxes = R"({
    .reg .pred p;
    .reg .b32 r;
    mov.b32 r, %cluster_nctarank;
    setp.gt.u32 p, r, 1;
    @p barrier.cluster.wait;
  })";

/// Thread k sends $2 to the slots at $1, in the mailbox $0 of block k.
static constexpr StringLiteral kSend = R"({
    .reg .pred p;
    .reg .b32 to, r, box, slot;
    mov.b32 to, %tid.x;
    mov.b32 r, %cluster_nctarank;
    setp.lt.u32 p, to, r;
    mov.b32 r, %cluster_ctarank;
    cvt.u32.u64 box, $0;
    cvt.u32.u64 slot, $1;
    mad.lo.u32 slot, r, 8, slot;
    @p mapa.shared::cluster.u32 box, box, to;
    @p mapa.shared::cluster.u32 slot, slot, to;
    @p st.async.shared::cluster.mbarrier::complete_tx::bytes.b64 [slot], $2, [box];
  })";

/// Waits for $1 bytes from each block, in the phase $2 of the mailbox $0.
static constexpr StringLiteral kReceive = R"({
    .reg .pred p;
    .reg .b32 r;
    mov.b32 r, %tid.x;
    setp.eq.b32 p, r, 0;
    mov.b32 r, %cluster_nctarank;
    mul.lo.u32 r, r, $1;
    @p mbarrier.arrive.expect_tx.shared.b64 _, [$0], r;
  POLL:
    mbarrier.try_wait.parity.shared.b64 p, [$0], $2;
    @!p bra POLL;
  })";

void tileflow::lowerClusterGathers(LLVMBuilder &builder,
                                   LLVM::LLVMFuncOp function) {
  SmallVector<tile::ClusterGatherOp> gathers;
  int64_t slots = 0;
  function.walk([&](tile::ClusterGatherOp gather) {
    gathers.push_back(gather);
    slots = std::max<int64_t>(slots, 1 + gather.getNumResults() *
                                             tile::kMaxClusterBlocks);
  });
  if (gathers.empty())
    return;

  Block &entry = function.getBody().front();
  builder.setInsertionPointToStart(&entry);
  Type word = builder.getI64Type();
  auto advance = [&](Value address, int64_t offset) {
    return builder.advance(address, word, builder.getInt(offset));
  };
  Value first = builder.createShared(2 * slots * 8);
  Value second = advance(first, slots);
  Value counter = LLVM::AllocaOp::create(builder, builder.getPointerType(),
                                         word, builder.getInt(1));
  LLVM::StoreOp::create(builder, builder.getInt(0), counter);
  builder.createAssembly(kOpenMailboxes, {first, second});
  builder.setInsertionPoint(entry.findAncestorOpInBlock(*gathers.front()));
  builder.createAssembly(kAwaitMailboxes);

  for (tile::ClusterGatherOp gather : gathers) {
    builder.moveTo(gather);
    Value count = builder.loadSlot(counter, 0), one = builder.getInt(1);
    LLVM::StoreOp::create(builder, arith::AddIOp::create(builder, count, one),
                          counter);
    auto isOdd = [&](Value number) {
      return builder.fromSlot(number, builder.getI1Type());
    };
    Value mailbox =
        LLVM::SelectOp::create(builder, isOdd(count), second, first);
    SmallVector<Value> rows;
    for (auto [position, value] : llvm::enumerate(gather.getValues())) {
      rows.push_back(advance(mailbox, 1 + position * tile::kMaxClusterBlocks));
      builder.createAssembly(kSend,
                             {mailbox, rows.back(), builder.toSlot(value)});
    }
    builder.createAssembly(
        kReceive, {mailbox, builder.getInt(8 * rows.size(), 32),
                   arith::ExtUIOp::create(
                       builder, builder.getI32Type(),
                       isOdd(arith::ShRUIOp::create(builder, count, one)))});
    for (auto [result, row] : llvm::zip(gather.getResults(), rows))
      result.replaceAllUsesWith(builder.fromSlot(
          builder.loadSlot(
              builder.advance(row, word, builder.toInt64(gather.getBlock())),
              0),
          result.getType()));
    gather.erase();
  }
}
