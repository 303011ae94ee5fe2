#include "analysis/azint/value_counts.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/azint/value_counts_simd.cpp"
#include <hwy/foreach_target.h>

#include "analysis/pixel_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {
namespace {

using azint::ValueCounts;

/// Fills the strip's lists, and shortens them to what they then hold.
template <class Bits>
void sort_out(const Bits* pixels, const uint16_t* cell_of, size_t pixel, size_t end, const PixelRange range,
              const ValueCounts::Table table, ValueCounts::Strip& strip) {
    uint32_t* places = strip.places.data();
    uint32_t* others = strip.others.data();
    const Words usual_values = values_between(words, table.first, table.last);
    const Words row_of_zero = hn::Set(words, static_cast<Bits>(-table.first));
    const Words valid_values = values_between(words, range.low, range.high);
    const auto note_invalid = [&](uint64_t bits) {
        strip.invalid[pixel % ValueCounts::strip_pixels / 64] |= bits << pixel % 64;
    };
    Words last_row = hn::Zero(words);
    for (; pixel + word_lanes <= end; pixel += word_lanes) {
        prefetch_ahead(pixels + pixel);
        prefetch_ahead(cell_of + pixel);
        const Words row = load_above(pixels + pixel, table.first);
        const Words cell = load_above(cell_of + pixel, 0);
        const auto binned = hn::Ne(cell, hn::Set(words, azint::no_cell));
        const auto usual = hn::Lt(row, usual_values);
        const auto counted = hn::AndNot(hn::Eq(row, row_of_zero), hn::And(usual, binned));
        places = append_chosen(hn::Add(hn::Mul(row, hn::Set(words, table.stride)), cell), counted, places);
        last_row = hn::Max(last_row, hn::IfThenElseZero(usual, row));
        const auto other = hn::AndNot(usual, binned);
        if (HWY_UNLIKELY(!hn::AllFalse(words, other))) {
            const auto valid = hn::Lt(load_above(pixels + pixel, range.low), valid_values);
            others = append_chosen(hn::Add(hn::Iota(words, 0), hn::Set(words, pixel)), hn::And(valid, other), others);
            std::array<uint8_t, 8> bytes{};
            hn::StoreMaskBits(words, hn::AndNot(valid, other), bytes.data());
            note_invalid(bytes[0] | uint64_t{bytes[1]} << 8);
        }
    }
    for (; pixel < end; ++pixel) {
        if (cell_of[pixel] == azint::no_cell) continue;
        if (range.contains(pixels[pixel])) {
            *others++ = static_cast<uint32_t>(pixel);
        } else {
            note_invalid(1);
        }
    }
    strip.places = {strip.places.data(), places};
    strip.others = {strip.others.data(), others};
    strip.rows = hn::GetLane(hn::MaxOfLanes(words, last_row)) + 1;
}

void sort_out_any(const Image& image, const uint16_t* cell_of, uint32_t first, uint32_t end,
                  const ValueCounts::Table& table, ValueCounts::Strip& strip) {
    with_pixel_bits(image.type, [&]<class Bits>(Bits) {
        sort_out(image.as<Bits>(), cell_of, first, end, image.range, table, strip);
    });
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(sort_out_any);

azint::ValueCounts::Table azint::ValueCounts::prepare(const Image& image) {
    // The table is read once a frame, so it is kept much smaller than the image.
    const int64_t rows = std::clamp(image.pixel_count() / cells_ / 16, 32U, 1024U);
    const int64_t first = std::clamp(-rows / 4, image.range.low, image.range.high);
    // An odd number of cache lines, so that a cell's counts do not compete for one set of the cache.
    const uint32_t stride = ((cells_ + line_counts - 1) / line_counts | 1) * line_counts;
    counts_.resize(static_cast<size_t>(rows) * stride);
    invalid_.resize(image.pixel_count() / strip_pixels + 1);
    places_.resize(strip_pixels + spare_lanes);
    others_.resize(strip_pixels + spare_lanes);
    return {first, std::min(first + rows - 1, image.range.high), stride};
}

azint::ValueCounts::Strip azint::ValueCounts::count_strip(const Image& image, const Table& table, uint32_t first) {
    Strip strip{places_, others_};
    const uint32_t end = std::min(first + strip_pixels, image.pixel_count());
    HWY_DYNAMIC_DISPATCH(sort_out_any)(image, cell_, first, end, table, strip);
    in_turns(strip.places, [counts = counts_.data()](uint32_t place) { ++counts[place]; });
    return strip;
}

}  // namespace beambroker
#endif
