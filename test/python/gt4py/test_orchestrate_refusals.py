"""Bodies that cannot be captured, and bad options. None may give a stale result."""

import contextlib
import copy
import functools
import threading
from dataclasses import dataclass
from types import SimpleNamespace

import gt4py.next as gtx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from orchestrated_programs import LEVELS, Cell, K, on, scale, scaled, values

import tileflow

cpu = on("cpu")


@dataclass(slots=True)
class Holder:
    raw: np.ndarray

    @property
    def total(self):
        return self.raw.sum()

    def __getitem__(self, index):
        return self.raw[index]


class Things:
    """The fields of a step, and ways to their memory that were made beforehand."""

    def __init__(self):
        self.x, self.y = cpu.field(values()), cpu.zeros()
        self.part = self.y[2:5, :]
        self.raw = self.y.ndarray
        self.holder = Holder(self.y.ndarray[3:])
        self.by_name = {"y": self.y.ndarray.T, "other": np.ones(3)}
        self.nested = [(self.y.ndarray,)]
        self.total = self.y.ndarray.sum
        self.bound = functools.partial(np.sum, self.y.ndarray)
        self.flat = self.y.ndarray.flat
        self.plain = SimpleNamespace(raw=self.y.ndarray)
        self.memory = memoryview(self.y.ndarray)
        _ = self.y.__gt_buffer_info__


def in_thread(use):
    def run():
        with contextlib.suppress(tileflow.Error):
            use()

    thread = threading.Thread(target=run)
    thread.start()
    thread.join()


def swallowing(use):
    with contextlib.suppress(Exception):
        use()


USES = {
    "asnumpy": lambda t: t.y.asnumpy(),
    "ndarray of an input": lambda t: t.x.ndarray.fill(0),
    "element": lambda t: t.y[0, 0],
    "assignment": lambda t: t.x.__setitem__((0, 0), 1.0),
    "arithmetic": lambda t: t.y + 1.0,
    "new part": lambda t: t.y[1:, :].asnumpy(),
    "earlier part": lambda t: t.part.asnumpy(),
    "address": lambda t: t.y.__gt_buffer_info__,
    "copy": lambda t: copy.deepcopy(t.y),
    "bare array": lambda t: t.raw[0, 0],
    "slot": lambda t: np.sum(t.holder.raw),
    "dictionary": lambda t: t.by_name["y"].max(),
    "list": lambda t: np.sum(t.nested),
    "bound method": lambda t: t.total(),
    "partial": lambda t: t.bound(),
    "memoryview": lambda t: t.memory.tolist(),
    "flat": lambda t: t.flat[0],
    "getattr": lambda t: getattr(t.holder, "RAW".lower()).fill(0),
    "vars": lambda t: [array.max() for array in vars(t.plain).values()],
    "__dict__": lambda t: [array.max() for array in t.plain.__dict__.values()],
    "copy of a holder": lambda t: copy.deepcopy(t.plain),
    "embedded program": lambda t: scale(t.y, 2.0, t.x),
    "embedded operator": lambda t: scaled(t.y, 2.0, out=t.x),
    "other backend": lambda t: scale.with_backend(gtx.gtfn_cpu)(t.y, 2.0, t.x),
    "other target": lambda t: on("sim").scale(t.y, 2.0, t.x),
    "thread": lambda t: in_thread(lambda: t.y.asnumpy().sum()),
    "bare array in a thread": lambda t: in_thread(lambda: t.raw[0]),
    "program in a thread": lambda t: in_thread(lambda: cpu.scale(t.y, 2.0, cpu.zeros())),
    "error caught": lambda t: swallowing(lambda: t.y.asnumpy().sum()),
}
INDIRECT = {"property": lambda t: t.holder.total, "operator": lambda t: t.holder[0]}


@tileflow.orchestrate
def step(things, use=None):
    cpu.scale(things.x, 2.0, things.y)
    return use and use(things)


@pytest.mark.parametrize("name", USES | INDIRECT)
def test_data_that_awaits_work_is_refused_at_the_users_line(name):
    things, use = Things(), (USES | INDIRECT)[name]
    line = use.__code__.co_firstlineno if name in USES else r"\d+"
    with pytest.raises(tileflow.CompileError, match=rf"^{__file__}:{line}: "):
        step(things, use)
    assert not things.raw.any()
    step(things)
    assert_allclose(things.raw, 2 * values())


