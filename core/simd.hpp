#pragma once

/// Comes before any header of Highway. A file named x_simd.cpp is compiled once for each instruction set below, and
/// the best that the processor has is chosen at run time. Every set gives the same results.
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_NEON))

#include <cstddef>

namespace beambroker {

/// A list that vector code fills needs this many spare entries, since whole vectors are stored at its end.
constexpr size_t spare_lanes = 16;

}  // namespace beambroker
