"""SDFGs built by hand, with the constructs that DaCe's parser seldom or never emits."""

import dace
import numpy as np
import pytest
from dace import InterstateEdge, Memlet
from dace.sdfg.state import LoopRegion

import tileflow
from tileflow.dace import import_program

N = dace.symbol("N")


def new_sdfg(**arrays):
    """Each array is float64 of the given shape, or else is described by (shape, type)."""
    sdfg = dace.SDFG("program")
    sdfg.arg_names = list(arrays)
    for name, form in arrays.items():
        sdfg.add_array(name, *(form if isinstance(form, tuple) else (form, dace.float64)))
    return sdfg


def add_map(state, code, inputs, outputs, ranges=None):
    inputs, outputs = (
        {name: Memlet(m) if isinstance(m, str) else m for name, m in side.items()}
        for side in (inputs, outputs)
    )
    ranges = ranges or {"i": "0:N"}
    state.add_mapped_tasklet("work", ranges, inputs, code, outputs, external_edges=True)


def add_statement(state, code, element="A[0]"):
    """Runs `code`, in which `old` and `new` are one element of A."""
    tasklet = state.add_tasklet("step", {"old": None}, {"new": None}, code)
    state.add_edge(state.add_read("A"), None, tasklet, "old", Memlet(element))
    state.add_edge(tasklet, "new", state.add_write("A"), None, Memlet(element))
    return state


def run(sdfg, target, *arguments, **symbols):
    """Returns the last argument, as a list."""
    arrays = [
        np.array(a, sdfg.arrays[n].dtype.type)
        for n, a in zip(sdfg.arg_names, arguments, strict=True)
    ]
    tileflow.compile(sdfg, target=target)(*arrays, **symbols)
    return arrays[-1].tolist()


TASKLETS = {
    "locals": "t = x * 2\nt += 1\nu, v = t, x\ny = u - v",
    "branches": "if x > 2:\n  t = 1\nelif x > 0:\n  t = x / 4\nelse:\n  x = 7\n  t = 0\ny = t + x",
    "conditional_output": "if x > 1:\n  y = x\n  y = y + 1",
    "for": "s = 0\nfor k in range(i, -1, -2):\n  s += a[k] / 2\ny = s",
    "two_loops": "s = 1\nfor j in range(i):\n  for k in range(1, j + 2):\n    s = s + k * x\ny = s",
    "while": "n = 0\nwhile x > 0.3:\n  x = x / 2\n  n += 1\ny = n + x",
    "jumps": (
        "y = 0\nk = 0\nfor k in range(5):\n  if a[k] < 0:\n    continue\n  if k > i:\n    break\n"
        "  y += a[k]\ny += 100 * k"
    ),
    "while_with_break": "y = x\nwhile True:\n  y += 2\n  if y > 4:\n    break\n  y *= 2",
    "guarded_read": "y = a[i + 1] if i < 4 else -1",
    "short_circuit": "y = (i < 3 and a[i + 2] > 0) + 2 * (i > 3 or a[i + 1] > 0)",
    "from_the_end": "y = a[-1] + a[int(x)]",
}


@pytest.mark.parametrize("name", TASKLETS)
def test_a_tasklet_means_what_python_means(name, target):
    sdfg = new_sdfg(A=[N], B=[N])
    add_map(sdfg.add_state(), TASKLETS[name], {"x": "A[i]", "a": "A[0:N]"}, {"y": "B[i]"})
    a = [3.0, -1.0, 0.5, 4.0, 2.0]
    expected = []
    for i, x in enumerate(a):
        variables = {"a": a, "i": i, "x": x, "y": -9.0}
        exec(TASKLETS[name], variables)
        expected.append(variables["y"])
    assert run(sdfg, target, a, [-9] * 5) == expected


def test_a_dynamic_input_is_read_only_where_it_is_used(target):
    sdfg = new_sdfg(A=[N], B=[N])
    previous = Memlet("A[i - 1]", dynamic=True)
    add_map(sdfg.add_state(), "y = x if i > 0 else 0", {"x": previous}, {"y": "B[i]"})
    assert run(sdfg, target, [1, 2, 3], [9, 9, 9]) == [0, 1, 2]


