"""Shared reciprocals and packed pairs give NumPy's bits, and short functions stay close."""

import ml_dtypes
import numpy as np
import pytest
from harness import copies

import tileflow

NAMES = {np.float16: "f16", ml_dtypes.bfloat16: "bf16", np.float32: "f32"}
SHORT = [np.float16, ml_dtypes.bfloat16]

# Each row of X has a scalar %s. The body defines %y0, %y1 and so on from that and %x.
ROWS = """
func.func @rows(%X: memref<?x?x{type}>, %S: memref<?x{type}>, {outputs}, %m: index, %n: index) {{
  df.map (%i, %j) in (%m, %n) {widths} {{
    %x = df.read %X[%i, %j] : memref<?x?x{type}>
    %s = df.read %S[%i] : memref<?x{type}>
    {body}
    {writes}
  }}
  return
}}
"""


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def run(target, text, *arguments):
    """Return the arguments as the program leaves them."""
    with open("program.mlir", "w") as file:
        file.write(text)
    copy = next(copies(target, *arguments))
    copy.call(tileflow.compile("program.mlir", target=target))
    return copy.arguments


def run_rows(target, body, x, s, count=1):
    name = NAMES[x.dtype.type]
    matrix = f"memref<?x?x{name}>"
    text = ROWS.format(
        type=name,
        # Eight elements a thread. A CPU would take long to compile so wide a tile.
        widths="widths [1, 8]" if target == "cpu" else "widths [1, 1024]",
        outputs=", ".join(f"%Y{k}: {matrix}" for k in range(count)),
        body=body.replace("!t", name),
        writes="\n".join(f"df.write %y{k}, %Y{k}[%i, %j] : {matrix}" for k in range(count)),
    )
    return run(target, text, x, s, *[np.zeros_like(x) for _ in range(count)], *x.shape)[2:-2]


def assert_same_bits(found, wanted):
    """Any NaN stands for any other."""
    bits = f"u{found.itemsize}"
    same = (found.view(bits) == wanted.view(bits)) | (np.isnan(found) & np.isnan(wanted))
    assert same.all(), (np.argwhere(~same)[:4], found[~same][:4], wanted[~same][:4])


def in_ulps(found, exact):
    """Return the error in units of the last place."""
    info = ml_dtypes.finfo(found.dtype)
    ulp = 2 ** np.floor(np.log2(np.maximum(abs(exact), float(info.tiny)))) * float(info.eps)
    return abs(found.astype(float) - exact) / ulp


def every_value(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtype)


def edges(dtype):
    info = ml_dtypes.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 2**-8, 0.3, 1, 2, 6, 14, 50, info.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


def random_bits(dtype, *shape):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    return np.random.default_rng(size).integers(256, size=size, dtype=np.uint8).view(dtype)


def near_midpoint(divisor, miss):
    """Return an integer whose quotient by an odd 24-bit one all but ties in f32."""
    midpoint = -miss * pow(divisor, -1, 1 << 25) % (1 << 25)
    return (midpoint * divisor + miss) >> 25


@pytest.mark.parametrize("dtype", NAMES)
def test_quotients_by_one_divisor_are_correctly_rounded(dtype, target):
    s = np.concatenate([edges(dtype), random_bits(dtype, 71)])
    x = random_bits(dtype, len(s), 2048).reshape(len(s), -1)
    # Subnormal quotients, with ties; then each edge in a run that fills a thread's registers.
    x[:, :256] = np.arange(256, dtype=f"u{x.itemsize}").view(dtype)
    x[:, 256:656] = np.repeat(edges(dtype), 16)
    x[:, 1024:1536] = np.random.default_rng(0).normal(size=512) * s[:, None].astype(float)
    if dtype == np.float32:
        for row, divisor in enumerate(range((1 << 24) - 1, 1 << 23, -270_002), start=64):
            s[row] = divisor
            x[row, 1536:] = [near_midpoint(divisor, miss) for miss in range(-511, 512, 2)]
    (found,) = run_rows(target, "%y0 = arith.divf %x, %s : !t", x, s)
    assert_same_bits(found, x / s[:, None])


