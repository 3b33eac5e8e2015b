"""Inputs on unstructured grids that other compilers have got wrong."""

import gt4py.next as gtx
import numpy as np
import pytest
from grids import C2C, C2E, E2C, C2CDim, C2EDim, Cell, CellLevels, Cells, Edge, Edges, K, Machine
from gt4py.next import neighbor_sum, where
from gt4py.next.ffront.experimental import concat_where
from numpy.testing import assert_array_equal

import tileflow


@pytest.fixture
def on(target):
    return Machine(target)


@gtx.field_operator
def sum_of_successors(e: Edges) -> Cells:
    return neighbor_sum(e(C2E) + 1.0, axis=C2EDim)


def test_a_missing_neighbour_does_not_count(on):
    out = on.field([Cell], [0])
    tables = {"C2E": on.table(C2E, [[0, -1]], skip_value=-1)}
    on.run(sum_of_successors, on.field([Edge], [5]), out=out, tables=tables)
    assert_array_equal(out.asnumpy(), [6])


@gtx.field_operator
def second_cell(c: Cells, inner: gtx.Field[gtx.Dims[Edge], bool]) -> tuple[Edges, Edges]:
    return concat_where(Edge >= 1, c(E2C[1]), 0.0), where(inner, c(E2C[1]), 0.0)


@pytest.mark.parametrize("missing", [-1, 1 << 30])
def test_a_discarded_branch_loads_nothing_out_of_range(on, missing):
    out = on.field([Edge], [9, 9]), on.field([Edge], [9, 9])
    inputs = on.field([Cell], [10, 20]), on.field([Edge], np.array([False, True]))
    on.run(second_cell, *inputs, out=out, tables={"E2C": on.table(E2C, [[0, missing], [0, 1]])})
    assert_array_equal([field.asnumpy() for field in out], [[0, 20], [0, 20]])


@gtx.field_operator
def doubled_neighbour(a: Cells) -> Cells:
    t = 2.0 * a
    return t(C2C[0])


def test_a_temporary_is_read_through_a_table(on):
    out, tables = on.field([Cell], [0, 0, 0]), {"C2C": on.table(C2C, [[2], [0], [1]])}
    on.run(doubled_neighbour, on.field([Cell], [1, 2, 3]), out=out, tables=tables)
    assert_array_equal(out.asnumpy(), [6, 2, 4])


@gtx.field_operator
def neighbour(a: Cells) -> Cells:
    return a(C2C[0])


def test_the_output_is_also_read_through_a_table(on):
    a = on.field([Cell], [1, 2, 3])
    on.run(neighbour, a, out=a, tables={"C2C": on.table(C2C, [[1], [2], [0]])})
    assert_array_equal(a.asnumpy(), [2, 3, 1])


def test_a_part_of_the_output_is_also_an_input(on):
    a, tables = on.field([Cell], [1, 2, 3, 4]), {"C2C": on.table(C2C, [[3], [0], [1], [2]])}
    on.run(neighbour, a, out=a, domain={Cell: (1, 4)}, tables=tables)
    assert_array_equal(a.asnumpy(), [1, 1, 2, 3])


Other = gtx.FieldOffset("Other", source=Cell, target=(Cell, C2CDim))


@gtx.field_operator
def two_sums(a: Cells) -> tuple[Cells, Cells]:
    return neighbor_sum(a(Other) + 1.0, axis=C2CDim), neighbor_sum(a(C2C) + 1.0, axis=C2CDim)


def test_tables_that_share_a_local_dimension_skip_their_own_neighbours(on):
    out = on.field([Cell], [0]), on.field([Cell], [0])
    tables = {"Other": on.table(Other, [[0, 1]], -1), "C2C": on.table(C2C, [[0, -1]], -1)}
    on.run(two_sums, on.field([Cell], [5, 7]), out=out, tables=tables)
    assert_array_equal([field.asnumpy() for field in out], [[14], [6]])


def test_a_table_of_another_type_at_a_known_address(on):
    program = sum_of_successors.with_backend(on.backend)
    e, out, table = on.field([Edge], [5]), on.field([Cell], [0]), on.table(C2E, [[0]])
    for row, skip_value, wanted in (([0], None, 6), ([0, 0], None, 12), ([0, -1], -1, 6)):
        vars(table).clear()
        vars(table).update(vars(on.table(C2E, [row], skip_value)))
        program(e, out=out, offset_provider={"C2E": table})
        assert_array_equal(out.asnumpy(), [wanted])


@gtx.field_operator
def one_square_twice(a: Cells) -> tuple[Cells, Cells]:
    square = a * a
    return square, square + 1.0


@gtx.program
def two_empty_domains(a: Cells, x: Cells, y: Cells, i: gtx.int32, j: gtx.int32):
    one_square_twice(a, out=(x, y), domain=({Cell: (i, i)}, {Cell: (j, j)}))


def test_two_empty_domains_write_nothing(on):
    x, y = on.field([Cell], [7] * 12), on.field([Cell], [7] * 12)
    on.run(two_empty_domains, on.field([Cell], [3] * 4), x, y, 10, 11)
    assert_array_equal([x.asnumpy(), y.asnumpy()], 7)


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def running_total(total: float, a: float) -> float:
    return total + a


@gtx.field_operator
def totals(a: CellLevels) -> CellLevels:
    return running_total(a)


def test_a_scan_keeps_to_padded_strides(on):
    memory = on.field([Cell], [-1] * 12).ndarray
    out = gtx.common._field(memory.reshape(3, 4).T[:2], domain=gtx.domain({Cell: 2, K: 3}))
    on.run(totals, on.field([Cell, K], [[1, 2, 3], [4, 5, 6]]), out=out)
    assert memory.tolist() == [1, 4, -1, -1, 3, 9, -1, -1, 6, 15, -1, -1]


def test_a_second_call_uses_its_own_arguments(on):
    program = doubled_neighbour.with_backend(on.backend)
    table = on.table(C2C, [[1], [0], [0]])

    def call(a, table, out=None):
        out = on.field([Cell], [0, 0, 0]) if out is None else out
        program(a, out=out, offset_provider={"C2C": table})
        return out.asnumpy().tolist()

    a = on.field([Cell], [1, 2, 3])
    assert call(a, table) == [4, 2, 2]
    assert call(a, on.table(C2C, [[2], [2], [1]])) == [6, 6, 4]
    assert call(on.field([Cell], [5, 6, 7]), table) == [12, 10, 10]
    assert call(on.field([Cell], [5, 6, 7], start=[-1]), table) == [14, 12, 12]
    assert call(on.field([Cell], [5, 6, 7, 8], start=[-2]), table) == [16, 14, 14]
    table.ndarray[0, 0] = 2
    assert call(a, table) == [6, 2, 2]
    assert call(a, table, out=a) == [6, 2, 2]


@pytest.mark.gpu
def test_a_second_call_uses_its_own_stream():
    cupy = pytest.importorskip("cupy")
    on = Machine("cuda")
    program = neighbour.with_backend(on.backend)
    tables = {"C2C": on.table(C2C, [[1], [2], [0]])}
    a, out = on.field([Cell], [1, 2, 3]), on.field([Cell], [0, 0, 0])
    program(a, out=out, offset_provider=tables)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        program(a, out=out, offset_provider=tables)
        graph = stream.end_capture()
        cupy.cuda.Device().synchronize()
        out.ndarray.fill(0)
        graph.launch(stream)
        stream.synchronize()
    tileflow.synchronize()
    assert_array_equal(out.asnumpy(), [2, 3, 1])