def test_an_assertion_in_a_tasklet(target):
    sdfg = new_sdfg(A=[1])
    add_statement(sdfg.add_state(), "assert old > 0\nnew = old + 1")
    assert run(sdfg, target, [1]) == [2]
    with pytest.raises(tileflow.CheckError, match="assertion failed"):
        run(sdfg, target, [0])


@pytest.mark.parametrize(
    ("wcr", "expected"),
    [("lambda a, b: max(b, a)", 3), ("lambda a, b: a - b", -5), ("lambda a, b: 10 * a + b", 1132)],
)
def test_conflict_resolution(wcr, expected, target):
    sdfg = new_sdfg(A=[N], B=[1])
    add_map(sdfg.add_state(), "y = x", {"x": "A[i]"}, {"y": Memlet("B[0]", wcr=wcr)})
    assert run(sdfg, target, [1, 3, 2], [1]) == [expected]


def test_a_reduce_with_any_lambda_runs_in_order(target):
    sdfg = new_sdfg(A=[2, N], B=[2])
    state = sdfg.add_state()
    node = state.add_reduce("lambda a, b: 10 * a + b", axes=[1], identity=7)
    state.add_nedge(state.add_read("A"), node, Memlet("A[0:2, 0:N]"))
    state.add_nedge(node, state.add_write("B"), Memlet("B[0:2]"))
    assert run(sdfg, target, [[1, 2], [3, 4]], [0, 0]) == [712, 734]


def test_a_reduce_into_its_own_input(target):
    sdfg = new_sdfg(A=[N])
    state = sdfg.add_state()
    node = state.add_reduce("lambda a, b: a + b", axes=None, identity=0)
    state.add_nedge(state.add_read("A"), node, Memlet("A[0:N]"))
    state.add_nedge(node, state.add_write("A"), Memlet("A[0]"))
    assert run(sdfg, target, [1, 2, 3]) == [6, 2, 3]


def test_a_triangular_map(target):
    sdfg = new_sdfg(A=[N, N])
    add_map(sdfg.add_state(), "y = i + j", {}, {"y": "A[i, j]"}, {"i": "0:N", "j": "i:N:2"})
    assert run(sdfg, target, -np.ones((3, 3))) == [[0, -1, 2], [-1, 2, -1], [-1, -1, 4]]


def test_a_range_from_data(target):
    sdfg = new_sdfg(count=([1], dace.int32), A=[N])
    state = sdfg.add_state()
    add_map(state, "y = i + n", {}, {"y": "A[i]"}, {"i": "0:n"})
    entry = next(node for node in state.nodes() if isinstance(node, dace.nodes.MapEntry))
    entry.add_in_connector("n")
    state.add_edge(state.add_read("count"), None, entry, "n", Memlet("count[0]"))
    assert run(sdfg, target, [2], [0, 0, 0]) == [2, 3, 0]


@pytest.mark.parametrize(
    ("memlet", "expected"),
    [
        ("A[0:2, 0:3] -> [0:3, 0:2]", [[0, 1], [2, 3], [4, 5]]),
        ("A[1, 0:3] -> [0:3, 1]", [[0, 3], [0, 4], [0, 5]]),
        ("A[0:2, 0:3:2] -> [1:3, 0:2]", [[0, 0], [0, 2], [3, 5]]),
    ],
)
def test_copies_reshape_and_convert(memlet, expected, target):
    sdfg = new_sdfg(A=[2, 3], B=([3, 2], dace.int16))
    state = sdfg.add_state()
    state.add_nedge(state.add_read("A"), state.add_write("B"), Memlet(memlet))
    assert run(sdfg, target, np.arange(6).reshape(2, 3), np.zeros((3, 2))) == expected


def test_a_copy_within_an_array_reads_the_old_values(target):
    sdfg = new_sdfg(A=[N])
    state = sdfg.add_state()
    state.add_nedge(state.add_read("A"), state.add_write("A"), Memlet("A[0:N - 1] -> [1:N]"))
    assert run(sdfg, target, [1, 2, 3, 4]) == [1, 1, 2, 3]


