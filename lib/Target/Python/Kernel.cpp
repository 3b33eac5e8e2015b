//===- Kernel.cpp - The signature and the tiles of a kernel ---------------===//

#include "KernelEmitter.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tileflow;
using namespace mlir::tileflow::python;

KernelEmitter::KernelEmitter(Writer &writer, TileArithmetic &arithmetic,
                             tile::LaunchOp launch)
    : Emitter(writer, arithmetic), launch(launch),
      kernel(SymbolTable::lookupNearestSymbolFrom<tile::KernelOp>(
                 launch, launch.getKernelAttr())
                 .clone()) {
  kernel->walk([&](tile::AccessOpInterface access) {
    if (std::optional<SmallVector<Window>> found =
            findWindows(access, launch)) {
      windows[access] = std::move(*found);
      access.getMaskMutable().clear();
    }
  });
  kernel->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<arith::AndIOp, tile::BroadcastOp, tile::MaskOp>(op) &&
        op->use_empty() && isa<TensorType>(op->getResultTypes()[0]))
      op->erase();
  });
}

//===----------------------------------------------------------------------===//
// The signature
//===----------------------------------------------------------------------===//

SmallVector<unsigned> KernelEmitter::getParameterOrder(tile::LaunchOp launch) {
  auto order = llvm::to_vector(llvm::seq<unsigned>(launch.getInputs().size()));
  std::stable_partition(order.begin(), order.end(), [&](unsigned position) {
    return isa<MemRefType>(launch.getInputs()[position].getType());
  });
  return order;
}

/// Gives the parameter for an argument. A scalar arrives as a bool, a float32,
/// or an integer of 32 or 64 bits.
Expr KernelEmitter::receive(BlockArgument argument, StringRef hint) {
  Type type = argument.getType();
  Expr variable =
      writer.takeName(!hint.empty()           ? hint.str()
                      : isa<MemRefType>(type) ? df::getUserName(argument)
                      : type.isIndex()        ? "size"
                                              : "scalar");
  values[argument] = variable;
  if (isa<MemRefType>(type))
    return variable.text + ": _Array";
  int64_t bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  if (type.isF64() || bits == 8 || bits == 16)
    writer.line(variable.text + " = " +
                (type.isF64() ? arithmetic.reinterpret(variable, type)
                              : arithmetic.convert(variable, type))
                    .text);
  return variable.text + (bits == 64 ? ": _Int64" : "");
}

/// Finds the block's place in the grid, and gives the parameters that it needs.
SmallVector<Expr> KernelEmitter::findBlock() {
  SmallVector<Expr> parameters{writer.takeName("first")};
  for (size_t dim : llvm::seq(launch.getGrid().size())) {
    block.push_back(writer.takeFreeName({"i", "j", "k", "m", "n", "index"}));
    if (dim > 0)
      parameters.push_back(writer.takeName("count_" + block.back().text));
  }
  Expr rest = binary(parameters[0], "+", "ct.bid(0)");
  if (block.size() == 1)
    writer.line(block[0].text + " = " + rest.text);
  for (size_t dim = block.size(); dim-- > 1; rest = block[0])
    writer.line(join({block[0], block[dim]}) + " = " +
                call("divmod", {rest, parameters[dim]}).text);
  for (Expr &parameter : parameters)
    parameter.text += ": _Int64";
  return parameters;
}

/// Whether a loop hands one of its variables to another, as a recurrence of two
/// steps does. When it optimises, tileiras 13.5 may give that a stale value.
static bool shiftsVariables(tile::KernelOp kernel) {
  bool shifts = false;
  kernel.walk([&](scf::ForOp loop) {
    for (auto [own, next] :
         llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues()))
      shifts |=
          next != own && llvm::is_contained(loop.getRegionIterArgs(), next);
  });
  return shifts;
}

