#include <limits>
#include <span>

#include "analysis/pixels/pixels.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/pixels/pixels_simd.cpp"
#include <hwy/foreach_target.h>

#include "analysis/pixel_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

template <class Bits>
uint32_t add_vectors(const Bits* /*pixels*/, uint32_t /*count*/, const PixelRange& /*range*/, PixelTally& /*tally*/) {
    return 0;
}

#else

/// Takes as many whole vectors as the lanes can sum without overflow, and returns the number of their pixels.
template <class Bits>
uint32_t add_vectors(const Bits* pixels, uint32_t count, const PixelRange& range, PixelTally& tally) {
    const hn::ScalableTag<Bits> tag;
    const hn::RepartitionToWide<decltype(tag)> pairs;
    constexpr uint32_t lanes = hn::MaxLanes(tag);
    constexpr uint32_t most_vectors = sizeof(Bits) == 1 ? 128 : 32768;
    count = std::min(count / lanes, most_vectors) * lanes;

    const auto low = hn::Set(tag, static_cast<Bits>(range.low));
    const auto valid_values = values_between(tag, range.low, range.high);
    // The blank value is one of the type's two extremes.
    const int64_t greatest = range.least + std::numeric_limits<Bits>::max();
    const auto saturated_values = values_between(tag, range.high + 1, greatest - (range.blank == greatest ? 1 : 0));
    const auto first_of_pair = hn::Set(pairs, std::numeric_limits<Bits>::max());

    auto sum = hn::Zero(pairs);
    auto valid = hn::Zero(tag);
    auto saturated = hn::Zero(tag);
    auto highest = hn::Zero(tag);
    auto lowest = valid_values;
    for (uint32_t i = 0; i < count; i += lanes) {
        prefetch_ahead(pixels + i);
        const auto above_low = hn::Sub(hn::LoadU(tag, pixels + i), low);
        const auto if_valid = hn::VecFromMask(tag, hn::Lt(above_low, valid_values));
        const auto up = hn::And(above_low, if_valid);
        const auto both = hn::BitCast(pairs, up);
        sum = hn::Add(sum, hn::Add(hn::And(both, first_of_pair), hn::ShiftRight<8 * sizeof(Bits)>(both)));
        valid = hn::Sub(valid, if_valid);
        saturated =
            hn::Sub(saturated, hn::VecFromMask(tag, hn::Lt(hn::Sub(above_low, valid_values), saturated_values)));
        highest = hn::Max(highest, up);
        lowest = hn::Min(lowest, above_low);
    }

    for (const auto lane : lanes_of(pairs, sum)) tally.sum += lane;
    for (const Bits lane : lanes_of(tag, valid)) tally.valid += lane;
    for (const Bits lane : lanes_of(tag, saturated)) tally.saturated += lane;
    for (const uint32_t lane : lanes_of(tag, highest)) tally.highest = std::max(tally.highest, lane);
    for (const uint32_t lane : lanes_of(tag, lowest)) {
        if (lane <= range.high - range.low) tally.lowest_inverted = std::max(tally.lowest_inverted, ~lane);
    }
    return count;
}

#endif

template <class Bits>
PixelTally add_all(const Bits* pixels, uint32_t count, const PixelRange range, PixelTally tally) {
    uint32_t done = 0;
    while (const uint32_t more = add_vectors(pixels + done, count - done, range, tally)) done += more;
    for (const Bits bits : std::span{pixels + done, count - done}) tally.add(bits, range);
    return tally;
}

void tally_any(const Image& image, uint32_t first, uint32_t end, PixelTally& tally) {
    tally = with_pixel_bits(image.type, [&]<class Bits>(Bits) {
        return add_all(image.as<Bits>() + first, end - first, image.range, tally);
    });
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(tally_any);

void tally_pixels(const Image& image, uint32_t first, uint32_t end, PixelTally& tally) {
    HWY_DYNAMIC_DISPATCH(tally_any)(image, first, end, tally);
}

}  // namespace beambroker
#endif
