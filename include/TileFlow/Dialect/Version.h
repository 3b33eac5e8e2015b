//===- Version.h - The version of the dialects in bytecode ------*- C++ -*-===//

#ifndef TILEFLOW_DIALECT_VERSION_H
#define TILEFLOW_DIALECT_VERSION_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace mlir::tileflow {

/// It rises with each change that an earlier release could not read. Bytecode
/// that names no version is of the first.
inline constexpr uint64_t kBytecodeVersion = 1;

/// Writes the version, and refuses a later one.
struct VersionedBytecode : BytecodeDialectInterface {
  explicit VersionedBytecode(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kBytecodeVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= kBytecodeVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError() << "this is version " << version << " of the dialect '"
                       << getDialect()->getNamespace()
                       << "', but this release reads up to " << kBytecodeVersion
                       << "; upgrade TileFlow";
    return nullptr;
  }
};

} // namespace mlir::tileflow

#endif // TILEFLOW_DIALECT_VERSION_H
