//===- Loader.cpp - Libraries that are opened when first needed -----------===//

#include "Libraries/Loader.h"

#include "TileFlow/Runtime/Libraries.h"

#include <array>
#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <mutex>
#include <string_view>
#include <vector>

using namespace tileflow::runtime;

namespace {
/// How to find one library.
struct Search {
  const char *name, *title, *variable;
  /// A function by which the library is recognised.
  const char *probe;
  std::vector<const char *> files;
  bool isFortran;

  std::vector<std::string> suggestions = {};
  std::atomic<const SharedLibrary *> found = nullptr;
};
} // namespace

static std::mutex mutex;

static std::array<Search, 4> &getSearches() {
  static auto &searches = *new std::array<Search, 4>{
      Search{"blas",
             "BLAS",
             "TILEFLOW_BLAS",
             "dgemm",
             {"libopenblas.so.0", "libblas.so.3"},
             true},
      Search{"lapack",
             "LAPACK",
             "TILEFLOW_LAPACK",
             "dpotrf",
             {"libopenblas.so.0", "liblapack.so.3"},
             true},
      Search{"cublas",
             "cuBLAS",
             "TILEFLOW_CUBLAS",
             "cublasCreate_v2",
             {"libcublas.so.13", "libcublas.so.12"},
             false},
      Search{"cusolver",
             "cuSOLVER",
             "TILEFLOW_CUSOLVER",
             "cusolverDnCreate",
             {"libcusolver.so.12", "libcusolver.so.11"},
             false}};
  return searches;
}

static const SharedLibrary *tryFile(const Search &search,
                                    const std::string &file, int flags = 0) {
  void *handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL | flags);
  if (!handle)
    return nullptr;
  // Builds of BLAS mark their names, so that several fit in one process.
  using Marks = std::vector<std::pair<std::string, std::string>>;
  for (const auto &[prefix, suffix] :
       search.isFortran
           ? Marks{{"scipy_", "_64_"}, {"scipy_", "_"}, {"", "_64_"}, {"", "_"}}
           : Marks{{"", ""}}) {
    Dl_info info;
    void *probe = dlsym(handle, (prefix + search.probe + suffix).c_str());
    if (probe && dladdr(probe, &info))
      return new SharedLibrary{handle, info.dli_fname, prefix, suffix};
  }
  dlclose(handle);
  return nullptr;
}

static const SharedLibrary *tryUsualPlaces(const Search &search) {
  std::vector<std::pair<std::string, int>> candidates;
  if (search.isFortran)
    for (const std::string &file : search.suggestions)
      candidates.emplace_back(file, 0);
  else
    // A second copy, of any version, would take as much GPU memory again.
    for (const char *file : search.files)
      candidates.emplace_back(file, RTLD_NOLOAD);
  for (const char *file : search.files) {
    if (!search.isFortran)
      for (const std::string &directory : search.suggestions)
        candidates.emplace_back(directory + "/" + file, 0);
    candidates.emplace_back(file, 0);
  }
  for (const auto &[file, flags] : candidates)
    if (const SharedLibrary *library = tryFile(search, file, flags))
      return library;
  return nullptr;
}

static Status open(Search &search, const SharedLibrary *&library) {
  library = search.found;
  if (library)
    return TILEFLOW_OK;
  std::lock_guard lock(mutex);
  const char *chosen = std::getenv(search.variable);
  bool isChosen = chosen && *chosen;
  if (!search.found)
    search.found = isChosen ? tryFile(search, chosen) : tryUsualPlaces(search);
  library = search.found;
  if (library)
    return TILEFLOW_OK;
  std::string variable = search.variable;
  if (isChosen)
    return fail(TILEFLOW_DEVICE_FAILED, variable + " is '" + chosen +
                                            "', which cannot be opened as " +
                                            search.title);
  return fail(TILEFLOW_DEVICE_FAILED,
              std::string(search.title) + " was not found; install " +
                  (search.isFortran ? "NumPy's wheel or OpenBLAS"
                                    : "'tileflow[cuda]' or the CUDA toolkit") +
                  ", or set " + variable + " to its file");
}

Status SharedLibrary::open(LibraryName name, const SharedLibrary *&library) {
  return ::open(getSearches()[static_cast<size_t>(name)], library);
}

Status SharedLibrary::findAddress(const std::string &name,
                                  void *&address) const {
  address = dlsym(handle, (prefix + name + suffix).c_str());
  if (!address)
    return fail(TILEFLOW_DEVICE_FAILED, path + " lacks the function " + name);
  return TILEFLOW_OK;
}

template <typename Body>
static Status withSearch(std::string_view name, Body body) {
  return guarded([&]() -> Status {
    for (Search &search : getSearches())
      if (search.name == name)
        return body(search);
    return fail(TILEFLOW_DEVICE_FAILED,
                "there is no library named " + std::string(name));
  });
}

int32_t tileflow_library_suggest(const char *library, const char *place) {
  return withSearch(library, [&](Search &search) {
    std::lock_guard lock(mutex);
    search.suggestions.emplace_back(place);
    return TILEFLOW_OK;
  });
}

int32_t tileflow_library_path(const char *library, const char **path) {
  return withSearch(library, [&](Search &search) {
    const SharedLibrary *found = nullptr;
    Status status = open(search, found);
    *path = found ? found->path.c_str() : nullptr;
    return status;
  });
}
