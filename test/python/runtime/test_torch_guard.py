"""A repeated call refuses what a first one does, though PyTorch's guard would not."""

import warnings

import children
import pytest

import tileflow
from tileflow import program as program_module

torch = pytest.importorskip("torch")


class Strideless(torch.Tensor):
    """Gives no strides once it is broken."""

    is_broken = False

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        if function is not torch.ops.aten.is_contiguous.default and args[0].is_broken:
            raise RuntimeError("no strides")
        return (1,) if "stride" in str(function) else NotImplemented


def call_without_strides(source):
    warnings.simplefilter("ignore")
    program = tileflow.compile(source, "cpu")
    nested = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)])
    program(1.0, torch.zeros(4))
    with pytest.raises(tileflow.ArgumentError, match="'A' cannot be used: it is nested"):
        program(1.0, nested)
    with pytest.raises(tileflow.ArgumentError, match="'A' cannot be used"):
        torch.vmap(lambda batched: program(1.0, batched))(nested)

    odd = torch.Tensor._make_subclass(
        Strideless, torch.zeros(4), dispatch_sizes_strides_policy="strides"
    )
    program(1.0, odd)
    odd.is_broken = True
    with pytest.raises(tileflow.ArgumentError, match="'A' cannot be used: no strides"):
        program(1.0, odd)


def test_a_tensor_without_strides_does_not_abort(mlir):
    children.run(call_without_strides, mlir("fill_float32"))


COPY = """
!z = memref<4xcomplex<f32>>
func.func @copy(%A: !z {df.name = "A"}, %B: !z {df.name = "B"}) {
  linalg.copy ins(%A : !z) outs(%B : !z)
  return
}
"""


@pytest.mark.parametrize("is_learned_outside", [False, True])
@pytest.mark.parametrize("lazily", ["conj", "_neg_view"])
def test_lazy_tensors_are_refused_in_a_dispatch_mode(tmp_path, lazily, is_learned_outside):
    (tmp_path / "copy.mlir").write_text(COPY)
    program = tileflow.compile(tmp_path / "copy.mlir", "cpu")
    # These tensors have no key that a mode would take away.
    with torch.inference_mode():
        z, out = torch.full((4,), 1j), torch.full((4,), 0j)
        lazy = getattr(torch, lazily)(z)
        if is_learned_outside:
            program(z, out)

    class Mode(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            program(z, out)
            program(lazy, out)

    with pytest.raises(tileflow.ArgumentError, match=r"'A' cannot be used: .* lazily"), Mode():
        torch.ones(1)


@pytest.mark.parametrize("guard", ["missing", "changed"])
def test_a_release_without_the_guard(build, monkeypatch, guard):
    if guard == "missing":
        monkeypatch.delattr(torch._C._dynamo.guards, "TensorGuards")
    else:
        monkeypatch.setattr(torch._C._dynamo.guards, "TensorGuards", lambda: None)
    program, a = build("fill_float32", "cpu"), torch.zeros(4)
    program(1.0, a)
    monkeypatch.delattr(program_module, "Binding")
    program(2.0, a)
    assert a.tolist() == 4 * [2]
