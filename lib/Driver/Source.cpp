//===- Source.cpp - From a user's file to a module ------------------------===//

#include "TileFlow/Driver/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

static constexpr size_t kMaxSourceMebibytes = 256;
/// The parser calls itself for each open bracket, and for each operator of an
/// affine expression.
static constexpr int64_t kMaxDepth = 512;

/// Drops the spaces and comments at the start of `rest`, and then `token`.
static bool take(StringRef &rest, StringRef token) {
  while ((rest = rest.ltrim()).starts_with("//"))
    rest = rest.drop_until([](char c) { return c == '\n'; });
  return rest.consume_front(token);
}

/// Drops the alias of a type at the start of `rest`, and returns its name.
static StringRef takeAlias(StringRef &rest) {
  if (!rest.consume_front("!"))
    return {};
  StringRef name = rest.take_while(
      [](char c) { return llvm::isAlnum(c) || StringRef("$._-").contains(c); });
  rest = rest.drop_front(name.size());
  return name;
}

/// Drops `index` at the start of `rest`, or one of its `aliases`.
static bool takeIndex(StringRef &rest, const llvm::StringSet<> &aliases) {
  return take(rest, "index") || aliases.contains(takeAlias(rest));
}

/// Whether a dense array of `index` starts at `at`.
/// Upstream's parser asks for the width of its elements, and crashes.
static bool startsIndexArray(StringRef text, size_t at,
                             const llvm::StringSet<> &aliases) {
  StringRef rest = text.substr(at);
  return rest.consume_front("array") && !text.take_front(at).ends_with(".") &&
         take(rest, "<") && takeIndex(rest, aliases);
}

/// Whether the axes of a linalg.broadcast, reduce or transpose start at `at`,
/// and are malformed. Upstream's parser reports that, and then crashes.
static bool startsBadAxes(StringRef text, size_t at) {
  StringRef rest = text.substr(at);
  if (!(rest.consume_front("dimensions") ||
        rest.consume_front("permutation")) ||
      !text.take_front(at).rtrim().ends_with(")"))
    return false;
  if (!take(rest, "=") || !take(rest, "["))
    return true;
  if (take(rest, "]"))
    return false;
  int64_t axis = 0;
  while (take(rest, "") && !rest.consumeInteger(10, axis))
    if (!take(rest, ","))
      return !take(rest, "]");
  return true;
}

/// Refuses text, outside strings and comments, that would crash the parser.
static llvm::Error checkText(StringRef text, StringRef name) {
  auto refuse = [&](size_t at, const Twine &reason) {
    return llvm::createStringError(name + ":" +
                                   Twine(text.take_front(at).count('\n') + 1) +
                                   ": " + reason);
  };
  int64_t open = 0, operators = 0;
  llvm::StringSet<> indexAliases;
  for (size_t at = 0; at < text.size(); ++at) {
    StringRef rest = text.substr(at);
    if (text[at] == '"') {
      while (++at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\';
    } else if (rest.starts_with("//")) {
      at = std::min(text.find_first_of("\r\n", at), text.size());
    } else if (llvm::is_contained({"->", "<=", ">="}, rest.take_front(2))) {
      ++at;
    } else if (startsBadAxes(text, at)) {
      return refuse(at, "expected a list of axes, such as '= [0, 1]'");
    } else if (startsIndexArray(text, at, indexAliases)) {
      return refuse(at, "expected an array of a type with a width, such as "
                        "'array<i64: 0, 1>'");
    } else if (StringRef alias = takeAlias(rest); !alias.empty()) {
      if (take(rest, "=") && takeIndex(rest, indexAliases))
        indexAliases.insert(alias);
    } else {
      open += StringRef("([{<").contains(text[at]);
      open -= open && StringRef(")]}>").contains(text[at]);
      operators += StringRef("+-*").contains(text[at]) ||
                   rest.starts_with("div") || rest.starts_with("mod");
      if (StringRef(",:={}").contains(text[at]))
        operators = 0;
    }
    if (std::max(open, operators) > kMaxDepth)
      return refuse(at, (open > kMaxDepth ? "brackets" : "operators") +
                            (" are nested more than " + Twine(kMaxDepth)) +
                            " deep");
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
  if (contents.contains('\0'))
    return llvm::createStringError(
        name + " is compressed, or is not UTF-8 text; save it as plain UTF-8");
  contents.consume_front("\xEF\xBB\xBF");
  if (llvm::Error error = checkText(contents, name))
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
