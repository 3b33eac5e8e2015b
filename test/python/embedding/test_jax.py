"""`tileflow.jax.function` under each of JAX's transformations."""

import sys
from pathlib import Path

import dace
import dace_programs as programs
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from embedding_inputs import INPUTS, assert_close, random, run, softmax

import tileflow
import tileflow.jax
from tileflow.jax import function
from tileflow.launches import launch_counts

pytestmark = pytest.mark.usefixtures("jax_target")

scaled_add = function(programs.scaled_add)
smooth = function(programs.smooth)
squash = function(programs.squash, programs.squash_backward, results=["y"])
A, B, C = random(3, 21, 34)


def count_calls(f, *args):
    return jax.jit(f).lower(*args).as_text().count("custom_call @tileflow")


def test_a_kernel_and_then_a_native_op():
    f = jax.jit(lambda a, b, c: jnp.sin(scaled_add(2.0, a, b, c)))
    assert_close(f(A, B, C), np.sin(2 * A + B))


def test_a_call_changes_no_argument():
    a = jnp.asarray(A)
    assert_close(smooth(a), programs.smoothed(A))
    assert_close(jax.jit(lambda a: smooth(a) - a)(a), programs.smoothed(A) - A)
    assert_close(a, A)


def test_a_donated_array_is_written_in_place():
    compiled = jax.jit(smooth, donate_argnums=0).lower(A).compile()
    assert " copy(" not in compiled.as_text()
    a = jnp.asarray(A) + 0
    address = a.unsafe_buffer_pointer()
    assert compiled(a).unsafe_buffer_pointer() == address


def test_an_array_whose_writes_are_optimised_away_keeps_its_contents():
    @dace.program
    def assigned_to_itself(a):
        a[:] = a[:]

    assert_close(jax.jit(lambda a: function(assigned_to_itself)(a + 1))(A), A + 1)


def test_one_array_for_several_parameters():
    assert_close(jax.jit(lambda a: scaled_add(2.0, a, a, a) + a)(A), 4 * A)


def test_results_come_before_written_arrays():
    rows, columns, calls = jax.jit(function(programs.moments))(A, np.int32([4]))
    assert_close(rows, A.sum(1))
    assert_close(columns, (A * A).sum(0))
    assert calls == 5


def test_scalars_may_be_traced():
    f = jax.jit(scaled_add)
    for alpha in (2.0, -3, jnp.float32(0.5)):
        assert_close(f(alpha, A, B, C), alpha * A + B)
    # One bounds a loop, and one is wider than JAX's own floats.
    found = jax.jit(function(programs.repeat))(3, 0.5, jnp.ones(6))
    assert_close(found, [1, 0.5, 0.25, 0.125, 0.125, 0.125])


@pytest.mark.parametrize("layout", ["column", {"A": "column"}])
def test_layouts(layout):
    f = jax.jit(function(programs.smooth, layout=layout))
    assert "operand_layouts = [dense<[0, 1]>" in f.lower(A).as_text()
    assert_close(f(A), programs.smoothed(A))
    assert_close(jax.vmap(f)(np.stack([A, B])), programs.smoothed([A, B]))


@pytest.mark.parametrize("axes", [(0, 0, 0, 0), (None, 1, None, None), (0, None, None, None)])
def test_vmap(axes):
    def batch(value, axis):
        return value if axis is None else np.stack([value, 2 * value, value + 1], axis)

    arguments = list(map(batch, (np.float32(2), A, B, C), axes))
    mapped = jax.vmap(scaled_add, axes)
    wanted = jax.vmap(lambda alpha, a, b, _: alpha * a + b, axes)(*arguments)
    assert_close(jax.jit(mapped)(*arguments), wanted)
    assert count_calls(mapped, *arguments) == 1


def test_nested_vmap_of_a_program_with_workspace():
    x = random(2, 3, 9, 17)
    assert_close(jax.vmap(jax.vmap(smooth))(x), programs.smoothed(x))