void KernelEmitter::run(StringRef function, ArrayRef<std::string> names) {
  SmallVector<Expr> parameters;
  Writer::Lines head = writer.capture([&] {
    for (unsigned position : getParameterOrder(launch))
      parameters.push_back(
          receive(kernel->getArgument(position), names[position]));
    SmallVector<Expr> grid = findBlock();
    parameters.insert(parameters.begin(), grid.begin(), grid.end());
  });
  Writer::Lines body = writer.capture([&] { emitBody(kernel->front()); });
  writer.line(
      shiftsVariables(*kernel)
          ? "@ct.kernel(opt_level=0)  # Optimised, its loop may go wrong."
          : "@ct.kernel");
  writer.block("def " + function + "(" + join(parameters) + ")", [&] {
    writer.append(head);
    for (auto &[size, variable] : positions)
      writer.line(variable + " = ct.arange(" + Twine(size) +
                  ", dtype=ct.int64)");
    writer.append(body);
  });
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

Axes python::getTileAxes(Type type) {
  Axes all = 0;
  for (auto [axis, size] : llvm::enumerate(tile::getShape(type)))
    all |= Axes(size > 1) << axis;
  return all;
}

Axes KernelEmitter::getAxes(Value value) const {
  return getTileAxes(value.getType());
}

Expr KernelEmitter::broadcast(const Expr &expr, Axes all, Type type) {
  if (expr.axes == all)
    return expr;
  SmallVector<Expr> sizes;
  for (auto [axis, size] : llvm::enumerate(tile::getShape(type)))
    if (all >> axis & 1)
      sizes.push_back(number(size));
  std::string dtype = arithmetic.getDtype(getElementTypeOrSelf(type));
  Expr result = expr.isWeak ? call("ct.full", {tuple(sizes), expr, dtype})
                            : call("ct.broadcast_to",
                                   {expr.alignedTo(all), tuple(sizes)});
  result.axes = all;
  return result;
}

Expr KernelEmitter::getPositions(Type type, unsigned axis) {
  int64_t size = tile::getShape(type)[axis];
  if (size == 1)
    return number(0);
  std::string &variable = positions[size];
  if (variable.empty())
    variable = writer.takeName("lanes" + std::to_string(size));
  return {variable, Precedence::Atom, Axes(1) << axis};
}

void KernelEmitter::openLoop(scf::ForOp op, function_ref<void()> body) {
  Value index = op.getInductionVar();
  SmallVector<Expr> range = getAll(op.getOperands().take_front(3));
  // Else the index would have 32 bits.
  if (llvm::all_of(range, std::mem_fn(&Expr::isWeak)))
    range[1] = arithmetic.typed(range[1], index.getType());
  int64_t width = getTileStep(op);
  if (width)
    range = {arithmetic.function("cdiv", {range[1], range[2]})};
  loop(range, [&](const Expr &count) {
    counts[index] = count;
    bool isNarrow =
        index.getType().isInteger(8) || index.getType().isInteger(16);
    values[index] = width      ? binary(number(width), "*", count)
                    : isNarrow ? arithmetic.convert(count, index.getType())
                               : count;
    body();
  });
}

void KernelEmitter::emitTranspose(tile::TransposeOp op) {
  Expr source = get(op.getSource());
  SmallVector<Expr> order;
  Axes all = 0;
  for (auto [axis, from] : llvm::enumerate(op.getPermutation()))
    if (source.axes >> from & 1) {
      order.push_back(
          number(llvm::popcount(source.axes & ((Axes(1) << from) - 1))));
      all |= Axes(1) << axis;
    }
  Expr result = order.size() < 2
                    ? source
                    : source.then(".permute(" + tuple(order).text + ")");
  result.axes = all;
  define(op, result);
}

void KernelEmitter::emitReduce(tile::ReduceOp op) {
  Type type = getElementTypeOrSelf(op.getType());
  Axes own = 0;
  for (int64_t axis : op.getAxes())
    own |= getAxes(op.getSource()) & Axes(1) << axis;
  Expr total = get(op.getSource());
  total = broadcast(total, total.axes | own, op.getSource().getType());
  SmallVector<Expr> dims;
  for (Axes rest = own; rest; rest &= rest - 1)
    dims.push_back(number(llvm::popcount(total.axes & ((rest & -rest) - 1))));
  Axes kept = total.axes & ~own;

  auto [ufunc, isUnsigned] = Arithmetic::getUfunc(op.getCombiner(), type);
  StringRef function = Arithmetic::getReduction(ufunc);
  if (!function.empty() && own) {
    SmallVector<Expr> arguments{
        isUnsigned ? arithmetic.convert(total, type, true) : total};
    if (kept)
      arguments.push_back(
          keyword("axis", dims.size() == 1 ? dims[0] : tuple(dims)));
    if (isa<FloatType>(type) && ufunc.ends_with("imum"))
      arguments.push_back("propagate_nan=True");
    total = call("ct." + function, arguments);
    total = isUnsigned ? arithmetic.convert(total, type) : total;
  } else {
    // cuTile has no bitwise reductions, and reduces no bools. Its `max` of
    // nothing but NaN is an infinity.
    Expr identity = isa<FloatType>(type)
                        ? Expr("np.nan")
                        : number(ufunc == "bitwise_and" ? -1 : 0);
    Expr combine = "lambda a, b: " +
                   arithmetic.combine(op.getCombiner(), "a", "b", type).text;
    bool isBool = type.isInteger(1);
    total = isBool ? total.then(".astype(ct.int32)") : total;
    for (const Expr &dim : llvm::reverse(dims))
      total = call("ct.reduce", {total, dim, combine, identity});
    total = isBool ? binary(total, "!=", number(0)) : total;
  }
  total.axes = kept;
  define(op, total, "total");
}

void KernelEmitter::emitProduct(arith::MulFOp op) {
  if (tile::mayContract(op) ||
      llvm::none_of(op->getUsers(),
                    llvm::IsaPred<arith::AddFOp, arith::SubFOp>))
    return Emitter::emit(op);
  Expr product =
      arithmetic.combine(Combiner::mulf, get(op.getLhs()), get(op.getRhs()),
                         getElementTypeOrSelf(op.getType()));
  define(op, call(writer.need("_rounded"), product));
}

void KernelEmitter::emit(Operation *op) {
  auto set = [&](const Expr &value) { values[op->getResult(0)] = value; };
  TypeSwitch<Operation *>(op)
      .Case([&](tile::AccessOpInterface access) { emitAccess(access); })
      .Case([&](tile::BlockIndexOp index) {
        set(counts[index] = block[index.getDimension()]);
      })
      .Case([&](tile::IotaOp iota) {
        set(getPositions(iota.getType(), iota.getAxis()));
      })
      .Case([&](tile::MaskOp mask) {
        Expr lanes = getPositions(mask.getType(), mask.getAxis());
        define(mask,
               binary(arithmetic.typed(lanes, mask.getBound().getType()), "<",
                      get(mask.getBound())),
               "inside");
      })
      .Case([&](tile::BroadcastOp repeated) {
        Expr source = get(repeated.getSource());
        source.isWeak ? set(source) : define(repeated, source);
      })
      .Case([&](tile::TransposeOp transpose) { emitTranspose(transpose); })
      .Case([&](tile::ReduceOp reduce) { emitReduce(reduce); })
      .Case([&](arith::MulFOp product) { emitProduct(product); })
      .Case([](tile::PrefetchOp) {})
      .Default([&](Operation *) { Emitter::emit(op); });
}
