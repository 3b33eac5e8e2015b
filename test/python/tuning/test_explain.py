"""What `explain` and the picture say."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from tuned_programs import case, source_of

import tileflow
from tileflow import sizes


@pytest.mark.parametrize(
    ("name", "elements"),
    [
        ("scaled", [3 * 5 * 7]),
        ("transposed", [2 * 5 * 7]),
        ("sums", [5 * 7 + 5, 5 * 7 + 7]),
        ("relaxed", [2 * 3 * 5] * 2),
        ("halves", [3 * 7]),
        # The table, all five columns that it could pick, and the result.
        ("gathered", [7 / 2 + 3 * 5 + 3 * 7]),
    ],
)
def test_the_least_bytes_of_each_kernel(name, elements):
    kernels = tileflow.compile(source_of(name), "cpu").kernels
    found = [sizes.evaluate(kernel.least_bytes, {"M": 5, "N": 7, "K": 3}) for kernel in kernels]
    assert found == [8 * count for count in elements]


@pytest.mark.parametrize(
    ("name", "formula"), [("scaled", "24 * M * N"), ("relaxed", "16 * (M - 2) * (N - 2)")]
)
def test_like_terms_of_the_least_bytes_are_added_up(name, formula):
    assert f"least bytes: {formula}\n" in tileflow.compile(source_of(name), "cpu").explain()


def test_registers_and_spills_are_those_of_ptxas():
    program = tileflow.compile(case("scaled")[0], "cuda")
    [kernel] = program.kernels
    assert all(8 <= v.registers <= 255 and v.spilled_bytes == 0 for v in kernel.variants)
    # These are assembled side by side.
    many = tileflow.compile(case("relaxed")[0], "cuda").kernels
    assert all(v.registers for k in many for v in k.variants if not v.name.endswith("_resident"))
    assert f"128 threads, {kernel.variants[0].registers} registers, no spills" in program.explain()


def test_with_arguments_it_measures_what_runs(timed):
    source, arguments, _ = case("sums", 300, 500)
    before = [array.copy() for array in arguments]
    program = tileflow.compile(source, timed)
    text = program.explain(*arguments)
    assert re.search(r"A call takes [\d.]+ [um]s\. A copy moves [\d,]+ GB/s", text)
    assert re.search(r"least bytes: 1,202,400 a launch, \d+% of the bandwidth", text)
    assert re.search(r"measured: 1 launch, [\d.]+ [um]s", text)
    assert text.count(": tile ") == text.count("measured: ") < program.explain().count(": tile ")
    for pair in zip(arguments, before, strict=True):
        np.testing.assert_array_equal(*pair)


def test_it_counts_the_launches_of_a_loop():
    source, arguments, _ = case("relaxed")
    assert tileflow.compile(source, "cpu").explain(*arguments).count("measured: 3 launches") == 2


def test_it_refuses_what_a_call_would():
    source, (a, _), _ = case("scaled")
    with pytest.raises(tileflow.ArgumentError, match="share"):
        tileflow.compile(source, "cpu").explain(a[1:], a[:-1])


@pytest.mark.parametrize("target", ["sim", "numpy"])
def test_only_real_targets_are_timed(target):
    source, arguments, _ = case("scaled")
    with pytest.raises(tileflow.ArgumentError, match="only 'cuda' and 'cpu' can be timed"):
        tileflow.compile(source, target).explain(*arguments)


def labels(picture):
    svg = ElementTree.fromstring(picture._repr_mimebundle_()["image/svg+xml"])
    return [text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")]


def test_the_picture_shows_fusion():
    picture = tileflow.compile(case("relaxed")[0], "cpu").picture()
    before, after = picture.source.split('label="after"')
    assert before.count("shape=box") > after.count("shape=box") == 2
    assert after.count(" -> ") == 4
    assert labels(picture).count("for") == 2


def test_a_name_stays_text_in_the_picture():
    Path("copy.mlir").write_text(r"""
func.func @copy(%a: memref<4xf32> {df.name = "\"] x [\\N&lt;<b>\\"}, %b: memref<4xf32>) {
  linalg.copy ins(%a : memref<4xf32>) outs(%b : memref<4xf32>)
  return
}""")
    assert labels(tileflow.compile("copy.mlir", "cpu").picture()).count('"] x [\\N&lt;<b>\\') == 2


def test_nsight_gets_source_lines_and_a_range(monkeypatch):
    import nvtx

    source, arguments, wanted = case("smoothed")
    assert ".loc\t" not in tileflow.compile(source, "cuda").ir("ptx")
    monkeypatch.setenv("TILEFLOW_NSIGHT", "1")
    program = tileflow.compile(source, "cuda")
    ptx, first = program.ir("ptx"), source.f.__code__.co_firstlineno
    file = re.search(r'\.file\s+(\d+) ".*/tuned_programs.py"', ptx)[1]
    assert {first + 1, first + 2} <= set(map(int, re.findall(rf"\.loc\t{file} (\d+)", ptx)))
    assert b".nv_debug_line_sass" in program._build(program._default).object_file

    ranges = []
    monkeypatch.setattr(nvtx.annotate, "__enter__", lambda _: ranges.append(1))
    monkeypatch.setattr(nvtx.annotate, "__exit__", lambda *_: None)
    program = tileflow.compile(source, "cpu")
    program(*arguments)
    program(*arguments)
    assert len(ranges) == 2
    np.testing.assert_allclose(arguments, wanted)