def test_vmap_of_reductions_and_loops():
    x = random(4, 9, 17)
    rows, _, calls = jax.vmap(function(programs.moments), (0, None))(x, np.int32([1]))
    assert_close(rows, x.sum(2))
    assert calls.tolist() == [[2]] * 4
    repeat = jax.vmap(function(programs.repeat), (0, None, None))
    assert_close(repeat(jnp.arange(3), 2.0, jnp.ones(3)), [[1, 1, 1], [1, 2, 2], [1, 2, 4]])


def test_scan():
    def step(a, alpha):
        a = scaled_add(alpha, smooth(a), B, a)
        return a, a[1, 1]

    found, history = jax.lax.scan(step, A, np.float32([0.5, 0.25, -1]))
    wanted = A
    for k, alpha in enumerate([0.5, 0.25, -1]):
        wanted = alpha * programs.smoothed(wanted) + B
        assert_close(history[k], wanted[1, 1])
    assert_close(found, wanted)


def loss_of(f):
    return lambda x, w: jnp.sin(f(x, w)).sum()


def native_squash(x, w):
    return jnp.tanh(x * w)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.checkpoint])
def test_grad(wrap):
    found = jax.grad(wrap(loss_of(squash)), (0, 1))(A, B[0])
    for pair in zip(found, jax.grad(loss_of(native_squash), (0, 1))(A, B[0]), strict=True):
        assert_close(*pair)


def test_grad_and_vmap_in_either_order():
    x = random(3, 5, 34)

    def both(f):
        mapped = jax.grad(loss_of(jax.vmap(f, (0, None))), 1)(x, B[0])
        return mapped, jax.vmap(jax.grad(loss_of(f), 1), (0, None))(x, B[0])

    for pair in zip(both(squash), both(native_squash), strict=True):
        assert_close(*pair)


def test_shard_map(jax_target):
    devices = jax.devices("cuda" if jax_target == "cuda" else "cpu")
    assert jax_target == "cuda" or len(devices) == 4
    mesh, rows = jax.sharding.Mesh(devices, ["i"]), jax.P("i")
    x, w = random(24, 34), B[0]

    def sharded(f, *specs):
        return jax.shard_map(f, mesh=mesh, in_specs=specs, out_specs=rows)

    wanted = programs.smoothed(x.reshape(len(devices), -1, 34)).reshape(x.shape)
    assert_close(jax.jit(sharded(smooth, rows))(x), wanted)
    found = jax.jit(jax.grad(loss_of(sharded(squash, rows, jax.P())), (0, 1)))(x, w)
    for pair in zip(found, jax.grad(loss_of(native_squash), (0, 1))(x, w), strict=True):
        assert_close(*pair)


def test_grad_where_shardings_are_part_of_types(jax_target):
    devices = jax.devices("cuda" if jax_target == "cuda" else "cpu")
    mesh = jax.make_mesh(
        (len(devices),), ("i",), (jax.sharding.AxisType.Explicit,), devices=devices
    )
    x = jax.device_put(random(24, 34), jax.NamedSharding(mesh, jax.P("i")))
    found = jax.jit(jax.grad(loss_of(squash)))(x, B[0])
    assert_close(found, jax.grad(loss_of(native_squash))(random(24, 34), B[0]))


def test_linalg_and_unannotated_programs():
    assert_close(jax.jit(function(INPUTS / "softmax.mlir"))(A), softmax(A))

    @dace.program
    def twice(a, factor):
        return a * factor

    assert_close(jax.jit(function(twice))(A, 2.0), 2 * A)


def test_libraries_take_their_scratch_from_xla():
    a, b = random(70, 70, dtype=float) + 9 * np.eye(70), random(70, 5, dtype=float)
    with jax.enable_x64():
        assert_close(jax.jit(function(programs.solve))(a, b), np.linalg.solve(a @ a.T, b))


