//===- BFloat16.cpp - Roundings that compiled code calls ------------------===//
//
// LLVM rounds to bfloat16 through these two functions, which libgcc has only
// from version 13. Their result lies in the low 16 bits of xmm0, so they are
// declared to return float.
//
//===----------------------------------------------------------------------===//

#include "TileFlow/Runtime/Runtime.h"

#include <cmath>

static uint32_t toBits(float x) { return __builtin_bit_cast(uint32_t, x); }
static float fromBits(uint32_t x) { return __builtin_bit_cast(float, x); }

static float roundToBFloat16(float value) {
  uint32_t bits = toBits(value);
  if (std::isnan(value))
    return fromBits(bits >> 16 | 0x40);
  return fromBits((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

extern "C" TILEFLOW_API float __truncsfbf2(float value) {
  return roundToBFloat16(value);
}

extern "C" TILEFLOW_API float __truncdfbf2(double value) {
  // Rounding the first step to odd keeps the second from rounding twice.
  auto narrow = static_cast<float>(value);
  if (!std::isnan(value) && narrow != value)
    narrow = fromBits(
        (toBits(narrow) - (std::fabs(narrow) > std::fabs(value) ? 1 : 0)) | 1);
  return roundToBFloat16(narrow);
}
