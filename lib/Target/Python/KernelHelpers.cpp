//===- KernelHelpers.cpp - What cuTile lacks, as functions of its tiles ---===//

#include "Writer.h"

using namespace mlir;
using namespace mlir::tileflow;

static constexpr python::Helper kernelHelpers[] = {
    {"_float64", R"(
def _float64(digits):
    """cuTile would round a literal to float32."""
    return ct.bitcast(ct.int64(ct.static_eval(_bits(digits))), ct.float64)
)"},
    {"_rounded", R"(
def _rounded(product):
    """Keeps cuTile from fusing a product into a sum."""
    return -(-product)
)"},
    {"_atomic", R"(
def _atomic(array, indices, value, combine, bits):
    """Updates by comparing and swapping. A lane whose first index is -1 has nothing to do."""
    first, old = indices[0], ct.gather(array, indices)
    while ct.max(first) >= 0:
        seen = ct.atomic_cas(array, (first, *indices[1:]), old, combine(old, value))
        first = ct.where(ct.bitcast(seen, bits) == ct.bitcast(old, bits), -1, first)
        old = seen
)"},
    {"_ipowi", R"(
def _ipowi(base, exponent):
    """The power of integers, rounded toward zero."""
    zero = base * 0 + exponent * 0
    power = ct.where((exponent >= 0) | (base == 1) | (base == -1), zero + 1, zero)
    square, rest = base + zero, ct.where(exponent < 0, exponent & 1, exponent + zero)
    while ct.max(rest) > 0:
        power = ct.where((rest & 1) == 1, power * square, power)
        square, rest = square * square, rest >> 1
    return power
)"},
    {"_copysign", R"(
def _copysign(x, sign):
    return ct.where(ct.bitcast(sign.astype(ct.float32), ct.int32) < 0, -ct.abs(x), ct.abs(x))
)"},
    {"_remf", R"(
def _remf(a, b):
    """The remainder with the sign of `a`."""
    return _copysign(ct.abs(a) % ct.abs(b), a)
)"},
    {"_trunc", R"(
def _trunc(x):
    return ct.where(x < 0, ct.ceil(x), ct.floor(x))
)"},
    {"_roundeven", R"(
def _roundeven(x):
    below = ct.floor(x)
    is_above = (x - below > 0.5) | ((x - below == 0.5) & (below % 2 != 0))
    return _copysign(ct.where(is_above, below + 1, below), x)
)"},
    {"_roundaway", R"(
def _roundaway(x):
    below = ct.floor(ct.abs(x))
    return _copysign(ct.where(ct.abs(x) - below >= 0.5, below + 1, below), x)
)"},
    {"_log1p", R"(
def _log1p(x):
    """The quotient makes up for the rounding of `1 + x`."""
    u = 1 + x
    return ct.where((u == 1) | (u == math.inf), x, ct.log(u) * (x / (u - 1)))
)"},
    {"_expm1", R"(
def _expm1(x):
    """The quotient makes up for the rounding of `exp(x)`."""
    u = ct.exp(x)
    return ct.where(u == 1, x, ct.where(ct.abs(x) < 1, (u - 1) * (x / ct.log(u)), u - 1))
)"},
    {"_log10", R"(
def _log10(x):
    """Takes out the nearest power of ten, so that each of those gives a whole number."""
    ten = ct.full((), 10, x.dtype)
    rough = ct.log(x) / ct.log(ten)
    whole = ct.floor(rough + 0.5)
    return ct.where(ct.abs(whole) < 38, whole + ct.log(x / ten**whole) / ct.log(ten), rough)
)"},
    {"_asin", R"(
def _asin(x):
    return ct.atan2(x, ct.sqrt((1 - x) * (1 + x)))
)"},
    {"_acos", R"(
def _acos(x):
    return ct.atan2(ct.sqrt((1 - x) * (1 + x)), x)
)"},
    {"_atanh", R"(
def _atanh(x):
    return _copysign(0.5 * _log1p(2 * ct.abs(x) / (1 - ct.abs(x))), x)
)"},
    {"_asinh", R"(
def _asinh(x):
    a = ct.abs(x)
    small = _log1p(a + a * a / (1 + ct.sqrt(1 + a * a)))
    return _copysign(ct.where(a < 2.0**30, small, ct.log(a) + ct.log(ct.full((), 2, x.dtype))), x)
)"},
    {"_acosh", R"(
def _acosh(x):
    return _asinh(ct.sqrt(x - 1) * ct.sqrt(x + 1))
)"},
};

ArrayRef<python::Helper> python::getKernelHelpers() { return kernelHelpers; }
