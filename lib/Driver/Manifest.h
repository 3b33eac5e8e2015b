//===- Manifest.h - What a caller must know of a program --------*- C++ -*-===//

#ifndef TILEFLOW_LIB_DRIVER_MANIFEST_H
#define TILEFLOW_LIB_DRIVER_MANIFEST_H

#include "TileFlow/Analysis/Arguments.h"
#include "TileFlow/Driver/Pipeline.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Remarks.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/JSON.h"

#include <map>
#include <set>

namespace mlir::tileflow {

/// Gathers the manifest of CAPI.h while a program passes through the stages.
class Manifest {
public:
  /// Starts to collect the remarks of `context`.
  Manifest(MLIRContext &context, Target target);

  LogicalResult observe(ModuleOp module, Stage stage);

  void describeKernels(ModuleOp module);

  const ArgumentPairs &getCopyable() const { return copyable; }
  std::string toJSON();

private:
  void collect(const remark::detail::Remark &remark);
  LogicalResult describeArguments(ModuleOp module);
  void findInPlacePairs(ModuleOp module);
  void describeHostCode(ModuleOp module);

  using Lines = std::vector<std::string>;

  struct Kernel {
    std::set<std::pair<std::string, unsigned>> lines;
    std::set<std::string> reads, writes;
    std::vector<llvm::json::Object> variants;
  };

  Target target;
  std::string name;
  /// The members of the manifest that concern host code.
  llvm::json::Object host;
  std::vector<llvm::json::Object> arguments;
  /// Positions of an input and an output that may be one array.
  std::optional<ArgumentPairs> inPlace;
  /// Those for which the source means the same as with a copy of the input.
  ArgumentPairs copyable;
  llvm::MapVector<StringAttr, Kernel> kernels;
  /// By the name of the variant they concern, if any.
  std::map<std::string, Lines> remarks;
  std::map<std::string, llvm::json::Object> facts;
};

} // namespace mlir::tileflow

#endif // TILEFLOW_LIB_DRIVER_MANIFEST_H
