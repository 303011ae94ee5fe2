#pragma once

/// Comes before any header of Highway. A file named x_simd.cpp is compiled once for each instruction set below, and
/// the best that the processor has is chosen at run time. Every set gives the same results, but for the last
/// bits of the sines in the models of small-angle scattering, and of the logarithms of projections.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_NEON))
#endif

#include <cstddef>
#include <cstdint>

namespace beambroker {

/// A list that vector code fills needs this many spare entries, since whole vectors are stored at its end.
constexpr size_t spare_lanes = 16;

/// A frame is larger than the cache, and the processor's own prefetching stops at every page. The place asked for may
/// lie beyond the array, since a prefetch never faults.
inline void prefetch_ahead(const void* place, size_t bytes = 2048) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(place) + bytes));
}

/// Into the second level of the cache only, of which many more lines can be on their way at once.
inline void prefetch_far_ahead(const void* place, size_t bytes = 4096) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(place) + bytes), 0, 2);
}

/// For a copy that only a device will read. If `to` is at the start of a cache line, its old contents are not fetched
/// and the new ones do not stay in the cache.
void copy_past_cache(uint8_t* to, const uint8_t* from, size_t bytes);

}  // namespace beambroker
