//===- Host.cpp - Checks, views, library calls and launches ---------------===//

#include "HostEmitter.h"
#include "KernelEmitter.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::tileflow;
using namespace mlir::tileflow::python;

void HostEmitter::emit(Operation *op) {
  if (isa<df::ShapeOp, memref::DeallocOp>(op) ||
      (op->getNumResults() && values.contains(op->getResult(0))))
    return;
  auto setStatus = [&](StringRef helper) {
    SmallVector<Expr> arrays = getAll(op->getOperands());
    writer.line(arrays.back().text + "[()] = " +
                call(writer.need(helper), ArrayRef(arrays).drop_back()).text);
  };
  TypeSwitch<Operation *>(op)
      .Case([&](df::AssertOp check) { emitAssert(check); })
      .Case([&](df::MapOp map) { emitMap(map); })
      .Case([&](df::TransientOp transient) { emitTransient(transient); })
      .Case([&](df::ReadOp read) { emitRead(read); })
      .Case([&](df::WriteOp write) { emitWrite(write, std::nullopt); })
      .Case(
          [&](df::UpdateOp update) { emitWrite(update, update.getCombiner()); })
      .Case([&](df::CholeskyOp) { setStatus("_cholesky"); })
      .Case([&](df::SolveOp) { setStatus("_solve"); })
      .Case([&](df::GemmOp gemm) { emitGemm(gemm); })
      .Case([&](scf::IfOp branch) { emitBranch(branch); })
      .Case([&](tile::LaunchOp launch) { emitLaunch(launch); })
      .Case([&](tile::FaultFlagOp flag) {
        Type type = flag.getType().getElementType();
        Expr variable = name(allocate("zeros", {}, type), "fault");
        values[flag] = variable;
      })
      .Default([&](Operation *) {
        if (emitView(op) || emitAddresses(op))
          return;
        // A `while` loop would not stop by itself if it were run for no point.
        needsPoints |= !isa<scf::ForOp>(op) && !isPure(op);
        Emitter::emit(op);
      });
}

Expr HostEmitter::allocate(StringRef function, ArrayRef<Expr> shape,
                           Type type) {
  return call(writer.getArrayModule() + "." + function,
              {tuple(shape), arithmetic.getDtype(type)});
}