def test_empty_arrays():
    empty = jnp.zeros((0, 5))
    assert jax.jit(scaled_add)(1.0, empty, empty, empty).shape == (0, 5)


def test_an_exported_computation_runs_in_a_new_process(jax_target, monkeypatch):
    platform = "cuda" if jax_target == "cuda" else "cpu"
    export = jax.export.export(
        jax.jit(lambda a: jnp.sin(smooth(a))),
        platforms=[platform],
        disabled_checks=tileflow.jax.EXPORT_CHECKS,
    )
    Path("exported").write_bytes(export(A).serialize())
    np.save("a.npy", A)
    script = f"""
import sys, jax, numpy, tileflow.jax
with jax.default_device(jax.devices("{platform}")[0]):
    exported = jax.export.deserialize(bytearray(open("exported", "rb").read()))
    numpy.save("b.npy", exported.call(numpy.load("a.npy")))
assert "dace" not in sys.modules
"""
    monkeypatch.setenv("TILEFLOW_CACHE_DIR", "unused")
    run(sys.executable, "-c", script)
    assert_close(np.load("b.npy"), np.sin(programs.smoothed(A)))
    assert not Path("unused").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scaled_add(1.0, A, B[1:], C), r"'B' has shape \(20, 34\)"),
        (lambda: scaled_add(1.0, A, B.astype(np.int32), C), "'B' has dtype int32"),
        (lambda: scaled_add(1.0, A, B), "'C' is missing"),
        (lambda: jax.jit(scaled_add)(A, A, B, C), "must be a scalar"),
        (lambda: jax.jit(lambda m: smooth(A, M=m))(21), "'M' is traced"),
        (lambda: function(programs.solve)(np.eye(2), np.eye(2)), "jax_enable_x64"),
        (lambda: jax.grad(lambda a: smooth(a).sum())(A), "has no backward program"),
        (lambda: function(programs.smooth, layout="F"), "'row' or 'column'"),
        (lambda: function(programs.squash, programs.smooth), "takes 'A'|returns 'A'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tileflow.ArgumentError, match=message):
        call()


def test_a_failed_check_is_an_error(jax_target):
    def call():
        function(programs.gather)(A[0], np.int32([1, 99])).block_until_ready()
        tileflow.synchronize()

    with pytest.raises(Exception, match=r"dace_programs\.py:\d+.*'A'"):
        call()


@pytest.mark.gpu
@pytest.mark.parametrize("target", ["cuda"])
def test_command_buffers_record_the_call(target):
    def f(a):
        return jnp.sin(smooth(jnp.cos(smooth(a + 1))))

    options = {"xla_gpu_graph_min_graph_size": 1}
    compiled = jax.jit(f, compiler_options=options)
    results = [compiled(a) for a in (A, B, A)]
    launched = launch_counts().direct
    a = jnp.asarray(A)
    for _ in range(50):
        compiled(a).block_until_ready()
    # A replay does not call the handler.
    assert launch_counts().direct - launched < 50
    for found, a in zip(results, (A, B, A), strict=True):
        assert_close(found, np.sin(programs.smoothed(np.cos(programs.smoothed(a + 1)))))


def test_a_plain_program_reads_but_never_writes_an_array_of_jax():
    with jax.default_device(jax.devices("cpu")[0]):
        a, w, c = jnp.ones((3, 4)), jnp.ones(4), jnp.zeros((3, 4))
    with pytest.raises(tileflow.ArgumentError, match=r"'C' is read-only.*tileflow\.jax\.function"):
        tileflow.compile(programs.scaled_add, "cpu")(2, a, a, c)
    assert not c.any()
    result = tileflow.compile(programs.squash, "cpu")(a, w)
    assert isinstance(result, jax.Array)
    assert_close(np.asarray(result), np.full((3, 4), np.tanh(1)))
