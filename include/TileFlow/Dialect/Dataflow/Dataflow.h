//===- Dataflow.h - The df dialect ------------------------------*- C++ -*-===//

#ifndef TILEFLOW_DIALECT_DATAFLOW_DATAFLOW_H
#define TILEFLOW_DIALECT_DATAFLOW_DATAFLOW_H

#include "TileFlow/Dialect/Scalars.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

namespace mlir::tileflow::df {

/// What a failed df.assert changes, so that it aliases no array.
struct FaultResource : SideEffects::Resource::Base<FaultResource> {
  StringRef getName() final { return "Fault"; }
};

/// The attributes of a program's arguments.
inline constexpr StringLiteral kNameAttr = "df.name";
inline constexpr StringLiteral kUnsignedAttr = "df.unsigned";
inline constexpr StringLiteral kSymbolAttr = "df.symbol";
inline constexpr StringLiteral kResultAttr = "df.result";
inline constexpr StringLiteral kUnitDimAttr = "df.unit_dim";

/// Marks a program in which scheduling has fused kernels, so that what its df
/// form said about passing one array twice no longer holds.
inline constexpr StringLiteral kReorderedAttr = "df.reordered";

/// The attributes by which scheduling names a kernel and each of its variants.
inline constexpr StringLiteral kKernelAttr = "df.kernel";
inline constexpr StringLiteral kVariantAttr = "df.variant";
inline constexpr StringLiteral kWhenAttr = "df.when";

/// What scheduling asks of a map's tile.kernel: a dictionary of its attributes.
inline constexpr StringLiteral kBlockAttr = "df.block";

/// Marks a df.gemm that need not write below the diagonal of a symmetric
/// square.
inline constexpr StringLiteral kSymmetricAttr = "df.symmetric";

/// Marks a map that no kernel is made of, because CuPy is to compute it.
inline constexpr StringLiteral kLibraryAttr = "df.library";

/// The place of a transient in a workspace that the caller supplies.
inline constexpr StringLiteral kSlotAttr = "df.slot";

/// Whether a program can compute with values of a type.
bool isScalar(Type type);

/// The type of an array of any strides.
MemRefType getStridedType(ArrayRef<int64_t> shape, Type elementType);

/// Appends an argument that is marked as `role`, such as kSymbolAttr. Its name
/// is lengthened until no other has it.
BlockArgument addArgument(func::FuncOp program, std::string name, Type type,
                          StringRef role);
void setArgumentType(BlockArgument argument, Type type);

/// Replaces each tasklet in `op` by its body.
void inlineTasklets(Operation *op);

/// The argument or transient that `array` is a view of.
Value getRootArray(Value array);

/// The user's name for an argument, a transient or a view of one.
std::string getUserName(Value value);

/// The name of a kernel, followed by that of its variant if it is one.
std::string getVariantName(Operation *kernel);

/// `file:line` in the user's program, or empty if that is unknown.
std::string getSourceLine(Location loc);

/// `message`, after the source line if there is one.
std::string atSourceLine(Location loc, const Twine &message);

/// The size of one dimension of an argument or transient. It is null for a
/// dynamic size that no df.shape states.
OpFoldResult getDeclaredSize(Value array, unsigned dim);

/// As getDeclaredSize, but asks the array where nothing is declared.
Value createSize(OpBuilder &builder, Location loc, Value array, unsigned dim);
SmallVector<Value> createSizes(OpBuilder &builder, Location loc, Value array);

} // namespace mlir::tileflow::df

#include "TileFlow/Dialect/Dataflow/DataflowDialect.h.inc"
#include "TileFlow/Dialect/Dataflow/DataflowInterfaces.h.inc"

#define GET_OP_CLASSES
#include "TileFlow/Dialect/Dataflow/DataflowOps.h.inc"

#endif // TILEFLOW_DIALECT_DATAFLOW_DATAFLOW_H
