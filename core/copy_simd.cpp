#include <algorithm>

#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/copy_simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {
namespace {

/// Gives how many bytes it has copied.
size_t stream_lines([[maybe_unused]] uint8_t* to, [[maybe_unused]] const uint8_t* from, [[maybe_unused]] size_t bytes) {
    size_t done = 0;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
    namespace hn = hwy::HWY_NAMESPACE;
    constexpr size_t line = 64;
    const hn::CappedTag<uint8_t, line> d;
    if (reinterpret_cast<uintptr_t>(to) % line != 0) return 0;
    for (; done + line <= bytes; done += line) {
        prefetch_far_ahead(from + done);
        for (size_t i = 0; i < line; i += hn::Lanes(d)) hn::Stream(hn::LoadU(d, from + done + i), d, to + done + i);
    }
    hwy::FlushStream();
#endif
    return done;
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(stream_lines);

void copy_past_cache(uint8_t* to, const uint8_t* from, size_t bytes) {
    const size_t done = HWY_DYNAMIC_DISPATCH(stream_lines)(to, from, bytes);
    std::copy(from + done, from + bytes, to + done);
}

}  // namespace beambroker
#endif
