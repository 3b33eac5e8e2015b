//===- CAPI.cpp - The compiler as a C library -----------------------------===//

#include "TileFlow/Driver/CAPI.h"

#include "Manifest.h"
#include "Stages.h"
#include "TileFlow/Analysis/Choices.h"
#include "TileFlow/Dialect/Dataflow/Dataflow.h"
#include "TileFlow/Driver/Registration.h"
#include "TileFlow/Driver/Source.h"
#include "TileFlow/Target/Object.h"
#include "TileFlow/Target/Passes.h"
#include "TileFlow/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::tileflow;
namespace json = llvm::json;

struct TileFlowReply {
  llvm::StringMap<std::string> parts;
};

namespace {
struct Request {
  std::string target = "cuda", chip = "sm_90a", stage = "binary", ptxas,
              libdevice, cpu, to;
  std::vector<int64_t> widths;
  std::map<std::string, int64_t> unitDims;
  std::map<std::string, std::map<std::string, int64_t>> tuning;
  std::vector<int64_t> byReference;
  std::vector<std::vector<int64_t>> batches;
  bool locations = true, cutile = false, lineInfo = false;
};

bool fromJSON(const json::Value &value, Request &request, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.mapOptional("target", request.target) &&
         fields.mapOptional("chip", request.chip) &&
         fields.mapOptional("stage", request.stage) &&
         fields.mapOptional("ptxas", request.ptxas) &&
         fields.mapOptional("libdevice", request.libdevice) &&
         fields.mapOptional("to", request.to) &&
         fields.mapOptional("cutile", request.cutile) &&
         fields.mapOptional("cpu", request.cpu) &&
         fields.mapOptional("by_reference", request.byReference) &&
         fields.mapOptional("batches", request.batches) &&
         fields.mapOptional("widths", request.widths) &&
         fields.mapOptional("unit_dims", request.unitDims) &&
         fields.mapOptional("line_info", request.lineInfo) &&
         fields.mapOptional("tuning", request.tuning) &&
         fields.mapOptional("locations", request.locations);
}
} // namespace

static void report(Diagnostic &diagnostic, std::string &errors) {
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
    return;
  llvm::raw_string_ostream stream(errors);
  if (auto line = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
    stream << line.getFilename().getValue() << ':' << line.getLine() << ':'
           << line.getColumn() << ": ";
  stream << "error: " << diagnostic << '\n';
}

static void applyUnitDims(ModuleOp module, const Request &request) {
  for (auto program : module.getOps<func::FuncOp>())
    for (BlockArgument argument : program.getArguments())
      if (auto dim = request.unitDims.find(df::getUserName(argument));
          dim != request.unitDims.end())
        program.setArgAttr(argument.getArgNumber(), df::kUnitDimAttr,
                           Builder(program).getI64IntegerAttr(dim->second));
}

static void applyTuning(ModuleOp module, const Request &request) {
  Builder builder(module);
  NamedAttrList sites;
  for (const auto &[site, choices] : request.tuning) {
    NamedAttrList own;
    for (const auto &[name, value] : choices)
      if (!name.empty())
        own.set(name, builder.getI64IntegerAttr(value));
    if (!site.empty())
      sites.set(site, own.getDictionary(module.getContext()));
  }
  if (!sites.empty())
    module->setAttr(kTuningAttr, sites.getDictionary(module.getContext()));
}

/// Gives the program the calling convention that the request asks for.
static LogicalResult adapt(ModuleOp module, const Request &request) {
  PassManager passes(module.getContext());
  OpPassManager &program = passes.nest<func::FuncOp>();
  program.addPass(createPassByReferencePass(
      {llvm::to_vector_of<unsigned>(request.byReference)}));
  for (const std::vector<int64_t> &arrays : request.batches)
    program.addPass(createBatchPass({llvm::to_vector_of<unsigned>(arrays)}));
  if (failed(passes.run(module)))
    return failure();
  applyUnitDims(module, request);
  return success();
}

static std::string printModule(ModuleOp module, Stage stage, bool locations) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (stage == Stage::Ptx) {
    for (auto binary : module.getOps<gpu::BinaryOp>())
      stream << cast<gpu::ObjectAttr>(binary.getObjects()[0])
                    .getObject()
                    .getValue();
    return text;
  }
  AsmState state(module, OpPrintingFlags().enableDebugInfo(locations));
  module->print(stream, state);
  return text;
}

static LogicalResult compile(MLIRContext &context, StringRef source,
                             StringRef name, const Request &request,
                             TileFlowReply &reply) {
  PipelineOptions options;
  std::string problem;
  llvm::raw_string_ostream problems(problem);
  if (failed(options.parseFromString(
          "target=" + request.target + " stage=" + request.stage, problems)))
    return emitError(UnknownLoc::get(&context), "unknown target or stage");
  options.chip = request.chip;
  options.widths = request.widths;
  options.cutile = request.cutile;
  options.lineInfo = request.lineInfo;
  options.ptxas = request.ptxas;
  options.libdevice = request.libdevice;

  OwningOpRef<ModuleOp> module = parseSource(source, name, context);
  if (!module)
    return failure();
  applyTuning(*module, request);
  if (request.to == "dot") {
    llvm::raw_string_ostream text(reply.parts["text"]);
    return translateToGraphviz(*module, options.target, text);
  }
  for (auto [to, form] : python::kForms)
    if (request.to == to) {
      llvm::raw_string_ostream text(reply.parts["text"]);
      return translateToPython(*module, form, request.widths, text,
                               &reply.parts["manifest"]);
    }

  Manifest manifest(context, options.target);
  if (failed(runStages(*module, options, [&](Stage stage) {
        if (stage == Stage::Imported && failed(adapt(*module, request)))
          return failure();
        return manifest.observe(*module, stage);
      })))
    return failure();
  if (options.stage != Stage::Imported)
    reply.parts["manifest"] = manifest.toJSON();
  if (options.stage != Stage::Binary) {
    reply.parts["text"] =
        printModule(*module, options.stage, request.locations);
    return success();
  }
  FailureOr<std::string> object = emitObject(*module, request.cpu);
  reply.parts["object"] = object.value_or("");
  return object;
}

TileFlowReply *tileflow_compile(const char *source, size_t size,
                                const char *name, const char *request) {
  auto *reply = new TileFlowReply;
  llvm::Expected<Request> parsed = json::parse<Request>(request);
  if (!parsed) {
    reply->parts["error"] = llvm::toString(parsed.takeError());
    return reply;
  }
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  std::string errors;
  ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &diagnostic) { report(diagnostic, errors); });
  if (failed(compile(context, StringRef(source, size), name, *parsed, *reply)))
    reply->parts["error"] = StringRef(errors).rtrim();
  return reply;
}

TileFlowReply *tileflow_load(const char *object, size_t size,
                             const char *runtimePath,
                             TileFlowProgram *program) {
  auto *reply = new TileFlowReply;
  if (llvm::Expected<void *> entry =
          loadObject(StringRef(object, size), runtimePath))
    *program = reinterpret_cast<TileFlowProgram>(*entry);
  else
    reply->parts["error"] = llvm::toString(entry.takeError());
  return reply;
}

TileFlowReply *tileflow_describe_host(void) {
  return new TileFlowReply{{{"text", describeHost()}}};
}

const char *tileflow_reply_part(const TileFlowReply *reply, const char *name,
                                size_t *size) {
  auto part = reply->parts.find(name);
  if (part == reply->parts.end())
    return nullptr;
  *size = part->second.size();
  return part->second.data();
}

void tileflow_reply_free(TileFlowReply *reply) { delete reply; }