def test_readers_run_before_an_unconnected_writer(target):
    sdfg = new_sdfg(A=[N], B=[N])
    state = sdfg.add_state()
    add_map(state, "y = 0", {}, {"y": "A[i]"})
    add_map(state, "y = x", {"x": "A[i]"}, {"y": "B[i]"})
    assert run(sdfg, target, [1, 2], [9, 9]) == [1, 2]


@pytest.mark.parametrize(
    ("shape", "strides", "view"),
    [
        ([4, 3, 2], [1, 4, 12], lambda a: a.T),
        ([6, 1, 4], [4, 4, 1], lambda a: a.reshape(6, 1, 4)),
        ([4, 6], [1, 4], lambda a: a.reshape(6, 4).T),
        ([3, 8], [8, 1], lambda a: a.reshape(3, 8)),
        ([2, 3, 2, 2], [12, 4, 2, 1], lambda a: a.reshape(2, 3, 2, 2)),
    ],
)
def test_strides_say_what_a_view_shows(shape, strides, view, target):
    sdfg = new_sdfg(A=[2, 3, 4], B=shape)
    sdfg.add_view("V", shape, dace.float64, strides=strides)
    state = sdfg.add_state()
    node = state.add_access("V")
    state.add_edge(state.add_read("A"), None, node, "views", Memlet("A[0:2, 0:3, 0:4]"))
    state.add_nedge(node, state.add_write("B"), Memlet("V"))
    a = np.arange(24).reshape(2, 3, 4)
    assert run(sdfg, target, a, np.zeros(shape)) == view(a).tolist()


def test_a_view_of_another_type_shows_the_bits(target):
    sdfg = new_sdfg(A=[N])
    sdfg.add_view("V", [N], dace.int64)
    state = sdfg.add_state()
    add_map(state, "y = (1023 + i) << 52", {}, {"y": "V[i]"})
    (view,) = state.data_nodes()
    state.add_edge(view, "views", state.add_write("A"), None, Memlet("A[0:N]"))
    assert run(sdfg, target, [0, 0, 0]) == [1, 2, 4]


def test_a_nested_sdfg_has_names_of_its_own(target):
    inner = dace.SDFG("inner")
    inner.add_array("A", [N], dace.float64, strides=[dace.symbol("pitch")])
    inner.add_symbol("scale", dace.float64)
    add_map(inner.add_state(), "y = (i + 1) * scale", {}, {"y": "A[i]"})
    sdfg = new_sdfg(A=[3, N])
    state = sdfg.add_state()
    mapping = {"N": 2, "pitch": N, "scale": N / 4}
    node = state.add_nested_sdfg(inner, {}, {"A": None}, mapping)
    state.add_edge(node, "A", state.add_write("A"), None, Memlet("A[1:3, 1]"))
    assert run(sdfg, target, np.zeros((3, 2))) == [[0, 0], [0, 0.5], [0, 1]]


def test_constants_and_zeroed_transients(target):
    sdfg = new_sdfg(A=[4])
    sdfg.add_constant("table", np.array([0.1, 0.2]))
    sdfg.add_constant("offset", 3)
    sdfg.add_transient("T", [4], dace.float64)
    state = sdfg.add_state()
    add_map(state, "y = table[i] + offset", {}, {"y": "T[2 * i]"}, {"i": "0:2"})
    (written,) = state.data_nodes()
    written.setzero = True
    state.add_nedge(written, state.add_write("A"), Memlet("T"))
    assert run(sdfg, target, [9] * 4) == [3.1, 0, 3.2, 0]


@pytest.mark.parametrize(
    ("options", "limit", "expected"),
    [
        ({}, 0, 11),
        ({}, 3, 11234),
        ({"inverted": True}, 0, 112),
        ({"inverted": True}, 2, 1123),
        ({"inverted": True, "update_before_condition": False}, 2, 11233),
    ],
)
def test_loop_forms_and_the_final_value_of_the_variable(options, limit, expected, target):
    sdfg = new_sdfg(A=[1])
    sdfg.add_symbol("limit", dace.int64)
    loop = LoopRegion("loop", "k <= limit", "k", "k = 1", "k = k + 1", **options)
    sdfg.add_node(loop, is_start_block=True)
    add_statement(loop.add_state(is_start_block=True), "new = 10 * old + k")
    add_statement(sdfg.add_state_after(loop), "new = 10 * old + k")
    assert run(sdfg, target, [1], limit=limit) == [expected]


