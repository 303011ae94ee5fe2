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
HWY_INLINE uint32_t* find_in_piece(const Image& image, const RingThresholds thresholds, uint32_t lowest, size_t x,
                                   uint32_t y, uint32_t* found) {
    const size_t end = std::min<size_t>(x + RingRows::piece_pixels, image.width);
    const Bits* row = image.as<Bits>() + size_t{y} * image.width;
    const uint16_t* cell_of = thresholds.cell + size_t{y} * image.width;
    const hn::ScalableTag<Bits> tag;
    constexpr size_t lanes = hn::MaxLanes(tag);
    const int64_t first = std::max(image.range.low, int64_t{lowest} + 1);
    const int64_t last = image.range.high;
    const auto origin = hn::Set(tag, static_cast<Bits>(first));
    const auto high_values = values_between(tag, first, last);

    for (; x + lanes <= end; x += lanes) {
        prefetch_ahead(row + x);
        if (HWY_LIKELY(hn::AllFalse(tag, hn::Lt(hn::Sub(hn::LoadU(tag, row + x), origin), high_values)))) continue;
        for (size_t part = x; part < x + lanes; part += word_lanes) {
            const Words cell = load_above(cell_of + part, 0);
            const auto binned = hn::Ne(cell, hn::Set(words, azint::no_cell));
            const auto index = hn::BitCast(hn::RebindToSigned<WordTag>{}, hn::IfThenElseZero(binned, cell));
            const auto high = hn::Lt(load_above(row + part, first), values_between(words, first, last));
            const auto above = hn::Gt(load_above(row + part, 0), hn::GatherIndex(words, thresholds.of_cell, index));
            found = append_chosen(hn::Add(hn::Iota(words, 0), hn::Set(words, part)),
                                  hn::And(hn::And(binned, high), above), found);
        }
    }
    const RingTest test{image.range, thresholds};
    for (; x < end; ++x) {
        if (test.may_be_strong(row[x]) && test.is_strong(row[x], cell_of[x])) *found++ = static_cast<uint32_t>(x);
    }
    return found;
}

template <class Bits>
uint32_t* find_in_row(const Image image, const RingThresholds thresholds, const uint32_t* lowest, uint32_t y,
                      uint32_t* found) {
    for (size_t x = 0; x < image.width; x += RingRows::piece_pixels) {
        found = find_in_piece<Bits>(image, thresholds, *lowest++, x, y, found);
    }
    return found;
}

uint32_t* find_in_any_row(const Image& image, const RingThresholds& thresholds, const uint32_t* lowest, uint32_t y,
                          uint32_t* found) {
    return with_pixel_bits(image.type,
                           [&]<class Bits>(Bits) { return find_in_row<Bits>(image, thresholds, lowest, y, found); });
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(find_in_any_row);

RingRows::RingRows(uint32_t width, uint32_t height, const uint16_t* cell)
    : lowest_in_piece_((width + piece_pixels - 1) / piece_pixels), columns_(width + spare_lanes) {
    static_assert(azint::no_cell == 0xFFFF, "which is the greatest, and wraps round to 0");
    pieces_.reserve(lowest_in_piece_.size() * height);
    for (size_t y = 0; y < height; ++y) {
        for (uint32_t x = 0; x < width; x += piece_pixels) {
            uint16_t first = azint::no_cell;
            uint16_t end = 0;
            for (const uint16_t own : std::span{cell + y * width + x, std::min(piece_pixels, width - x)}) {
                first = std::min(first, own);
                end = std::max(end, static_cast<uint16_t>(own + 1));
            }
            pieces_.push_back({static_cast<uint16_t>(first / band_cells),
                               static_cast<uint16_t>((end + band_cells - 1) / band_cells)});
            cells_ = std::max<uint32_t>(cells_, end);
        }
    }
}

void RingRows::use(const RingThresholds& thresholds) {
    thresholds_ = thresholds;
    lowest_in_band_.assign((cells_ + band_cells - 1) / band_cells, ~0U);
    for (uint32_t cell = 0; cell < cells_; ++cell) {
        uint32_t& lowest = lowest_in_band_[cell / band_cells];
        lowest = std::min(lowest, thresholds.of_cell[cell]);
    }
}

std::span<const uint32_t> RingRows::strong_columns(const Image& image, uint32_t y) {
    const Bands* piece = &pieces_[y * lowest_in_piece_.size()];
    for (uint32_t& lowest : lowest_in_piece_) {
        const Bands bands = *piece++;
        lowest = ~0U;
        for (uint32_t band = bands.first; band < bands.end; ++band) lowest = std::min(lowest, lowest_in_band_[band]);
    }
    return {columns_.data(),
            HWY_DYNAMIC_DISPATCH(find_in_any_row)(image, thresholds_, lowest_in_piece_.data(), y, columns_.data())};
}

}  // namespace beambroker
#endif
