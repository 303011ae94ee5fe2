#include "core/simd.hpp"
#include "input/files/byte_offsets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "input/files/byte_offsets_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {
namespace {

size_t add_sixteens([[maybe_unused]] const uint8_t* steps, [[maybe_unused]] size_t count,
                    [[maybe_unused]] uint32_t* pixels, [[maybe_unused]] uint32_t& value) {
    size_t done = 0;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
    namespace hn = hwy::HWY_NAMESPACE;
    const hn::Full128<int8_t> bytes;
    const hn::Full128<int16_t> shorts;
    const hn::Full128<int32_t> longs;
    const hn::Half<decltype(shorts)> four_shorts;
    auto before = hn::Set(longs, static_cast<int32_t>(value));
    for (; done + 16 <= count; done += 16) {
        const auto* const sixteen = reinterpret_cast<const int8_t*>(steps + done);
        if (!hn::AllFalse(bytes, hn::Eq(hn::LoadU(bytes, sixteen), hn::Set(bytes, INT8_MIN)))) break;
        for (const size_t first : {0U, 8U}) {
            auto sums = hn::PromoteTo(shorts, hn::LoadU(hn::Half<decltype(bytes)>{}, sixteen + first));
            sums = hn::Add(sums, hn::ShiftLeftLanes<1>(shorts, sums));
            sums = hn::Add(sums, hn::ShiftLeftLanes<2>(shorts, sums));
            sums = hn::Add(sums, hn::ShiftLeftLanes<4>(shorts, sums));
            const auto upper = hn::PromoteTo(longs, hn::UpperHalf(four_shorts, sums));
            auto* const out = reinterpret_cast<int32_t*>(pixels + done + first);
            hn::StoreU(hn::Add(before, hn::PromoteTo(longs, hn::LowerHalf(four_shorts, sums))), longs, out);
            hn::StoreU(hn::Add(before, upper), longs, out + 4);
            before = hn::Add(before, hn::Broadcast<3>(upper));
        }
    }
    value = static_cast<uint32_t>(hn::GetLane(before));
#endif
    return done;
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(add_sixteens);

size_t ByteOffsets::add_in_lanes(uint32_t* pixels, size_t most) {
    return HWY_DYNAMIC_DISPATCH(add_sixteens)(rest_.data(), most, pixels, value_);
}

}  // namespace beambroker
#endif
