//===- Loader.h - Libraries that are opened when first needed ---*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_LIBRARIES_LOADER_H
#define TILEFLOW_LIB_RUNTIME_LIBRARIES_LOADER_H

#include "Status.h"

#include <string>

namespace tileflow::runtime {

enum class LibraryName { Blas, Lapack, Cublas, Cusolver };

/// An open library, which is never closed.
struct SharedLibrary {
  /// Fails, and says what to install, if the library cannot be found.
  static Status open(LibraryName name, const SharedLibrary *&library);

  /// Looks a function up by its name without prefix and suffix.
  template <typename Function>
  Status find(const std::string &name, Function *&function) const {
    void *address = nullptr;
    Status status = findAddress(name, address);
    function = reinterpret_cast<Function *>(address);
    return status;
  }
  Status findAddress(const std::string &name, void *&address) const;

  void *handle;
  std::string path, prefix, suffix;
};

} // namespace tileflow::runtime

#endif // TILEFLOW_LIB_RUNTIME_LIBRARIES_LOADER_H
