//===- Status.h - Failures and their messages -------------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_STATUS_H
#define TILEFLOW_LIB_RUNTIME_STATUS_H

#include "TileFlow/Runtime/Runtime.h"

#include <new>
#include <string>

namespace tileflow::runtime {

/// A TileFlowStatus. It is true on failure, as in `if (Status s = f()) return
/// s;`.
using Status = int32_t;

/// Keeps `message` for tileflow_last_error, and returns `status`.
Status fail(Status status, std::string message);

/// Runs the body of a C entry point, whose caller cannot take an exception.
template <typename Body>
Status guarded(Body body) noexcept {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    // Short enough to need no allocation.
    return fail(TILEFLOW_DEVICE_FAILED, "out of memory");
  }
}

} // namespace tileflow::runtime

#endif // TILEFLOW_LIB_RUNTIME_STATUS_H
