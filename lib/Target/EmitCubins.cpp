//===- EmitCubins.cpp - Kernels to PTX and cubins -------------------------===//

#include "CodeGen.h"

#include "TileFlow/Analysis/Facts.h"
#include "TileFlow/Target/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Threading.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/IPO/Internalize.h"

namespace mlir::tileflow {
#define GEN_PASS_DEF_EMITCUBINSPASS
#include "TileFlow/Target/Passes.h.inc"
} // namespace mlir::tileflow

using namespace mlir;
using namespace mlir::tileflow;

namespace fs = llvm::sys::fs;

static constexpr StringLiteral kChips[] = {"sm_80",   "sm_86",  "sm_89",
                                           "sm_90",   "sm_90a", "sm_100",
                                           "sm_100a", "sm_120"};

static LogicalResult createScratchFile(Location loc, SmallString<128> &path) {
  std::error_code error = fs::createTemporaryFile("tileflow", "tmp", path);
  if (!error)
    return success();
  SmallString<128> folder;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
  return emitError(loc, "cannot create a temporary file in '")
         << folder << "': " << error.message()
         << "; set TMPDIR to a folder that can be written";
}

/// Finds a file of the CUDA toolkit; empty if there is none.
static std::string findTool(StringRef given, StringRef variable,
                            StringRef inToolkit) {
  if (!given.empty())
    return given.str();
  if (std::optional<std::string> path = llvm::sys::Process::GetEnv(variable))
    return *path;
  SmallString<128> onPath;
  if (llvm::ErrorOr<std::string> ptxas = llvm::sys::findProgramByName("ptxas"))
    (void)fs::real_path(*ptxas, onPath);
  std::string home = llvm::sys::Process::GetEnv("CUDA_HOME").value_or("");
  for (StringRef root :
       {StringRef(home), StringRef(TILEFLOW_CUDA_ROOT),
        llvm::sys::path::parent_path(llvm::sys::path::parent_path(onPath)),
        StringRef("/usr/local/cuda")})
    if (!root.empty() && fs::exists(root + inToolkit))
      return (root + inToolkit).str();
  return {};
}

/// ptxas 13.0 does not wrap neg.s16 and abs.s16 of -32768 before it widens the
/// result. LLVM forms these instructions late, so they are replaced in the
/// text.
static std::string widenNegations(std::string ptx) {
  llvm::Regex narrow("(neg|abs)\\.s16[ \t]+(%[a-z0-9]+), (%[a-z0-9]+);");
  while (narrow.match(ptx))
    ptx = narrow.sub("{ .reg .b32 t; cvt.s32.s16 t, \\3; \\1.s32 t, t; "
                     "cvt.u16.u32 \\2, t; }",
                     ptx);
  return ptx;
}

/// Passes on what `ptxas -v` says of each kernel.
static void remarkResources(Location loc, StringRef log) {
  llvm::Regex entry(
      "properties for ([^\n]+)\n[^\n]* ([0-9]+) bytes spill stores"
      "[^\n]*\n[^\n]*Used ([0-9]+) registers");
  for (SmallVector<StringRef> found; entry.match(log, &found);
       log = log.substr(found[0].end() - log.begin())) {
    remarkFact(loc, found[1], "spilled", std::stoll(found[2].str()));
    remarkFact(loc, found[1], "registers", std::stoll(found[3].str()));
  }
}

/// llvm::writeToOutput would take over the signals of the caller's process.
static std::error_code writeFile(StringRef path, StringRef text) {
  std::error_code error;
  llvm::raw_fd_ostream stream(path, error);
  if (error)
    return error;
  stream << text;
  stream.close();
  error = stream.error();
  stream.clear_error();
  return error;
}

/// ptxas succeeds even if the disk has no room. Its tables of headers are last.
static bool isWholeCubin(StringRef cubin) {
  llvm::ELF::Elf64_Ehdr header;
  if (cubin.size() < sizeof(header))
    return false;
  std::memcpy(&header, cubin.data(), sizeof(header));
  return cubin.size() >=
             header.e_shoff + uint64_t(header.e_shnum) * header.e_shentsize &&
         cubin.size() >=
             header.e_phoff + uint64_t(header.e_phnum) * header.e_phentsize;
}

namespace {
struct EmitCubins : tileflow::impl::EmitCubinsPassBase<EmitCubins> {
  using Base::Base;

  LogicalResult linkLibdevice(llvm::Module &module, Location loc) const {
    if (llvm::none_of(module, [](llvm::Function &function) {
          return function.getName().starts_with("__nv_");
        }))
      return success();
    std::string path = findTool(libdevice, "TILEFLOW_LIBDEVICE",
                                "/nvvm/libdevice/libdevice.10.bc");
    llvm::SMDiagnostic problem;
    std::unique_ptr<llvm::Module> library =
        llvm::getLazyIRFileModule(path, problem, module.getContext());
    if (!library)
      return emitError(loc, "cannot read libdevice at '")
             << path
             << "'; install the CUDA toolkit, or set TILEFLOW_LIBDEVICE";
    library->setTargetTriple(module.getTargetTriple());
    library->setDataLayout(module.getDataLayout());
    auto hide = [](llvm::Module &linked, const llvm::StringSet<> &imported) {
      llvm::internalizeModule(linked, [&](const llvm::GlobalValue &value) {
        return !imported.contains(value.getName());
      });
    };
    return failure(llvm::Linker::linkModules(
        module, std::move(library), llvm::Linker::LinkOnlyNeeded, hide));
  }

