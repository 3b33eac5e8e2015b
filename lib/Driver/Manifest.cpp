//===- Manifest.cpp - What a caller must know of a program ----------------===//

#include "Manifest.h"
#include "WorkspaceBound.h"

#include "TileFlow/Analysis/Arguments.h"
#include "TileFlow/Analysis/Contiguity.h"
#include "TileFlow/Analysis/Facts.h"
#include "TileFlow/Dialect/Dataflow/Exchanges.h"
#include "TileFlow/Dialect/Tile/Tile.h"

#include "mlir/IR/Remarks.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tileflow;
namespace json = llvm::json;

static func::FuncOp getProgram(ModuleOp module) {
  return *module.getOps<func::FuncOp>().begin();
}

Manifest::Manifest(MLIRContext &context, Target target) : target(target) {
  struct Collector : remark::detail::MLIRRemarkStreamerBase {
    void
    streamOptimizationRemark(const remark::detail::Remark &remark) override {
      manifest->collect(remark);
    }
    Manifest *manifest = nullptr;
  };
  auto collector = std::make_unique<Collector>();
  collector->manifest = this;
  remark::RemarkCategories categories;
  categories.missed = categories.analysis = "tileflow";
  (void)remark::enableOptimizationRemarks(
      context, std::move(collector),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), categories);
}

void Manifest::collect(const remark::detail::Remark &remark) {
  const auto &argument = remark.getArgs().front();
  std::string subject = toText(remark.getFunction());
  if (remark.getRemarkName() == kFactRemark) {
    facts[subject][argument.key] = llvm::cantFail(json::parse(argument.val));
    return;
  }
  Lines &lines =
      remarks[remark.getRemarkName() == "access-width" ? subject : ""];
  std::string line =
      toText(df::atSourceLine(remark.getLocation(), argument.val));
  if (!llvm::is_contained(lines, line))
    lines.push_back(line);
}

//===----------------------------------------------------------------------===//
// Arguments
//===----------------------------------------------------------------------===//

static std::string getDtype(Type type, bool isUnsigned) {
  if (type.isInteger(1))
    return "bool";
  StringRef kind = type.isBF16()            ? "bfloat"
                   : isa<FloatType>(type)   ? "float"
                   : isa<ComplexType>(type) ? "complex"
                   : isUnsigned             ? "uint"
                                            : "int";
  return (kind + Twine(8 * tile::getElementBytes(type))).str();
}

static LogicalResult describeArray(BlockArgument array, bool isResult,
                                   json::Object &description) {
  auto type = cast<MemRefType>(array.getType());
  json::Array shape, strides;
  for (auto [dim, stride] : llvm::enumerate(type.getStridesAndOffset().first)) {
    OpFoldResult size = df::getDeclaredSize(array, dim);
    shape.push_back(describeSize(size));
    strides.push_back(ShapedType::isDynamic(stride) ? json::Value(nullptr)
                                                    : stride);
    // Bounds proofs rest on a declared size, so the caller must check it.
    if (shape.back() == nullptr && (size || isResult))
      return emitError(array.getLoc(), "the shape of '")
             << df::getUserName(array)
             << "' must be stated as integer arithmetic on scalar arguments";
  }
  description["shape"] = std::move(shape);
  description["strides"] = std::move(strides);
  description["contiguous"] = type.getLayout().isIdentity();
  description["unit_dim"] =
      type.getRank() ? json::Value(getUnitDim(array)) : nullptr;
  description["written"] = mayBeWritten(array);
  return success();
}

LogicalResult Manifest::describeArguments(ModuleOp module) {
  func::FuncOp program = getProgram(module);
  name = toText(program.getName());
  llvm::StringSet<> names;
  for (BlockArgument argument : program.getArguments()) {
    auto has = [&](StringRef attr) {
      return bool(program.getArgAttr(argument.getArgNumber(), attr));
    };
    std::string argumentName = toText(df::getUserName(argument));
    if (!names.insert(argumentName).second)
      return program.emitError("two arguments are named '")
             << argumentName << "'";
    json::Object &description = arguments.emplace_back(
        json::Object{{"name", argumentName},
                     {"dtype", getDtype(getElementTypeOrSelf(argument),
                                        has(df::kUnsignedAttr))},
                     {"role", has(df::kResultAttr)   ? "result"
                              : has(df::kSymbolAttr) ? "symbol"
                                                     : "positional"},
                     {"handler", has(df::kHandlerAttr)},
                     {"used", !argument.use_empty()},
                     {"shape", nullptr},
                     {"written", false},
                     {"needs_contents", true}});
    if (isa<MemRefType>(argument.getType()) &&
        failed(describeArray(argument, has(df::kResultAttr), description)))
      return failure();
  }
  return success();
}

