"""What an exported library computes, and what it refuses."""

import sys
from pathlib import Path

import dace
import dace_programs as programs
import exported
import numpy as np
import pytest
from dace_programs import N
from embedding_inputs import INPUTS, ROOT, assert_close, random, run, softmax
from exported import Library, StatusError, fetch

import tileflow
from tileflow import toolkit


def test_the_command_writes_four_files_with_four_functions(target):
    command = ["export", INPUTS / "dense.mlir", "--name", "dense", "--target", target, "-o", "a b"]
    run(sys.executable, "-m", "tileflow", *command)
    files = {path.name for path in Path("a b").iterdir()}
    assert files == {"libdense.so", "libdense.a", "dense.h", "dense.f90"}
    symbols = run("nm", "-D", "--defined-only", "--just-symbols", "a b/libdense.so").split()
    assert symbols == ["dense_create", "dense_destroy", "dense_run", "dense_workspace_bytes"]
    needed = run("ldd", "a b/libdense.so").lower()
    assert not any(name in needed for name in ("python", "llvm", "tileflow", "stdc++", "cuda"))


def test_any_strides(target):
    library = Library(programs.smooth, target).create()
    for order, part in (("C", np.s_[:]), ("F", np.s_[:]), ("C", np.s_[::-2, 1::3])):
        wanted = random(41, 67).copy(order)
        found = library.place(wanted)
        library.run(found[part])
        wanted[part] = programs.smoothed(wanted[part])
        assert_close(fetch(found), wanted)


def test_one_workspace_serves_smaller_domains(target):
    @dace.program
    def centred(A: dace.float32[programs.M, N]):
        A[1:] = A[:-1] - np.sum(A, axis=0) / programs.M + np.max(A)

    library = Library(centred, target).create()
    largest = library.place(random(600, 90))
    size = library.workspace_bytes(largest)
    assert size < 2 * largest.nbytes
    for shape in [(600, 90), (599, 89), (600, 1), (1, 90), (257, 32), (3, 3)]:
        a = random(*shape)
        library.run(found := library.place(a), size=size)
        assert_close(fetch(found)[1:], a[:-1] - a.mean(0) + a.max())


def test_results_are_passed_like_arguments(target):
    library = Library(INPUTS / "softmax.mlir", target).create()
    x = random(7, 5000)
    library.run(library.place(x), y := library.place(np.zeros_like(x)))
    assert_close(fetch(y), softmax(x))


def test_linear_algebra(target):
    library = Library(programs.solve, target).create()
    for n in (5, 300):
        a, b = random(n, n, dtype=float) + n * np.eye(n), random(n, 3, dtype=float)
        library.run(*map(library.place, (a, b)), x := library.place(np.zeros_like(b)))
        assert_close(fetch(x), np.linalg.solve(a @ a.T, b))


def test_scalars_and_loops(target):
    library = Library(programs.repeat, target).create()
    library.run(np.int32(3), np.float64(0.5), a := library.place(np.ones(6, np.float32)))
    assert_close(fetch(a), [1, 0.5, 0.25, 0.125, 0.125, 0.125])


def refused(status, message, call, *arguments, **options):
    arrays = [a for a in arguments if np.ndim(a)]
    before = [fetch(a).copy() for a in arrays]
    with pytest.raises(StatusError, match=rf"^\({status}, .*{message}"):
        call(*arguments, **options)
    for array, old in zip(arrays, before, strict=True):
        assert (fetch(array) == old).all()


def test_a_wrong_workspace_or_layout_writes_nothing(target):
    library = Library(programs.smooth, target, layout="column").create()
    a = library.place(random(40, 30).T)
    refused(exported.WORKSPACE, "has 1000 bytes, but this call needs", library.run, a, size=1000)
    refused(exported.LAYOUT, r"'A' has strides \(30, 1\)", library.run, a.T)


def test_wrong_arrays_write_nothing(target):
    library = Library(programs.scaled_add, target).create()
    alpha, (a, b, c) = np.float32(2), library.place(random(3, 8, 9))
    refused(exported.ARGUMENT, r"'B' has shape \(7, 9\)", library.run, alpha, a, b[1:], c)
    refused(exported.ARGUMENT, "memory", library.run, alpha, a[1:], b[1:], a[:-1])
    wanted = fetch(2 * a + b)
    library.run(alpha, a, b, a)
    assert_close(fetch(a), wanted)


def test_another_abi_is_refused(target):
    library, other = Library(programs.smooth, target), Library(programs.repeat, target, "other")
    refused(
        exported.ABI, "ABI version 1, .* version 2", library.create, abi=library.abi + (1 << 32)
    )
    refused(exported.ABI, "other parameters", library.create, abi=other.abi)
    refused(exported.ARGUMENT, "instance", library.run, library.place(random(4, 4)), size=4096)


