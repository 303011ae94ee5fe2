#include "analysis/spots/ring_test_simd.hpp"

#include "analysis/spots/ring_test.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/spots/ring_test_simd.cpp"
#include <hwy/foreach_target.h>

#include "analysis/pixel_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {
namespace {

template <class Bits>
uint32_t* find_in_row(const Image& image, const RingThresholds thresholds, uint32_t y, uint32_t* found) {
    const size_t width = image.width;
    const Bits* row = image.as<Bits>() + y * width;
    const uint16_t* cell_of = thresholds.cell + y * width;
    const hn::ScalableTag<Bits> tag;
    constexpr size_t lanes = hn::MaxLanes(tag);
    const int64_t first = std::max(image.range.low, int64_t{~*thresholds.lowest_inverted} + 1);
    const int64_t last = image.range.high;
    const auto origin = hn::Set(tag, static_cast<Bits>(first));
    const auto high_values = values_between(tag, first, last);

    size_t x = 0;
    for (; x + lanes <= width; x += lanes) {
        if (HWY_LIKELY(hn::AllFalse(tag, hn::Lt(hn::Sub(hn::LoadU(tag, row + x), origin), high_values)))) continue;
        for (size_t part = x; part < x + lanes; part += word_lanes) {
            const Words cell = load_above(cell_of + part, 0);
            const auto binned = hn::Ne(cell, hn::Set(words, azint::no_cell));
            const auto index = hn::BitCast(hn::RebindToSigned<WordTag>{}, hn::IfThenElseZero(binned, cell));
            const auto high = hn::Lt(load_above(row + part, first), values_between(words, first, last));
            const auto above = hn::Gt(load_above(row + part, 0), hn::GatherIndex(words, thresholds.of_cell, index));
            found = append_chosen(hn::Add(hn::Iota(words, 0), hn::Set(words, part)), hn::And(hn::And(binned, high), above), found);
        }
    }
    const RingTest test{image.range, thresholds};
    for (; x < width; ++x) {
        if (test.may_be_strong(row[x]) && test.is_strong(row[x], cell_of[x])) *found++ = static_cast<uint32_t>(x);
    }
    return found;
}

uint32_t* find_in_any_row(const Image& image, const RingThresholds& thresholds, uint32_t y, uint32_t* found) {
    return with_pixel_bits(image.type, [&]<class Bits>(Bits) { return find_in_row<Bits>(image, thresholds, y, found); });
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(find_in_any_row);

std::span<const uint32_t> columns_above_rings(const Image& image, const RingThresholds& thresholds, uint32_t y,
                                              std::span<uint32_t> room) {
    return {room.data(), HWY_DYNAMIC_DISPATCH(find_in_any_row)(image, thresholds, y, room.data())};
}

}  // namespace beambroker
#endif
