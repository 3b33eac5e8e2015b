//===- Batch.cpp - One call for many sets of arguments --------------------===//

#include "Rewriting.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_BATCHPASS
#include "TileFlow/Transforms/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

/// Whether an op at the top of a program does the same for every item.
static bool isSameForAll(Operation *op, scf::ForOp items) {
  return (isPure(op) || isa<df::ShapeOp, df::AssertOp>(op)) &&
         !op->getNumRegions() && llvm::none_of(op->getOperands(), [&](Value v) {
           return isDefinedInside(v, items);
         });
}

static void addDimension(BlockArgument array, Value count, Value item) {
  auto type = cast<MemRefType>(array.getType());
  SmallVector<int64_t> shape{ShapedType::kDynamic};
  llvm::append_range(shape, type.getShape());
  df::setArgumentType(array, df::getStridedType(shape, type.getElementType()));
  auto program = cast<func::FuncOp>(array.getOwner()->getParentOp());
  if (auto unit = program.getArgAttrOfType<IntegerAttr>(array.getArgNumber(),
                                                        df::kUnitDimAttr))
    program.setArgAttr(array.getArgNumber(), df::kUnitDimAttr,
                       IntegerAttr::get(unit.getType(), unit.getInt() + 1));

  for (Operation *user : llvm::to_vector(array.getUsers())) {
    OpBuilder builder(user);
    if (auto access = dyn_cast<df::AccessOpInterface>(user)) {
      Subscripts element{LinearExpr(item)};
      element.append(df::getSubscripts(access));
      df::setElement(builder, access, array, element);
    } else if (auto dim = dyn_cast<memref::DimOp>(user)) {
      dim.getIndexMutable().set(
          (LinearExpr(dim.getIndex()) + 1).materialize(builder, dim.getLoc()));
    } else {
      user->insertOperands(1, count);
    }
  }
}

/// A result needs a stated shape once it has a dynamic size.
static void declareStaticShape(BlockArgument array) {
  auto type = cast<MemRefType>(array.getType());
  if (!type.hasStaticShape() ||
      llvm::any_of(array.getUsers(), llvm::IsaPred<df::ShapeOp>))
    return;
  auto builder = OpBuilder::atBlockBegin(array.getOwner());
  df::ShapeOp::create(builder, array.getLoc(), array,
                      df::createSizes(builder, array.getLoc(), array));
}

static LogicalResult checkArray(func::FuncOp program, unsigned position) {
  if (position >= program.getNumArguments() ||
      !isa<MemRefType>(program.getArgumentTypes()[position]))
    return program.emitError("argument ") << position << " is no array";
  for (Operation *user : program.getArgument(position).getUsers())
    if (!isa<df::AccessOpInterface, df::ShapeOp, memref::DimOp>(user))
      return user->emitOpError("cannot be batched; call it in a loop instead");
  return success();
}

namespace {
struct Batch : tileflow::impl::BatchPassBase<Batch> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp program = getOperation();
    SetVector<unsigned> positions(arguments.begin(), arguments.end());
    if (positions.empty() || program.isExternal())
      return;
    for (unsigned position : positions) {
      if (failed(checkArray(program, position)))
        return signalPassFailure();
      declareStaticShape(program.getArgument(position));
    }

    Block &body = program.front();
    auto builder =
        ImplicitLocOpBuilder::atBlockTerminator(program.getLoc(), &body);
    auto ops =
        llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
    Value count = df::addArgument(program, "batch size", builder.getIndexType(),
                                  df::kSymbolAttr);
    Value zero = arith::ConstantIndexOp::create(builder, 0);
    auto items = scf::ForOp::create(builder, zero, count,
                                    arith::ConstantIndexOp::create(builder, 1));
    for (Operation *op : ops)
      if (!isSameForAll(op, items))
        op->moveBefore(items.getBody()->getTerminator());
    for (unsigned position : positions)
      addDimension(program.getArgument(position), count,
                   items.getInductionVar());
  }
};
} // namespace
