//===- Source.cpp - From a user's file to a module ------------------------===//

#include "TileFlow/Driver/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

static constexpr size_t kMaxSourceMebibytes = 256;
/// The parser calls itself for each open bracket.
static constexpr int64_t kMaxOpenBrackets = 512;

/// Where too many brackets are open, outside strings and comments.
static std::optional<size_t> findDeepBracket(StringRef text) {
  int64_t open = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      while (++at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\';
    } else if (text.substr(at).starts_with("//")) {
      at = std::min(text.find_first_of("\r\n", at), text.size());
    } else if (llvm::is_contained({"->", "<=", ">="}, text.substr(at, 2))) {
      ++at;
    } else if (StringRef(")]}>").contains(text[at])) {
      open = std::max<int64_t>(open - 1, 0);
    } else if (StringRef("([{<").contains(text[at]) &&
               ++open > kMaxOpenBrackets) {
      return at;
    }
  }
  return std::nullopt;
}

llvm::Expected<StringRef> tileflow::admitSource(StringRef contents,
                                                StringRef name) {
  if (contents.size() > kMaxSourceMebibytes << 20)
    return llvm::createStringError(name + ": a program has at most " +
                                   Twine(kMaxSourceMebibytes) + " MiB");
  if (isBytecode(llvm::MemoryBufferRef(contents, name)))
    return contents;
  contents.consume_front("\xEF\xBB\xBF");
  if (std::optional<size_t> at = findDeepBracket(contents))
    return llvm::createStringError(
        name + ":" + Twine(contents.take_front(*at).count('\n') + 1) +
        ": brackets are nested more than " + Twine(kMaxOpenBrackets) + " deep");
  return contents;
}

OwningOpRef<ModuleOp> tileflow::parseSource(StringRef contents, StringRef name,
                                            MLIRContext &context) {
  llvm::Expected<StringRef> admitted = admitSource(contents, name);
  if (!admitted) {
    emitError(UnknownLoc::get(&context), llvm::toString(admitted.takeError()));
    return nullptr;
  }
  // The parser needs a terminating zero.
  return parseSourceString<ModuleOp>(admitted->str(), &context, name);
}
