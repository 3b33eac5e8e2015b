//===- Choices.cpp - What tuning may overrule -----------------------------===//

#include "TileFlow/Analysis/Choices.h"

#include "TileFlow/Analysis/Facts.h"

#include "llvm/Support/InterleavedRange.h"

using namespace mlir;
using namespace mlir::tileflow;

static constexpr StringLiteral kProgramSite = "program";

namespace {
struct Question {
  StringRef name;
  std::initializer_list<int64_t> answers;
};
} // namespace

/// In the order of Choice.
static const Question questions[] = {
    {"recompute", {0, 1, 4}},
    {"merge", {0, 1}},
    {"sink", {0, 1}},
    {"resident", {0, 1, 2}},
    {"warps", {1, 2, 4, 8, 16}},
    {"elements", {1, 2, 4, 8, 16, 32}},
    {"width", {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048}},
    {"vectors", {1, 2, 4}},
    {"levels", {0, 4, 8, 16, 32, 64, 128}},
    {"in_flight", {1, 2, 4, 8}}};

static std::string getSiteName(Operation *site, Choice choice) {
  return choice < Choice::Warps ? kProgramSite.str() : df::getVariantName(site);
}

std::optional<int64_t> tileflow::getTuned(Operation *site, Choice choice) {
  auto module = site->getParentOfType<ModuleOp>();
  auto tuning =
      module ? module->getAttrOfType<DictionaryAttr>(kTuningAttr) : nullptr;
  auto own = tuning ? tuning.getAs<DictionaryAttr>(getSiteName(site, choice))
                    : nullptr;
  auto answer =
      own ? own.getAs<IntegerAttr>(questions[int(choice)].name) : nullptr;
  return answer ? std::optional(answer.getInt()) : std::nullopt;
}

int64_t tileflow::choose(Operation *site, Choice choice, int64_t byDefault) {
  int64_t value = getTuned(site, choice).value_or(byDefault);
  const Question &question = questions[int(choice)];
  remarkFact(
      site->getLoc(), getSiteName(site, choice),
      ("choice " + question.name).str(),
      llvm::json::Array{value, llvm::json::Array(ArrayRef(question.answers))});
  return value;
}

static LogicalResult verifyAnswer(Location loc, NamedAttribute given) {
  StringRef name = given.getName();
  const Question *question = llvm::find_if(
      questions, [&](const Question &known) { return known.name == name; });
  if (question == std::end(questions))
    return emitError(loc, "tuning: there is no choice '") << name << "'";
  auto answer = dyn_cast<IntegerAttr>(given.getValue());
  if (answer && answer.getType().isSignlessInteger(64) &&
      llvm::is_contained(question->answers, answer.getInt()))
    return success();
  return emitError(loc, "tuning: '")
         << name << "' is " << given.getValue() << ", but must be one of "
         << llvm::interleaved(question->answers).str();
}

LogicalResult tileflow::verifyTuning(ModuleOp module) {
  Attribute tuning = module->getAttr(kTuningAttr);
  if (!tuning)
    return success();
  auto sites = dyn_cast<DictionaryAttr>(tuning);
  if (!sites || !llvm::all_of(sites, [](NamedAttribute site) {
        return isa<DictionaryAttr>(site.getValue());
      }))
    return emitError(module.getLoc(), "'df.tuning' must be like "
                                      "{program = {merge = 0}}");
  for (NamedAttribute site : sites)
    for (NamedAttribute given : cast<DictionaryAttr>(site.getValue()))
      if (failed(verifyAnswer(module.getLoc(), given)))
        return failure();
  return success();
}