def use_mock_driver(monkeypatch):
    include = toolkit.find("ptxas").parents[1] / "include"
    source = ROOT / "test/python/runtime/mock_cuda.cpp"
    run("c++", "-std=c++17", "-shared", "-fPIC", f"-I{include}", source, "-o", "libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", ".")


def test_create_leaves_the_driver_no_kernel_to_load(monkeypatch):
    use_mock_driver(monkeypatch)
    tileflow.export(programs.smooth, "f", ".", target="cuda", chips=["sm_90a"], layout="row")
    Path("main.c").write_text("""
#include <stdio.h>
#include "f.h"
extern int64_t mockLazyKernels;
int main(void) {
  f_instance *f;
  int status = f_create(f_ABI, &f, NULL);
  printf("%d %d", status, (int)mockLazyKernels);
}""")
    run("cc", "main.c", "libf.a", "-lm", "-L.", "-l:libcuda.so.1")
    assert run("./a.out") == "0 0"


@pytest.mark.parametrize("driver", ["mock", pytest.param("real", marks=pytest.mark.gpu)])
def test_the_chip_must_be_among_those_exported(driver, monkeypatch):
    chip = tileflow.devices()[0].chip if driver == "real" else "sm_90a"
    other = "sm_80" if chip == "sm_100" else "sm_100"
    if driver == "mock":
        use_mock_driver(monkeypatch)
    Path("main.c").write_text("""
#include <stdio.h>
#include "f.h"
int main(void) {
  f_instance *f;
  tileflow_error error;
  int status = f_create(f_ABI, &f, &error);
  printf("%d %d %s", status, f != NULL, error.message);
}""")

    def create(*chips):
        tileflow.export(programs.smooth, "f", ".", target="cuda", chips=chips, layout="row")
        run("cc", "main.c", "libf.a", "-lm")
        return run("./a.out")

    assert create(other).startswith(f"{exported.CHIP} 0 f: the library holds code for {other}, but")
    assert create(other, chip) == "0 1 "


def test_two_processors_share_a_library():
    library = Library(programs.smooth, "cpu", chips=["x86-64-v3", "x86-64-v4"]).create()
    library.run(a := random(20, 70))
    assert_close(a, programs.smoothed(random(20, 70)))


def test_run_allocates_nothing():
    tileflow.export(programs.smooth, "f", ".", target="cpu")
    Path("main.c").write_text("""
#include <stdio.h>
#include "f.h"
void *__libc_malloc(size_t), *__libc_memalign(size_t, size_t);
static _Atomic int count;
void *malloc(size_t size) { return ++count, __libc_malloc(size); }
void *aligned_alloc(size_t to, size_t size) { return ++count, __libc_memalign(to, size); }
static float a[1000][1000], workspace[2000][1000];
int main(void) {
  f_instance *f;
  tileflow_array array = {a, {1000, 1000}, {1000, 1}};
  int status = f_create(f_ABI, &f, NULL), before = count;
  status |= f_run(f, &array, NULL, workspace, sizeof workspace, NULL);
  printf("%d %d %d", status, before > 0, count - before);
}""")
    run("cc", "main.c", "libf.a", "-lm")
    assert run("./a.out") == "0 1 0"


def test_names_stay_text():
    name = "*/ x\\n\\22 #error ü"
    Path("odd.mlir").write_text(f"""
func.func @"a b"(%a: memref<4xf32> {{df.name = "{name}"}}, %b: memref<4xf32> {{df.name = "int"}},
                 %c: memref<4xf32> {{df.name = "INT"}}) {{
  linalg.add ins(%a, %b : memref<4xf32>, memref<4xf32>) outs(%c : memref<4xf32>)
  return
}}""")
    library = Library("odd.mlir", "cpu").create()
    a, b, c = random(3, 4)
    refused(exported.ARGUMENT, "#error ü", library.run, a[1:], b, c)
    run("gfortran", "-std=f2008", "-c", "program/program.f90")


def test_what_cannot_be_exported_leaves_no_files():
    Path("unbounded.mlir").write_text("""
func.func @f(%count: memref<i64>, %i: index, %x: memref<f32>) {
  %wide = memref.load %count[] : memref<i64>
  %n = arith.index_cast %wide : i64 to index
  %t = memref.alloc(%n) : memref<?xf32>
  %old = memref.load %x[] : memref<f32>
  memref.store %old, %t[%i] : memref<?xf32>
  linalg.reduce { arith.addf } ins(%t : memref<?xf32>) outs(%x : memref<f32>) dimensions = [0]
  return
}""")

    with pytest.raises(tileflow.CompileError, match=r"unbounded\.mlir:5.*depends on data"):
        tileflow.export("unbounded.mlir", "f", "out", target="cpu")
    with pytest.raises(tileflow.ArgumentError, match="must be a letter"):
        tileflow.export(programs.smooth, "../f", "out", target="cpu")
    assert not Path("out").exists()
