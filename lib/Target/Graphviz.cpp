//===- Graphviz.cpp - A picture of a program ------------------------------===//

#include "TileFlow/Target/Graphviz.h"

#include "TileFlow/Analysis/Facts.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace mlir;
using namespace mlir::tileflow;

/// A label in which no character means anything to Graphviz, but a newline.
static std::string asLabel(StringRef text) {
  std::string label = "label=\"";
  for (char c : toText(text))
    label += c == '\n'               ? "\\n"
             : c == '&'              ? "&amp;"
             : c == '"' || c == '\\' ? std::string{'\\', c}
             : uint8_t(c) < ' '      ? " "
                                     : std::string{c};
  return label + "\"";
}

/// The file and the range of lines that an op comes from.
static std::string describeLines(Operation *op) {
  auto own = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!own)
    return "";
  std::set<unsigned> lines{own.getLine()};
  op->walk([&](Operation *inner) {
    auto place = inner->getLoc()->findInstanceOf<FileLineColLoc>();
    if (place && place.getFilename() == own.getFilename() &&
        isa<df::MapOp>(op) && !inner->hasTrait<OpTrait::ConstantLike>())
      lines.insert(place.getLine());
  });
  return "\n" + llvm::sys::path::filename(own.getFilename()).str() + ":" +
         std::to_string(*lines.begin()) +
         (lines.size() > 1 ? "-" + std::to_string(*lines.rbegin()) : "");
}

namespace {
class Painter {
public:
  Painter(StringRef title, raw_ostream &output)
      : title(title), output(output) {}

  void drawCluster(Operation *op, StringRef label);
  /// An edge in a cluster would draw its ends into it, so these come last.
  std::string edges;

private:
  std::string takeName() { return title.str() + std::to_string(names++); }
  std::string drawArray(Value array);
  void drawStep(Operation *op);

  StringRef title;
  raw_ostream &output;
  unsigned names = 0;
  DenseMap<Value, std::string> latest;
};
} // namespace

std::string Painter::drawArray(Value array) {
  std::string node = latest[array] = takeName();
  output << node << " [" << asLabel(df::getUserName(array))
         << (isa<BlockArgument>(array) ? "" : " style=dashed") << "]\n";
  return node;
}

void Painter::drawStep(Operation *op) {
  SetVector<Value> read, written;
  op->walk([&](MemoryEffectOpInterface inner) {
    SmallVector<MemoryEffects::EffectInstance> effects;
    inner.getEffects(effects);
    for (const MemoryEffects::EffectInstance &effect : effects) {
      Value array = effect.getValue();
      if (!array || !isa<MemRefType>(array.getType()) ||
          isDefinedInside(array = df::getRootArray(array), op))
        continue;
      if (isa<MemoryEffects::Read>(effect.getEffect()))
        read.insert(array);
      if (isa<MemoryEffects::Write>(effect.getEffect()))
        written.insert(array);
    }
  });
  if (written.empty())
    return;
  std::string step = takeName();
  output << step << " [shape=box style=filled "
         << asLabel(op->getName().stripDialect().str() + describeLines(op))
         << "]\n";
  for (Value array : read)
    edges += (latest.contains(array) ? latest[array] : drawArray(array)) +
             " -> " + step + "\n";
  for (Value array : written)
    edges += step + " -> " + drawArray(array) + "\n";
}

void Painter::drawCluster(Operation *op, StringRef label) {
  output << "subgraph cluster_" << takeName() << " {\n"
         << asLabel(label) << "\n";
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps()) {
      if (isa<df::MapOp, df::TaskletOp>(inner) || !inner.getNumRegions())
        drawStep(&inner);
      else if (!isMemoryEffectFree(&inner))
        drawCluster(&inner, inner.getName().stripDialect().str() +
                                describeLines(&inner));
    }
  output << "}\n";
}

void tileflow::drawDataflow(func::FuncOp program, StringRef title,
                            raw_ostream &output) {
  Painter painter(title, output);
  painter.drawCluster(program, title);
  output << painter.edges;
}