@pytest.mark.parametrize("dtype", SHORT)
def test_pairs_round_after_every_op(dtype, target):
    body = """
    %product = arith.mulf %x, %s : !t
    %y0 = arith.addf %product, %x : !t
    %negated = arith.negf %x : !t
    %size = math.absf %y0 : !t
    %difference = arith.subf %negated, %s : !t
    %y1 = arith.minimumf %difference, %size : !t
    %wide_x = arith.extf %x : !t to f32
    %wide_s = arith.extf %s : !t to f32
    %square = arith.mulf %wide_x, %wide_x : f32
    %rounded = arith.truncf %square : f32 to !t
    %wide = arith.extf %rounded : !t to f32
    %sum = arith.addf %wide, %wide_s : f32
    %y2 = arith.truncf %sum : f32 to !t
    %inexact = arith.constant 0.1 : f32
    %tenth = arith.mulf %wide_x, %inexact : f32
    %y3 = arith.truncf %tenth : f32 to !t
    """
    s = np.concatenate([edges(dtype), random_bits(dtype, 39)])
    x = np.random.default_rng(0).permutation(every_value(dtype)).reshape(len(s), -1)
    x[:, :25] = edges(dtype)
    found = run_rows(target, body, x, s, count=4)
    s = s[:, None]
    assert_same_bits(found[0], x * s + x)
    # NumPy's minimum does not order zeros.
    least = np.minimum(-x - s, abs(x * s + x))
    np.testing.assert_array_equal(found[1].astype(float), least.astype(float))
    assert_same_bits(found[2], x * x + s)
    assert_same_bits(found[3], (x.astype(np.float32) * np.float32(0.1)).astype(dtype))


@pytest.mark.parametrize("dtype", SHORT)
def test_a_wide_maximum_of_short_floats(dtype, target):
    text = """
    func.func @largest(%X: memref<?x?x!t>, %Y: memref<?xf32>, %m: index, %n: index) {
      %lowest = arith.constant 0xff800000 : f32
      df.map (%i) in (%m) {
        %largest = df.map (%j) in (%n) reduce(maximumf %lowest : f32) {
          %x = df.read %X[%i, %j] : memref<?x?x!t>
          %wide = arith.extf %x : !t to f32
          df.yield %wide : f32
        }
        df.write %largest, %Y[%i] : memref<?xf32>
      }
      return
    }
    """.replace("!t", NAMES[dtype])
    x = np.random.default_rng(0).uniform(-9, -1, size=(25, 2056)).astype(dtype)
    x[np.arange(25), np.arange(25) * 85] = edges(dtype)
    _, found, *_ = run(target, text, x, np.zeros(25, np.float32), *x.shape)
    assert_same_bits(found, x.astype(np.float32).max(axis=1))


@pytest.mark.parametrize("dtype", SHORT)
def test_exp_of_every_short_float(dtype, target):
    x = every_value(dtype).reshape(64, -1)
    (found,) = run_rows(target, "%y0 = math.exp %x : !t", x, np.zeros(64, dtype))
    exact = np.exp(x.astype(float))
    finite = np.isfinite(exact.astype(dtype))
    assert_same_bits(found[~finite], exact[~finite].astype(dtype))
    assert in_ulps(found, exact)[finite].max() < 0.51


@pytest.mark.parametrize("dtype", SHORT)
def test_a_wide_exp_that_is_divided_and_rounded(dtype, target):
    body = """
    %wide_x = arith.extf %x : !t to f32
    %wide_s = arith.extf %s : !t to f32
    %power = math.exp %wide_x : f32
    %quotient = arith.divf %power, %wide_s : f32
    %y0 = arith.truncf %quotient : f32 to !t
    """
    s = edges(dtype)
    x = np.tile(np.concatenate([s, np.linspace(-80, 88, 999).astype(dtype)]), (len(s), 1))
    (found,) = run_rows(target, body, x, s)
    wanted = np.exp(x.astype(np.float32)) / s.astype(np.float32)[:, None]
    finite = np.isfinite(wanted.astype(dtype))
    assert_same_bits(found[~finite], wanted[~finite].astype(dtype))
    assert in_ulps(found, wanted.astype(float))[finite].max() < 0.51


def test_approximate_functions(target):
    names = ["exp", "exp2", "log", "log2", "log1p", "sqrt", "rsqrt"]
    body = "".join(f"%y{k} = math.{name} %x fastmath<afn> : f32\n" for k, name in enumerate(names))
    body += "%y7 = arith.divf %s, %x fastmath<arcp> : f32"
    x = np.geomspace(1e-6, 20, 1024, dtype=np.float32).reshape(1, -1)
    x[0, :3] = 0, np.inf, np.nan
    found = run_rows(target, body, x, np.float32([3]), count=8)
    x = x.astype(float)
    wanted = [*(getattr(np, name)(x) for name in names[:-1]), x**-0.5, 3 / x]
    for name, values, expected in zip([*names, "divf"], found, wanted, strict=True):
        atol = 5e-7 if name.startswith("log") else 0
        np.testing.assert_allclose(values, expected, rtol=3e-6, atol=atol, err_msg=name)
