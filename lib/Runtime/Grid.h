//===- Grid.h - The blocks of a launch --------------------------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_GRID_H
#define TILEFLOW_LIB_RUNTIME_GRID_H

#include "Status.h"

namespace tileflow::runtime {

struct Grid {
  /// A positive multiple of `clusterSize`.
  int64_t blocks;
  int64_t clusterSize = 1;
  int64_t dynamicSharedBytes = 0;

  /// Fails unless the dynamic shared memory of a block fits in `room`.
  Status checkSharedBytes(const TileFlowKernel &kernel, int64_t room) const {
    if (dynamicSharedBytes >= 0 && dynamicSharedBytes <= room)
      return TILEFLOW_OK;
    return fail(
        TILEFLOW_DEVICE_FAILED,
        std::string("kernel ") + kernel.name + " asks for " +
            std::to_string(dynamicSharedBytes) +
            " bytes of dynamic shared memory, but a block has room for " +
            std::to_string(room));
  }
};

} // namespace tileflow::runtime

#endif // TILEFLOW_LIB_RUNTIME_GRID_H