/// Keeps the pairs that are safe in every form of the program seen so far: the
/// source's order gives the meaning, and the fused order what really happens.
void Manifest::findInPlacePairs(ModuleOp module) {
  func::FuncOp program = getProgram(module);
  AccessSummary summary(program);
  ArgumentPairs safe;
  for (BlockArgument output : program.getArguments())
    for (BlockArgument input : program.getArguments()) {
      std::pair pair(input.getArgNumber(), output.getArgNumber());
      if (isa<MemRefType>(input.getType()) &&
          input.getType() == output.getType() && mayBeWritten(output) &&
          (!inPlace || inPlace->count(pair)) &&
          canRunInPlace(summary, input, output))
        safe.insert(pair);
    }
  inPlace = std::move(safe);
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

void Manifest::describeKernels(ModuleOp module) {
  for (auto variant : module.getOps<tile::KernelOp>()) {
    // Its steps are listed, as variants of the kernels that it stands in for.
    if (variant.getResident())
      continue;
    auto group = variant->getAttrOfType<StringAttr>(df::kKernelAttr);
    Kernel &kernel = kernels[group ? group : variant.getNameAttr()];
    for (BlockArgument argument : variant.getArguments()) {
      if (isa<MemRefType>(argument.getType()) && mayBeRead(argument))
        kernel.reads.insert(toText(df::getUserName(argument)));
      if (isa<MemRefType>(argument.getType()) && mayBeWritten(argument))
        kernel.writes.insert(toText(df::getUserName(argument)));
    }
    std::vector<int64_t> shape;
    variant.walk([&](Operation *op) {
      auto line = op->getLoc()->findInstanceOf<FileLineColLoc>();
      if (line && !op->hasTrait<OpTrait::ConstantLike>())
        kernel.lines.emplace(toText(line.getFilename()), line.getLine());
      for (Type type : op->getResultTypes()) {
        shape.resize(std::max(shape.size(), tile::getShape(type).size()));
        for (auto [largest, size] : llvm::zip(shape, tile::getShape(type)))
          largest = std::max(largest, size);
      }
    });
    auto when = variant->getAttrOfType<StringAttr>(df::kWhenAttr);
    kernel.variants.push_back(json::Object{
        {"name", toText(variant.getName())},
        {"when", when ? toText(when) : "always"},
        {"tile", shape},
        {"threads",
         variant.getWarps() ? *variant.getWarps() * tile::kWarpSize : 1}});
  }
}

void Manifest::describeHostCode(ModuleOp module) {
  func::FuncOp program = getProgram(module);
  bool onGpu = target == Target::Cuda, waits = false;
  std::set<std::string> libraries;
  program.walk([&](Operation *op) {
    waits |= isa<df::ReadOp, df::ExchangeStartOp>(op);
    if (isa<df::GemmOp>(op))
      libraries.insert(onGpu ? "cublas" : "blas");
    if (isa<df::CholeskyOp, df::SolveOp>(op))
      libraries.insert(onGpu ? "cusolver" : "lapack");
  });
  WorkspaceBound bound = boundWorkspace(program, onGpu);
  host = json::Object{
      {"waits", waits},
      {"libraries", json::Array(libraries)},
      {"workspace", bound.words},
      {"tenants", json::Array(llvm::map_range(bound.tenants, toText))}};
}

LogicalResult Manifest::observe(ModuleOp module, Stage stage) {
  if (stage == Stage::Canonical || stage == Stage::Dataflow)
    findInPlacePairs(module);
  if (stage == Stage::Canonical) {
    copyable = *inPlace;
    return describeArguments(module);
  }
  if (stage == Stage::Tile && getProgram(module)->hasAttr(df::kReorderedAttr))
    inPlace->clear();
  if (stage == Stage::Dataflow)
    for (auto [argument, description] :
         llvm::zip(getProgram(module).getArguments(), arguments))
      if (isa<MemRefType>(argument.getType()))
        // Callers copy back an array whose writes have been optimised away.
        description["needs_contents"] =
            needsContents(argument) ||
            (*description.getBoolean("written") && !mayBeWritten(argument));
  if (stage == Stage::Layout)
    describeKernels(module);
  if (stage == Stage::Gpu)
    describeHostCode(module);
  return success();
}

std::string Manifest::toJSON() {
  json::Array allArguments, allKernels;
  for (auto [position, argument] : llvm::enumerate(arguments)) {
    json::Array twins;
    for (auto [input, output] : *inPlace)
      if (position == input || position == output)
        twins.push_back(*arguments[input + output - position].get("name"));
    argument["may_be"] = std::move(twins);
    json::Array writers;
    for (auto [input, output] : copyable)
      if (position == input && !inPlace->count({input, output}))
        writers.push_back(*arguments[output].get("name"));
    argument["copied_if"] = std::move(writers);
    allArguments.push_back(json::Object(argument));
  }
  for (auto &[kernelName, kernel] : kernels) {
    json::Array lines, variants;
    for (const auto &[file, line] : kernel.lines)
      lines.push_back(file + ":" + std::to_string(line));
    for (json::Object &variant : kernel.variants) {
      Lines notes = remarks[variant.getString("name")->str()];
      variant["notes"] = notes;
      variants.push_back(json::Object(variant));
    }
    allKernels.push_back(json::Object{{"name", toText(kernelName)},
                                      {"lines", std::move(lines)},
                                      {"reads", json::Array(kernel.reads)},
                                      {"writes", json::Array(kernel.writes)},
                                      {"variants", std::move(variants)}});
  }
  json::Object allFacts;
  for (auto &[subject, own] : facts)
    allFacts[subject] = std::move(own);
  return llvm::formatv(
      "{0}", json::Value(json::Object{{"name", name},
                                      {"arguments", std::move(allArguments)},
                                      {"kernels", std::move(allKernels)},
                                      {"host", std::move(host)},
                                      {"facts", std::move(allFacts)},
                                      {"remarks", remarks[""]}}));
}
