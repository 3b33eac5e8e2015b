//===- Source.cpp - From a user's file to a module ------------------------===//

#include "TileFlow/Driver/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

static constexpr size_t kMaxSourceMebibytes = 256;
/// The parser calls itself for each open bracket, and for each operator of an
/// affine expression.
static constexpr int64_t kMaxDepth = 512;

/// Refuses text that nests too deeply, outside strings and comments.
static llvm::Error checkDepth(StringRef text, StringRef name) {
  int64_t open = 0, operators = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    StringRef rest = text.substr(at);
    if (text[at] == '"') {
      while (++at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\';
    } else if (rest.starts_with("//")) {
      at = std::min(text.find_first_of("\r\n", at), text.size());
    } else if (llvm::is_contained({"->", "<=", ">="}, rest.take_front(2))) {
      ++at;
    } else {
      open += StringRef("([{<").contains(text[at]);
      open -= open && StringRef(")]}>").contains(text[at]);
      operators += StringRef("+-*").contains(text[at]) ||
                   rest.starts_with("div") || rest.starts_with("mod");
      if (StringRef(",:={}").contains(text[at]))
        operators = 0;
    }
    if (std::max(open, operators) > kMaxDepth)
      return llvm::createStringError(
          name + ":" + Twine(text.take_front(at).count('\n') + 1) +
          (open > kMaxDepth ? ": brackets" : ": operators") +
          " are nested more than " + Twine(kMaxDepth) + " deep");
  }
  return llvm::Error::success();
}

llvm::Expected<StringRef> tileflow::admitSource(StringRef contents,
                                                StringRef name) {
  if (contents.size() > kMaxSourceMebibytes << 20)
    return llvm::createStringError(name + ": a program has at most " +
                                   Twine(kMaxSourceMebibytes) + " MiB");
  if (isBytecode(llvm::MemoryBufferRef(contents, name)))
    return contents;
  contents.consume_front("\xEF\xBB\xBF");
  if (llvm::Error error = checkDepth(contents, name))
    return error;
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