/// Brings the result of CuPy to the host, if it is a scalar.
Expr HostEmitter::fetch(Expr element, Type type) {
  if (element.axes || !isOnGpu())
    return element;
  element = element.then(".item()");
  element.isWeak = true;
  return type.isBF16() ? arithmetic.typed(element, type) : element;
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

void HostEmitter::raise(const Expr &condition, StringRef message) {
  StringRef kind =
      message.contains("out of range") ? "IndexError" : "ValueError";
  writer.block("if " + condition.text, [&] {
    writer.line("raise " + kind + "(" + quote(message) + ")");
  });
}

/// Leaves out the folders of the source file, which a message starts with.
static StringRef withoutFolders(StringRef message, Location loc) {
  std::string line = df::getSourceLine(loc);
  return message.starts_with(line)
             ? message.drop_front(line.size() -
                                  llvm::sys::path::filename(line).size())
             : message;
}

bool python::isAsserted(Value condition, Operation *op) {
  return llvm::any_of(condition.getUsers(), [&](Operation *user) {
    return isa<df::AssertOp>(user) && user->getBlock() == op->getBlock() &&
           user->isBeforeInBlock(op);
  });
}

void HostEmitter::emitAssert(df::AssertOp op) {
  if (isAsserted(op.getCondition(), op))
    return;
  Expr holds = get(op.getCondition());
  Expr fails = Arithmetic::negate(holds);
  if (mask)
    fails = (holds.axes ? binary(*mask, "&", fails) : *mask).then(".any()");
  else if (holds.axes)
    fails = unary("not ", holds.then(".all()"));
  if (mask && !holds.axes)
    fails = Arithmetic::negate(holds).text + " and " + fails.text;
  needsPoints = true;
  raise(fails, withoutFolders(df::atSourceLine(op.getLoc(), op.getMessage()),
                              op.getLoc()));
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

void HostEmitter::emitGemm(df::GemmOp op) {
  auto getScale = [&](ValueRange parts) {
    SmallVector<Expr> own = getAll(parts);
    return own.size() == 1 ? own[0] : call("complex", own);
  };
  Expr done =
      name(call(writer.need("_gemm"),
                {getScale(op.getAlpha()), get(op.getLeft()), get(op.getRight()),
                 getScale(op.getBeta()), get(op.getResult()),
                 keyword("batch", number(op.getGroupRanks()[0])),
                 keyword("rows", number(op.getGroupRanks()[1]))}),
           "done");
  values[op.getDone()] = done;
}

static Operation *findIndexBeyondGrid(tile::LaunchOp launch) {
  Operation *found = nullptr;
  SymbolTable::lookupNearestSymbolFrom(launch, launch.getKernelAttr())
      ->walk([&](tile::BlockIndexOp index) {
        if (index.getDimension() >= launch.getGrid().size())
          found = index;
      });
  return found;
}

void HostEmitter::emitLaunch(tile::LaunchOp op) {
  if (writer.getForm() != Form::CuTile)
    return writer.refuse(op, "runs a tile kernel, which only the form for "
                             "cuTile can hold");
  if (Operation *index = findIndexBeyondGrid(op))
    return writer.refuse(index, "names a dimension that the grid lacks");
  const std::string &kernel = kernelNames.at(op);
  SmallVector<Expr> arguments{kernel, tuple(getAll(op.getGrid()))};
  SmallVector<std::string> names(op.getInputs().size());
  for (unsigned position : KernelEmitter::getParameterOrder(op)) {
    Value input = op.getInputs()[position];
    Expr argument = get(input);
    if (argument.isName())
      names[position] = argument.text;
    if (input.getType().isF64())
      argument = call(writer.need("_bits"), argument);
    // cuTile takes no mask of lanes for an array without dimensions.
    if (auto array = dyn_cast<MemRefType>(input.getType());
        array && array.getRank() == 0)
      argument = argument.then("[None]");
    arguments.push_back(argument);
  }
  writer.paragraph(op.getLoc());
  writer.line(call(writer.need("_launch"), arguments).text);
  for (Value input : op.getInputs())
    if (auto flag = input.getDefiningOp<tile::FaultFlagOp>())
      raise(get(flag), withoutFolders(flag.getMessage(), flag.getLoc()));
  writer.aside([&] {
    TileArithmetic tiles(writer);
    KernelEmitter(writer, tiles, op).run(kernel, names);
  });
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

bool HostEmitter::emitView(Operation *op) {
  if (!isa<memref::DimOp, memref::CastOp, memref::AssumeAlignmentOp,
           memref::TransposeOp, df::PartsOp>(op))
    return false;
  Expr array = get(op->getOperand(0)), view = array;
  std::string hint = df::getUserName(op->getOperand(0));
  if (auto dim = dyn_cast<memref::DimOp>(op)) {
    LinearExpr position =
        LinearExpr(dim.getIndex()) + llvm::popcount(array.axes);
    view = array.text + ".shape[" + spell(position).text + "]";
    view.isWeak = true;
  } else if (auto transpose = dyn_cast<memref::TransposeOp>(op)) {
    SmallVector<Expr> order;
    for (unsigned dim : llvm::seq(transpose.getPermutation().getNumResults()))
      order.push_back(number(transpose.getPermutation().getDimPosition(dim)));
    view = name(array.then(call(".transpose", order).text), hint + "_T");
  } else if (isa<df::PartsOp>(op)) {
    view = name(call(writer.need("_parts"), array), hint + "_parts");
  }
  values[op->getResult(0)] = view;
  return true;
}

/// The array from whose start the offsets of a view are counted.
static Value getAllocation(Value array) {
  auto view = array.getDefiningOp<ViewLikeOpInterface>();
  if (auto transpose = array.getDefiningOp<memref::TransposeOp>())
    return getAllocation(transpose.getIn());
  return view && !isa<df::PartsOp>(view) ? getAllocation(view.getViewSource())
                                         : array;
}

/// Writes the ops by which the guards of a scheduled program look at memory.
bool HostEmitter::emitAddresses(Operation *op) {
  if (!isa<memref::ExtractAlignedPointerAsIndexOp, memref::ReinterpretCastOp,
           memref::ExtractStridedMetadataOp>(op))
    return false;
  if (!isOnGpu())
    writer.refuse(op, "has no form in NumPy; emit the program as it was before "
                      "the stage `tile`");
  Value source = op->getOperand(0);
  Expr array = get(source), whole = get(getAllocation(source));
  auto set = [&](Value result, Expr value) {
    value.isWeak = true;
    values[result] = value;
  };
  auto inElements = [&](const Expr &bytes) {
    return binary(bytes, "//", number(tile::getElementBytes(source.getType())));
  };
  auto spellAll = [&](ArrayRef<OpFoldResult> numbers) {
    return tuple(llvm::map_to_vector<2>(
        numbers, [&](OpFoldResult n) { return spell(LinearExpr(n)); }));
  };
  if (auto view = dyn_cast<memref::ReinterpretCastOp>(op)) {
    Expr offset = spell(LinearExpr(view.getMixedOffsets()[0]));
    Expr variable = name(call(writer.need("_view"),
                              {whole, offset, spellAll(view.getMixedSizes()),
                               spellAll(view.getMixedStrides())}),
                         df::getUserName(source) + "_view");
    values[view] = variable;
  } else if (auto layout = dyn_cast<memref::ExtractStridedMetadataOp>(op)) {
    values[layout.getBaseBuffer()] = whole;
    set(layout.getOffset(),
        array.text == whole.text
            ? number(0)
            : inElements(binary(array.then(".data.ptr"), "-",
                                whole.then(".data.ptr"))));
    for (auto [dim, size, stride] :
         llvm::enumerate(layout.getSizes(), layout.getStrides())) {
      set(size, array.then(".shape[" + Twine(dim) + "]"));
      set(stride, inElements(array.then(".strides[" + Twine(dim) + "]")));
    }
  } else {
    set(op->getResult(0), whole.then(".data.ptr"));
  }
  return true;
}