@pytest.mark.parametrize(("start", "expected"), [(1, 1121), (-1, -1212)])
def test_a_loop_with_two_entries(start, expected, target):
    sdfg = new_sdfg(A=[1])
    entry = sdfg.add_state(is_start_block=True)
    first = add_statement(sdfg.add_state(), "new = 10 * old + sign(old)")
    second = add_statement(sdfg.add_state(), "new = 10 * old + 2 * sign(old)")
    sdfg.add_edge(entry, first, InterstateEdge("A[0] > 0", {"n": "0"}))
    sdfg.add_edge(entry, second, InterstateEdge("A[0] <= 0", {"n": "0"}))
    sdfg.add_edge(first, second, InterstateEdge("n < 2", {"n": "n + 1"}))
    sdfg.add_edge(second, first, InterstateEdge("n < 2", {"n": "n + 1"}))
    assert run(sdfg, target, [start]) == [expected]


@pytest.mark.parametrize("ends", ["not (k < N)", "k >= N"])
def test_a_loop_made_of_states_becomes_a_for_loop(ends, target):
    sdfg = new_sdfg(A=[N])
    before, guard, after = sdfg.add_state(is_start_block=True), sdfg.add_state(), sdfg.add_state()
    body = add_statement(sdfg.add_state(), "new = old + k", "A[k]")
    sdfg.add_edge(before, guard, InterstateEdge(assignments={"k": "0"}))
    sdfg.add_edge(guard, body, InterstateEdge("k < N"))
    sdfg.add_edge(body, guard, InterstateEdge(assignments={"k": "k + 1"}))
    sdfg.add_edge(guard, after, InterstateEdge(ends))
    saved = sdfg.to_json()
    assert "scf.for" in import_program(sdfg)
    assert run(sdfg, target, [5, 5, 5]) == [5, 6, 7]
    assert sdfg.to_json() == saved


def test_a_loop_made_of_states_with_two_ways_out(target):
    sdfg = new_sdfg(A=[N])
    before, guard = sdfg.add_state(is_start_block=True), sdfg.add_state()
    test, after = sdfg.add_state(), sdfg.add_state()
    body = add_statement(sdfg.add_state(), "new = old + 1", "A[k]")
    exhausted = add_statement(sdfg.add_state(), "new = 9")
    sdfg.add_edge(before, guard, InterstateEdge(assignments={"k": "0"}))
    sdfg.add_edge(guard, test, InterstateEdge("k < N"))
    sdfg.add_edge(guard, exhausted, InterstateEdge("not (k < N)"))
    sdfg.add_edge(test, after, InterstateEdge("A[k] < 0"))
    sdfg.add_edge(test, body, InterstateEdge("not (A[k] < 0)"))
    sdfg.add_edge(body, guard, InterstateEdge(assignments={"k": "k + 1"}))
    sdfg.add_edge(exhausted, after, InterstateEdge())
    assert run(sdfg, target, [1, -1, 1]) == [2, -1, 1]
    assert run(sdfg, target, [1, 1, 1]) == [9, 2, 2]


def test_a_symbol_from_data_keeps_its_type(target):
    sdfg = new_sdfg(bytes=([1], dace.uint8), A=[1])
    sdfg.add_symbol("byte", dace.uint8)
    first = sdfg.add_state(is_start_block=True)
    add_statement(sdfg.add_state_after(first, assignments={"byte": "bytes[0]"}), "new = byte + 100")
    assert run(sdfg, target, [200], [0]) == [44]


def test_powers_of_indices(target):
    sdfg = new_sdfg(A=[N])
    add_map(sdfg.add_state(), "x = 3**i - (i - 3) ** (i - 5)", {}, {"x": "A[i]"})
    powers = [0, 0, -1, 0, 1, 1, 3, 16, 125]
    assert run(sdfg, target, [0] * 9) == [3**i - power for i, power in enumerate(powers)]
