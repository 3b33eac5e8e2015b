//===- CAPI.h - The compiler as a C library ---------------------*- C++ -*-===//
//
// This is how the Python package and its XLA handler reach the compiler, and is
// private to them. Every function may be called from any thread.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFLOW_DRIVER_CAPI_H
#define TILEFLOW_DRIVER_CAPI_H

#include "TileFlow/Runtime/Runtime.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Named byte strings. Part "error" exists if the request failed, and holds
/// diagnostics of the form `file:line:column: error: reason`.
typedef struct TileFlowReply TileFlowReply;

/// Compiles the MLIR in `source`, which diagnostics call `name`. `request` is
/// JSON, in which every key may be absent:
///
///   "target":    "cuda", "cpu" or "sim"
///   "chip":      "sm_80", "sm_90a" or "sm_100"
///   "widths":    [16, 32]
///   "cpu":       LLVM's name of a processor, if not for this one alone
///   "by_reference": [0], the arguments for df-pass-by-reference
///   "batches":   [[1, 2]], those for each run of df-batch, which follow
///   "unit_dims": {"A": 0}, which then overrides `df.unit_dim`
///   "tuning":    {"program": {"merge": 0}}, which then overrides `df.tuning`
///   "ptxas", "libdevice": paths, for cuda
///   "to":        "numpy", "cupy" or "cutile": reply with Python source as
///                the part "text" in place of "object"
///                "dot": likewise with a picture for Graphviz
///   "cutile", "line_info": the pipeline's options of those names
///   "stage":     "df", "tile", "gpu", "llvm" or "ptx": stop there, and reply
///                with the part "text" in place of "object"
///   "locations": whether "text" shows source locations
///
/// The parts are "object", a relocatable object file, and
/// "manifest", which is JSON:
///
///   {"name": "scaled_add",
///    "arguments": [{
///      "name": "A",
///      "dtype": "float32",     NumPy's name, or "bfloat16"; index is "int64"
///      "role": "positional",   or "symbol" or "result"
///      "shape": [4, "N", ["add", "M", 4], null],
///                              null for a scalar; a null size is any size
///      "strides": [null, 1],   strides that the type fixes, in elements
///      "contiguous": false,    the type demands a dense row-major array
///      "unit_dim": 1,          the dimension expected to have stride 1
///      "handler": false,       an int64 that points to a TileFlowHandler
///      "used": true,           false if the program has no use for it
///      "written": false,
///      "needs_contents": true, false if no old element is read or survives
///      "may_be": ["C"],        arguments that may be this very array: the same
///                              address, shape, strides and dtype
///      "copied_if": ["D"]}],   others that may be, if a copy is passed for
///      this
///    "kernels": [{
///      "name": "scaled_add_0", "lines": ["example.py:9"],
///      "reads": ["A"], "writes": ["C"],
///      "variants": [{"name": "scaled_add_0_flat", "when": "...",
///                    "tile": [1024], "threads": 128, "notes": ["..."]}]}],
///    "host": {
///      "waits": false,         the host waits for the device during a call
///      "libraries": ["blas"],  those of Libraries.h that it may call
///      "workspace": [...],     the plan of Workspace.h
///      "tenants": ["example.py:9: 'T'"]},    a name for each tenant of the
///      plan
///    "facts": {               by kernel, by variant, or under "program"
///      "scaled_add_0": {"bytes": ["mul", 12, "N"]},       a size, or null
///      "scaled_add_0_flat": {"registers": 18, "spilled": 0,
///                            "choice warps": [4, [1, 2, 4, 8, 16]]}},
///    "remarks": ["example.py:9: ..."]}
///
/// A size is an integer, the name of a scalar argument, or [op, left, right],
/// where op is "add", "sub", "mul", "floordiv", "ceildiv", "min", "max", or the
/// truncating "div" or "rem". A negative size counts as 0.
TILEFLOW_API TileFlowReply *tileflow_compile(const char *source, size_t size,
                                             const char *name,
                                             const char *request);

/// Links an object into this process for good, against the runtime library at
/// `runtimePath`, and sets `*program`.
TILEFLOW_API TileFlowReply *tileflow_load(const char *object, size_t size,
                                          const char *runtimePath,
                                          TileFlowProgram *program);

/// Part "text" names this processor and its features, on which objects depend.
TILEFLOW_API TileFlowReply *tileflow_describe_host(void);

/// Null if there is no such part.
TILEFLOW_API const char *tileflow_reply_part(const TileFlowReply *reply,
                                             const char *name, size_t *size);
TILEFLOW_API void tileflow_reply_free(TileFlowReply *reply);

#ifdef __cplusplus
}
#endif

#endif // TILEFLOW_DRIVER_CAPI_H