def test_what_does_not_show_that_data_is_allowed():
    def use(t):
        return t.y.shape, t.y.dtype, t.y.domain, t.raw.shape, t.y[1:, :], t.by_name["other"].sum()

    things = Things()
    *_, part, other = step(things, use)
    assert_allclose(part.asnumpy(), 2 * values()[1:])
    assert other == 3


def test_an_array_taken_earlier_in_the_body_is_refused_on_the_same_line():
    @tileflow.orchestrate
    def peek(x, y, late):
        raw = y.ndarray
        return cpu.scale(x, raw[0, 0] + 2.0, y) or (late and raw[0, 0])

    with pytest.raises(tileflow.CompileError, match=r"'raw\[|'raw' shows .* writes it as 'y'"):
        peek(cpu.field(values()), cpu.zeros(), True)


def test_a_helper_is_watched_again_after_it_has_run_outside():
    def first(array):
        return array()[0, 0]

    def use(t):
        return first(getter)

    def getter():
        return chosen

    things, chosen = Things(), np.ones((1, 1))
    assert step(things, use) == 1
    chosen = things.raw
    assert use(things) == 2 * values()[0, 0]
    with pytest.raises(tileflow.CompileError, match="'chosen' shows the data of a field"):
        step(things, use)


def test_an_exception_leaves_all_programs_undone():
    things = Things()
    with pytest.raises(ZeroDivisionError, match="has run none of its programs"):
        step(things, lambda _: 1 / 0)
    assert not things.y.asnumpy().any()


def test_views_that_overlap_irregularly_are_refused():
    memory = np.ones((12, LEVELS))
    domain = {Cell: 12, K: LEVELS}
    x, y = (gtx.common._field(view, domain=domain) for view in (memory, memory[::-1]))
    with pytest.raises(tileflow.ArgumentError, match="'x' and 'y' share memory"):
        tileflow.orchestrate(cpu.scale)(x, 2.0, y)
    assert (memory == 1).all()


def test_bad_arguments_of_a_program():
    x, run = cpu.field(values()), tileflow.orchestrate(cpu.scale)
    with pytest.raises(tileflow.ArgumentError, match="a ndarray is given where a field"):
        run(values(), 2.0, x)
    with pytest.raises(gtx.errors.DSLError, match="Invalid argument types"):
        run(gtx.zeros({Cell: 12, K: LEVELS}, dtype=np.float32), 2.0, x)
    with pytest.raises(tileflow.Error, match=r"orchestrated_programs\.py:\d+"):
        run(cpu.zeros(5), 2.0, x)
    assert_allclose(x.asnumpy(), values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"static": "dt"}, r"'dt' must begin with a parameter's name \(things, use\)"),
        ({"static": [1]}, "static must name arguments by strings"),
        ({"static": "things.x"}, "'things.x' is static and holds a NumPyArrayField"),
        ({"scratch": "things.z"}, "'things.z' names nothing"),
        ({"scratch": "things.raw"}, "is a ndarray, which holds no field"),
        ({"scratch": "things.x"}, "'scale' reads 'x' before anything writes it"),
        ({"halos": ["things.x"]}, "halos is a list"),
        ({"halos": {"things.x": 3}}, "halos holds a int"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tileflow.ArgumentError, match=message):
        tileflow.orchestrate(step.__wrapped__, **options)(Things())


def test_a_scratch_field_cannot_begin_in_place():
    run = tileflow.orchestrate(lambda t: cpu.scale(t, 2.0, t), scratch="t")
    with pytest.raises(tileflow.ArgumentError, match="reads 'x' before anything writes it"):
        run(cpu.zeros())


def test_only_plain_functions_are_taken():
    def generator():
        yield

    with pytest.raises(tileflow.ArgumentError, match="generator or a coroutine"):
        tileflow.orchestrate(generator)
    with pytest.raises(tileflow.ArgumentError, match="was given a str"):
        tileflow.orchestrate("dt")
