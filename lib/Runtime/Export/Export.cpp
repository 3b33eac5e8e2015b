//===- Export.cpp - The four functions of an exported program -------------===//
//
// Whatever takes memory or time to set up is done when an instance is created,
// and whatever can be wrong with a call is found before any of it runs.
//
//===----------------------------------------------------------------------===//

#include "CPU/ThreadPool.h"
#include "CUDA/Device.h"
#include "CUDA/LoadedKernel.h"
#include "Export/Arguments.h"
#include "Libraries/Backend.h"
#include "Workspace/Plan.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>

using namespace tileflow::runtime;

struct TileFlowInstance {
  const TileFlowExport *program = nullptr;
  int32_t device = TILEFLOW_CURRENT_DEVICE;
  /// Those for this chip.
  std::vector<const TileFlowBuild *> builds;
  std::vector<int64_t> scratch, slotBytes;
};

/// Runs the body of an entry point, and hands over its message.
template <typename Body>
static Status reported(const TileFlowExport &program, char *message,
                       Body body) {
  Status status = guarded(body);
  if (message && status)
    std::snprintf(message, TILEFLOW_EXPORT_MESSAGE_BYTES, "%s: %s",
                  program.name, tileflow_last_error());
  else if (message)
    *message = '\0';
  return status;
}

static Status checkABI(const TileFlowExport &program, int64_t abi) {
  if (abi >> 32 != program.abi >> 32)
    return fail(TILEFLOW_WRONG_ABI,
                "the library has ABI version " +
                    std::to_string(program.abi >> 32) +
                    ", but its caller was built for version " +
                    std::to_string(abi >> 32) +
                    "; build it with the header or "
                    "module that came with the library");
  if (abi != program.abi)
    return fail(
        TILEFLOW_WRONG_ABI,
        "the library has other parameters than its caller was built "
        "for; build it with the header or module that came with the library");
  return TILEFLOW_OK;
}

static Status chooseBuilds(TileFlowInstance &instance) {
  const TileFlowExport &program = *instance.program;
  std::string chips;
  const char *previous = "";
  for (int64_t i = 0; i < program.numBuilds; ++i) {
    const TileFlowBuild &build = program.builds[i];
    if (std::strcmp(previous, build.chip) != 0) {
      if (!instance.builds.empty())
        break;
      chips += (i ? ", " : "") + std::string(previous = build.chip);
    }
    Status status = tileflow_check_chip(build.chip, instance.device);
    if (status == TILEFLOW_OK)
      instance.builds.push_back(&build);
    else if (status != TILEFLOW_WRONG_CHIP)
      return status;
  }
  if (!instance.builds.empty())
    return TILEFLOW_OK;
  return fail(TILEFLOW_WRONG_CHIP, "the library holds code for " + chips +
                                       ", but " + tileflow_last_error() +
                                       "; export it with that --chip");
}

static Status openLibraries(const TileFlowExport &program) {
  for (const char *const *next = program.libraries; *next; next += 2) {
    const char *path = nullptr;
    Status status = *next[1] ? tileflow_library_suggest(next[0], next[1]) : 0;
    if (status || (status = tileflow_library_path(next[0], &path)))
      return status;
    if (program.target == TILEFLOW_CUDA &&
        (status =
             CUDABackend::createHandle(std::strcmp(next[0], "cublas") == 0)))
      return status;
  }
  return TILEFLOW_OK;
}

static Status prepareGPU(TileFlowInstance &instance) {
  cuda::ContextScope scope;
  if (Status status = scope.enter(TILEFLOW_CURRENT_DEVICE))
    return status;
  instance.device = scope.getDevice().getOrdinal();
  for (const TileFlowBuild *build : instance.builds)
    for (TileFlowKernel *const *kernel = build->kernels; *kernel; ++kernel) {
      cuda::LoadedKernel *loaded = nullptr;
      if (Status status = cuda::LoadedKernel::get(**kernel, loaded))
        return status;
      // The driver puts off loading a kernel until its function is needed.
      cuda::Function function = nullptr;
      if (Status status = cuda::check(
              cuda::driver.cuKernelGetFunction(&function, loaded->getHandle()),
              "load kernel", (*kernel)->name))
        return status;
    }
  // The first flag brings the memory for a thousand.
  void *flag = nullptr;
  if (Status status = scope.getDevice().getFaultFlag("", &flag))
    return status;
  return openLibraries(*instance.program);
}

