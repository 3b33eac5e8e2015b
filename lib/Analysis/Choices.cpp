//===- Choices.cpp - What tuning may overrule -----------------------------===//

#include "TileFlow/Analysis/Choices.h"

#include "TileFlow/Analysis/Facts.h"

using namespace mlir;
using namespace mlir::tileflow;

namespace {
struct Question {
  StringRef name;
  bool isOfKernel;
  SmallVector<int64_t> answers;

  std::string getSite(Operation *op) const {
    return isOfKernel ? df::getVariantName(op) : "program";
  }
};
} // namespace

static Question getQuestion(Choice choice) {
  switch (choice) {
  case Choice::Recompute:
    return {"recompute", false, {0, 1, 4}};
  case Choice::Merge:
    return {"merge", false, {0, 1}};
  case Choice::Sink:
    return {"sink", false, {0, 1}};
  case Choice::Resident:
    return {"resident", false, {0, 1, 2}};
  case Choice::Wavefront:
    return {"wavefront", false, {0, 1}};
  case Choice::Alternate:
    return {"alternate", false, {0, 1}};
  case Choice::Warps:
    return {"warps", true, {1, 2, 4, 8, 16}};
  case Choice::Elements:
    return {"elements", true, {1, 2, 4, 8, 16, 32}};
  case Choice::Width:
    return {"width", true, {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048}};
  case Choice::Vectors:
    return {"vectors", true, {1, 2, 4}};
  case Choice::Levels:
    return {"levels", true, {0, 4, 8, 16, 32, 64, 128}};
  case Choice::InFlight:
    return {"in_flight", true, {1, 2, 4, 8}};
  case Choice::Ahead:
    return {"ahead", true, {1, 2, 4, 8, 16}};
  }
  llvm_unreachable("unknown choice");
}

std::optional<int64_t> tileflow::getTuned(Operation *site, Choice choice) {
  auto module = site->getParentOfType<ModuleOp>();
  auto tuning =
      module ? module->getAttrOfType<DictionaryAttr>(kTuningAttr) : nullptr;
  if (!tuning)
    return std::nullopt;
  Question question = getQuestion(choice);
  auto own = tuning.getAs<DictionaryAttr>(question.getSite(site));
  auto answer = own ? own.getAs<IntegerAttr>(question.name) : nullptr;
  if (!answer || !answer.getType().isSignlessInteger(64) ||
      !llvm::is_contained(question.answers, answer.getInt()))
    return std::nullopt;
  return answer.getInt();
}

int64_t tileflow::choose(Operation *site, Choice choice, int64_t byDefault) {
  int64_t value = getTuned(site, choice).value_or(byDefault);
  Question question = getQuestion(choice);
  remarkFact(site->getLoc(), question.getSite(site),
             ("choice " + question.name).str(),
             llvm::json::Array{value, llvm::json::Array(question.answers)});
  return value;
}
