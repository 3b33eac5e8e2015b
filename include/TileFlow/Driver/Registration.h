//===- Registration.h - Making TileFlow known to a tool ---------*- C++ -*-===//

#ifndef TILEFLOW_DRIVER_REGISTRATION_H
#define TILEFLOW_DRIVER_REGISTRATION_H

namespace mlir {
class DialectRegistry;

namespace tileflow {

/// Adds TileFlow's dialects, and the upstream ones that its pipeline passes
/// through.
void registerDialects(DialectRegistry &registry);

/// Registers TileFlow's passes and `tileflow-pipeline`.
void registerPasses();

} // namespace tileflow
} // namespace mlir

#endif // TILEFLOW_DRIVER_REGISTRATION_H