static Status create(const TileFlowExport &program, TileFlowInstance *&result) {
  auto instance = std::make_unique<TileFlowInstance>();
  instance->program = &program;
  if (Status status = chooseBuilds(*instance))
    return status;
  for (const TileFlowBuild *build : instance->builds) {
    auto grow = [](std::vector<int64_t> &words, size_t size) {
      words.resize(std::max(words.size(), size));
    };
    grow(instance->scratch, 2 * getHeader(build->plan).numNodes);
    grow(instance->slotBytes, getHeader(build->plan).numSlots);
  }
  if (program.target == TILEFLOW_CPU)
    ThreadPool::get().start();
  if (Status status = program.target == TILEFLOW_CUDA ? prepareGPU(*instance)
                                                      : openLibraries(program))
    return status;
  result = instance.release();
  return TILEFLOW_OK;
}

static Status checkCall(const TileFlowExport &program,
                        const TileFlowInstance *instance,
                        const int64_t *arguments, const int64_t *shapes) {
  if (!instance || instance->program != &program)
    return fail(TILEFLOW_WRONG_ARGUMENT,
                std::string("the instance is not one that ") + program.name +
                    "_create has made");
  return checkShapes(program, arguments, shapes);
}

static Status run(TileFlowInstance &instance, const int64_t *arguments,
                  void *stream, void *workspace, int64_t bytes) {
  const TileFlowExport &program = *instance.program;
  const TileFlowBuild &build = **std::max_element(
      instance.builds.begin(), instance.builds.end(), [&](auto *a, auto *b) {
        return rateLayout(program, *a, arguments) <
               rateLayout(program, *b, arguments);
      });
  int64_t numSlots = getHeader(build.plan).numSlots;
  tileflow_size_slots(build.plan, arguments, instance.scratch.data(),
                      instance.slotBytes.data());
  int64_t needed = sumSlots(instance.slotBytes.data(), numSlots);
  bytes = workspace ? bytes : 0;
  if (needed && (needed > bytes || needed == TILEFLOW_UNBOUNDED))
    return fail(TILEFLOW_WORKSPACE_TOO_SMALL,
                "the workspace has " + std::to_string(bytes) +
                    " bytes, but this call needs " + std::to_string(needed) +
                    "; ask " + program.name + "_workspace_bytes");
  if (Status status = checkMemory(program, arguments, workspace, needed))
    return status;
  TileFlowWorkspace slots{workspace, numSlots, instance.slotBytes.data(),
                          /*forbidsGraphs=*/1};
  return tileflow_run_in(build.entry, program.target, instance.device, stream,
                         arguments, &slots);
}

int32_t tileflow_export_create(const TileFlowExport *program, int64_t abi,
                               TileFlowInstance **instance, char *message) {
  return reported(*program, message, [&] {
    if (!instance)
      return fail(TILEFLOW_WRONG_ARGUMENT,
                  "the place for the instance is null");
    *instance = nullptr;
    Status status = checkABI(*program, abi);
    return status ? status : create(*program, *instance);
  });
}

int32_t tileflow_export_workspace_bytes(const TileFlowExport *program,
                                        TileFlowInstance *instance,
                                        const int64_t *arguments,
                                        const int64_t *shapes, int64_t *bytes,
                                        char *message) {
  return reported(*program, message, [&]() -> Status {
    if (Status status = checkCall(*program, instance, arguments, shapes))
      return status;
    int64_t most = 0;
    for (const TileFlowBuild *build : instance->builds)
      most = std::max(most, boundUpTo(build->plan, arguments));
    if (!bytes || most == TILEFLOW_UNBOUNDED)
      return fail(TILEFLOW_WRONG_ARGUMENT,
                  bytes ? "for these arguments the workspace has no bound"
                        : "the place for the size is null");
    *bytes = most;
    return TILEFLOW_OK;
  });
}

int32_t tileflow_export_run(const TileFlowExport *program,
                            TileFlowInstance *instance,
                            const int64_t *arguments, const int64_t *shapes,
                            void *stream, void *workspace, int64_t bytes,
                            char *message) {
  return reported(*program, message, [&] {
    Status status = checkCall(*program, instance, arguments, shapes);
    return status ? status
                  : run(*instance, arguments, stream, workspace, bytes);
  });
}

void tileflow_export_destroy(TileFlowInstance *instance) { delete instance; }
