"""Whatever goes wrong with the disk cache costs a compilation, and no more."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import children
import numpy as np
import pytest

import tileflow
from tileflow import compiler, toolkit


def fills(program):
    a = np.zeros(3, np.float32)
    program(2, a)
    return a.tolist() == [2, 2, 2]


def test_a_cache_hit_does_not_compile(build, cache, monkeypatch):
    build("fill_float32", "cpu")
    monkeypatch.delattr(compiler, "_compile")
    assert fills(build("fill_float32", "cpu"))


def test_all_that_affects_code_is_in_the_key(mlir, cache, tmp_path, monkeypatch):
    source = tmp_path / "fill.mlir"
    source.write_text(mlir("fill_float32").read_text())
    libdevice = shutil.copy(toolkit.find("libdevice"), tmp_path)
    monkeypatch.setenv("TILEFLOW_LIBDEVICE", libdevice)

    def is_new(**options):
        before = set(cache.glob("*"))
        tileflow.compile(source, **options)
        return set(cache.glob("*")) != before

    assert is_new(target="cpu")
    assert not is_new(target="cpu")
    assert is_new(target="sim")
    assert is_new(target="cpu", widths=(8,))
    assert is_new(target="cuda", chip="sm_90a")
    assert is_new(target="cuda", chip="sm_80")
    (tmp_path / "libdevice.10.bc").touch()
    assert is_new(target="cuda", chip="sm_80")
    source.write_text(mlir("fill_float64").read_text())
    assert is_new(target="cpu")
    monkeypatch.setattr(compiler, "describe_host", lambda: "another processor")
    assert is_new(target="cpu")


def flip(entry, position):
    return entry[:position] + bytes([entry[position] ^ 1]) + entry[position + 1 :]


DAMAGES = {
    "empty": lambda entry: b"",
    "truncated": lambda entry: entry[:-9],
    "zeroed": lambda entry: bytes(len(entry)),
    "digest": lambda entry: flip(entry, 0),
    "manifest": lambda entry: flip(entry, entry.index(b"fill_float32")),
    "code": lambda entry: flip(entry, entry.index(b"\x7fELF") + 70),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_entry_is_replaced_and_never_linked(build, cache, damage, monkeypatch):
    build("fill_float32", "cpu")
    [entry] = cache.iterdir()
    good, link = entry.read_bytes(), compiler._link

    def link_if_good(code):
        assert good.endswith(code)
        return link(code)

    monkeypatch.setattr(compiler, "_link", link_if_good)
    entry.write_bytes(DAMAGES[damage](good))
    assert fills(build("fill_float32", "cpu"))
    assert entry.read_bytes() == good


def test_a_sound_entry_under_another_name_is_not_used(build, cache):
    build("fill_float32", "cpu")
    [entry] = cache.iterdir()
    build("fill_int32", "cpu")
    [other] = set(cache.iterdir()) - {entry}
    other.replace(entry)
    assert fills(build("fill_float32", "cpu"))


def test_a_file_in_place_of_the_cache_is_harmless(build, cache):
    cache.write_text("a file is in the way")
    assert fills(build("fill_float32", "cpu"))


def fill_with_small_files(source, action):
    """The kernel stops a write after 100 bytes, with a signal or an error."""
    signal.signal(signal.SIGXFSZ, getattr(signal, action))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    assert fills(tileflow.compile(source, "cpu"))


def test_a_process_is_killed_as_it_writes(mlir, build, cache, monkeypatch):
    children.run(fill_with_small_files, mlir("fill_float32"), "SIG_DFL", status=-signal.SIGXFSZ)
    [draft] = cache.iterdir()
    assert (draft.suffix, draft.stat().st_size) == (".tmp", 100)
    assert fills(build("fill_float32", "cpu"))
    monkeypatch.delattr(compiler, "_compile")
    assert fills(build("fill_float32", "cpu"))


def test_a_write_that_fails_halfway_leaves_nothing(mlir, cache):
    children.run(fill_with_small_files, mlir("fill_float32"), "SIG_IGN")
    assert not list(cache.iterdir())


def fill_on_bad_disks(source):
    cache = Path(os.environ["TILEFLOW_CACHE_DIR"])
    children.mount(cache, "size=64k")
    assert fills(tileflow.compile(source, "cpu"))
    with pytest.raises(OSError, match="No space"):
        (cache / "ballast").write_bytes(bytes(1 << 16))
    before = set(cache.iterdir())
    assert fills(tileflow.compile(source, "sim"))

    children.mount(cache, "remount,ro,size=1m")
    assert fills(tileflow.compile(source, "sim"))
    assert set(cache.iterdir()) == before
    del compiler._compile
    assert fills(tileflow.compile(source, "cpu"))


def test_a_full_disk_and_a_read_only_one(mlir, cache):
    children.run(fill_on_bad_disks, mlir("fill_float32"), prefix=children.with_own_mounts())


def fill_on_a_sign(source):
    write = compiler.cache.write

    def write_on_a_sign(*entry):
        print("compiled", flush=True)
        sys.stdin.read()
        write(*entry)

    compiler.cache.write = write_on_a_sign
    for _ in range(20):
        assert fills(tileflow.compile(source, "cpu"))


def test_eight_processes_compile_one_program_at_once(mlir, cache):
    reader, writer = os.pipe()
    command = children.command(fill_on_a_sign, mlir("fill_float32"))
    eight = [subprocess.Popen(command, stdin=reader, stdout=subprocess.PIPE) for _ in range(8)]
    first_lines = [child.stdout.readline() for child in eight]
    os.close(reader)
    os.close(writer)
    # None misses again, though the others are replacing the entry.
    assert [(child.communicate()[0], child.returncode) for child in eight] == 8 * [(b"", 0)]
    assert first_lines == 8 * [b"compiled\n"]
    assert len(list(cache.iterdir())) == 1
