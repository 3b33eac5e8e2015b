"""Halo exchanges in an orchestrated function, on one rank whose halo copies its own far ends."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from orchestrated_programs import CELLS, Cell, K, on, part_of_ring, smoothed, values

import tileflow
from tileflow.gt4py.orchestration import Halo

cpu = on("cpu")
POINTS, TABLE = part_of_ring(0, 1)


class Periodic:
    def __init__(self):
        self.events = []

    def start(self, arrays):
        self.events.append("start")
        return [(array, array[POINTS[CELLS:]]) for array in arrays]

    def wait(self, handle):
        self.events.append("wait")
        for array, arrived in handle:
            array[CELLS:] = arrived


def fields(programs):
    """The first has a stale halo."""
    stale = np.concatenate([values(), np.full_like(values()[:2], np.nan)])
    return programs.field(stale), programs.zeros(CELLS + 2), programs.zeros(CELLS + 2)


def smooth_twice(x, y, z, halo):
    provider = cpu.neighbors(TABLE)
    cpu.smooth(x, y, CELLS, offset_provider=provider)
    cpu.smooth(y, z, CELLS, offset_provider=provider)


@pytest.mark.parametrize("setting", ["0", "1"])
def test_exchanges_keep_their_place(target, setting, monkeypatch):
    monkeypatch.setenv("TILEFLOW_ORCHESTRATE", setting)
    programs, halo = on(target), Halo(Cell, Periodic(), CELLS)
    provider = programs.neighbors(TABLE)

    @tileflow.orchestrate
    def step(x, y, z):
        halo.exchange(x)
        programs.smooth(x, y, CELLS, offset_provider=provider)
        pending = halo.start(y)
        programs.scale(x, 2.0, x)
        pending.wait()
        programs.smooth(y, z, CELLS, offset_provider=provider)

    step(*(state := fields(programs)))
    assert_allclose(state[0].asnumpy(), 2 * values()[POINTS])
    assert_allclose(state[2].asnumpy()[:CELLS], smoothed(smoothed(values())))
    assert halo.handler.events == ["start", "wait"] * 2


@pytest.mark.parametrize("setting", ["0", "1"])
def test_given_the_regions_exchanges_are_placed(setting, monkeypatch):
    monkeypatch.setenv("TILEFLOW_ORCHESTRATE", setting)
    step = tileflow.orchestrate(smooth_twice, halos={"x": "halo", "y": "halo"})
    step(*(state := fields(cpu)), halo := Halo(Cell, Periodic(), CELLS))
    assert_allclose(state[2].asnumpy()[:CELLS], smoothed(smoothed(values())))
    if setting == "1":
        assert halo.handler.events.count("start") == 2


def test_an_exchange_that_nothing_needs_is_dropped():
    halo = Halo(Cell, Periodic(), CELLS, current=True)

    @tileflow.orchestrate(halos={"x": halo})
    def step(x, y):
        halo.exchange(x)
        cpu.smooth(x, y, CELLS, offset_provider=cpu.neighbors(TABLE))

    step(cpu.field(values()[POINTS]), y := cpu.zeros())
    assert_allclose(y.asnumpy(), smoothed(values()))
    assert not halo.handler.events


def test_a_runtime_of_icon4py_gets_its_own_fields(monkeypatch):
    class ExchangeRuntime:
        def exchange(self, dim, *fields):
            self.start(dim, *fields).finish()

    class Runtime(ExchangeRuntime):
        def start(self, dim, *fields, stream=None):
            given.append((dim, *map(id, fields)))
            handle = Periodic().start([field.ndarray for field in fields])
            return SimpleNamespace(finish=lambda stream=None: Periodic().wait(handle))

        def get_size(self):
            return 2

    module = SimpleNamespace(ExchangeRuntime=ExchangeRuntime, SingleNodeExchange=None)
    monkeypatch.setitem(sys.modules, "icon4py.model.common.decomposition.definitions", module)

    @tileflow.orchestrate
    def step(runtime, x, y):
        cpu.scale(x, 2.0, x)
        runtime.exchange(Cell, x)
        cpu.smooth(x, y, CELLS, offset_provider=cpu.neighbors(TABLE))

    for _ in range(2):
        given, (x, y, _) = [], fields(cpu)
        step(Runtime(), x, y)
        assert_allclose(y.asnumpy()[:CELLS], smoothed(2 * values()))
        assert given == [(Cell, id(x))]
    assert step.compilations == 1


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda halo, x: halo.start(x), "must be awaited before 'step' returns"),
        (lambda halo, x: halo.handler.start([x.ndarray]), "the data of a field is used"),
        (lambda halo, x: halo.exchange(x[:, :2]), "is a part of another"),
        (lambda halo, x: halo.exchange(x[:3, :]), "at least 12 points"),
        (lambda halo, x: Halo(K, halo.handler, 1).exchange(x), "exchange along K"),
        (lambda halo, x: halo.exchange(values()), "is of a ndarray"),
    ],
)
def test_exchanges_that_cannot_be_captured(use, message):
    @tileflow.orchestrate
    def step(x):
        cpu.scale(x, 2.0, x)
        use(Halo(Cell, Periodic(), CELLS), x)

    with pytest.raises(tileflow.Error, match=rf"^{__file__}:\d+: .*{message}"):
        step(fields(cpu)[0])