  FailureOr<std::string> emitPtx(gpu::GPUModuleOp kernels) const {
    llvm::Triple triple("nvptx64-nvidia-cuda");
    std::string unused;
    std::unique_ptr<llvm::TargetMachine> machine(
        llvm::TargetRegistry::lookupTarget(triple, unused)
            ->createTargetMachine(triple, chip, "+ptx87", {}, std::nullopt));
    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> module =
        translate(kernels, context, *machine);
    if (!module || failed(linkLibdevice(*module, kernels.getLoc())))
      return failure();
    return widenNegations(
        generateCode(*module, *machine, llvm::CodeGenFileType::AssemblyFile));
  }

  FailureOr<std::string> runPtxas(StringRef ptx, Location loc,
                                  std::string &report) const {
    std::string program = findTool(ptxas, "TILEFLOW_PTXAS", "/bin/ptxas");
    if (!fs::can_execute(program))
      return emitError(loc, "cannot run ptxas at '")
             << program << "'; install the CUDA toolkit, or set TILEFLOW_PTXAS";

    SmallString<128> source, cubin, log;
    llvm::FileRemover removers[3];
    for (auto [path, remover] :
         llvm::zip(std::array{&source, &cubin, &log}, removers)) {
      if (failed(createScratchFile(loc, *path)))
        return failure();
      remover.setFile(*path);
    }
    if (std::error_code error = writeFile(source, ptx))
      return emitError(loc, "cannot write ")
             << source << ": " << error.message();

    SmallVector<StringRef> command{program, "-v", "-arch", chip,
                                   source,  "-o", cubin};
    if (ptx.contains("\t.loc\t"))
      command.push_back("-lineinfo");
    std::string problem;
    int status = llvm::sys::ExecuteAndWait(
        program, command, std::nullopt,
        {StringRef(), StringRef(log), StringRef(log)}, /*SecondsToWait=*/0,
        /*MemoryLimit=*/0, &problem);
    if (auto printed = llvm::MemoryBuffer::getFile(log))
      report = (*printed)->getBuffer();
    auto output = llvm::MemoryBuffer::getFile(cubin);
    if (status != 0 || !output)
      return emitError(loc, "ptxas failed: ")
             << problem << report << " (" << program << " ended with " << status
             << ")";
    if (!isWholeCubin((*output)->getBuffer()))
      return emitError(loc, "ptxas wrote only part of ")
             << cubin << "; is the disk full?";
    return (*output)->getBuffer().str();
  }

  FailureOr<Attribute> compile(gpu::GPUModuleOp kernels,
                               std::string &report) const {
    FailureOr<std::string> ptx = emitPtx(kernels);
    FailureOr<std::string> code = succeeded(ptx) && assemble
                                      ? runPtxas(*ptx, kernels.getLoc(), report)
                                      : ptx;
    if (failed(code))
      return failure();
    Builder builder(kernels);
    return gpu::ObjectAttr::get(
        NVVM::NVVMTargetAttr::get(builder.getContext(), /*optLevel=*/2,
                                  "nvptx64-nvidia-cuda", chip, "+ptx87"),
        assemble ? gpu::CompilationTarget::Binary
                 : gpu::CompilationTarget::Assembly,
        builder.getStringAttr(*code),
        builder.getDictionaryAttr(
            builder.getNamedAttr(kPtxProperty, builder.getStringAttr(*ptx))),
        /*kernels=*/nullptr);
  }

  void runOnOperation() override {
    if (!llvm::is_contained(kChips, StringRef(chip))) {
      emitError(getOperation().getLoc(), "unknown chip '")
          << chip << "'; expected one of "
          << llvm::join(ArrayRef(kChips), ", ");
      return signalPassFailure();
    }
    initializeBackEnds();
    auto modules = llvm::to_vector(getOperation().getOps<gpu::GPUModuleOp>());
    if (assemble && !modules.empty()) {
      // Otherwise each thread would report a folder that cannot be used.
      SmallString<128> probe;
      if (failed(createScratchFile(modules.front().getLoc(), probe)))
        return signalPassFailure();
      llvm::FileRemover remover(probe);
    }
    SmallVector<Attribute> objects(modules.size());
    SmallVector<std::string> reports(modules.size());
    if (failed(failableParallelForEachN(
            &getContext(), 0, modules.size(), [&](size_t i) {
              objects[i] = compile(modules[i], reports[i]).value_or(nullptr);
              return success(bool(objects[i]));
            })))
      return signalPassFailure();
    for (auto [kernels, object, report] :
         llvm::zip(modules, objects, reports)) {
      // Here, since only one thread at a time may emit remarks.
      remarkResources(kernels.getLoc(), report);
      OpBuilder builder(kernels);
      gpu::BinaryOp::create(builder, kernels.getLoc(), kernels.getName(),
                            /*offloadingHandler=*/nullptr, ArrayRef(object));
      kernels.erase();
    }
  }
};
} // namespace
