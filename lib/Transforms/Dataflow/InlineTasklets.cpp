//===- InlineTasklets.cpp - Bare arithmetic -------------------------------===//

#include "Rewriting.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_INLINETASKLETSPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace {
struct InlineTasklets : tileflow::impl::InlineTaskletsPassBase<InlineTasklets> {
  void runOnOperation() override { df::inlineTasklets(getOperation()); }
};
} // namespace
