#include "analysis/spots/dispersion_simd.hpp"

#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/spots/dispersion_simd.cpp"
#include <hwy/foreach_target.h>

#include "analysis/pixel_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {
namespace {

/// Adds one row of pixels to the sums of the columns, and takes another out.
template <class Bits>
void slide_columns(const Dispersion& test, const Bits* entering, const Bits* leaving, uint32_t* packed,
                   uint32_t* squares) {
    const Dispersion::Packing packing = test.packing();
    const PixelRange range = test.image().range;
    const size_t width = test.image().width;
    const int64_t first = std::max(range.low, -int64_t{packing.bias});
    const Words summed_values =
        values_between(words, first, std::min<int64_t>(range.high, packing.largest - packing.bias));
    const Words valid_values = values_between(words, range.low, range.high);
    const Words offset = hn::Set(words, static_cast<uint32_t>(first + packing.bias));
    const Words one_valid = hn::Set(words, 1U << packing.sum_bits);
    const Words one_large = hn::Set(words, packing.one_large);

    size_t x = 0;
    for (; x + word_lanes <= width; x += word_lanes) {
        prefetch_ahead(entering + x);
        const Words in_above = load_above(entering + x, first);
        const Words out_above = load_above(leaving + x, first);
        Words in = hn::Add(in_above, offset);
        Words out = hn::Add(out_above, offset);
        Words sums = hn::LoadU(words, packed + x);
        if (HWY_UNLIKELY(!hn::AllTrue(words, hn::Lt(hn::Max(in_above, out_above), summed_values)))) {
            const auto in_summed = hn::Lt(in_above, summed_values);
            const auto out_summed = hn::Lt(out_above, summed_values);
            const auto in_valid = hn::Lt(load_above(entering + x, range.low), valid_values);
            const auto out_valid = hn::Lt(load_above(leaving + x, range.low), valid_values);
            in = hn::IfThenElseZero(in_summed, in);
            out = hn::IfThenElseZero(out_summed, out);
            sums = hn::Add(sums, hn::IfThenElse(in_summed, one_valid, hn::IfThenElseZero(in_valid, one_large)));
            sums = hn::Sub(sums, hn::IfThenElse(out_summed, one_valid, hn::IfThenElseZero(out_valid, one_large)));
        }
        const Words change = hn::Sub(in, out);
        hn::StoreU(hn::Add(sums, change), words, packed + x);
        hn::StoreU(hn::Add(hn::LoadU(words, squares + x), hn::Mul(change, hn::Add(in, out))), words, squares + x);
    }
    for (; x < width; ++x) {
        const WindowSums change = test.sums_of(entering[x]) - test.sums_of(leaving[x]);
        packed[x] += change.packed;
        squares[x] += change.squares;
    }
}

void slide_any(const Dispersion& test, const void* entering, const void* leaving, uint32_t* packed, uint32_t* squares) {
    with_pixel_bits(test.image().type, [&]<class Bits>(Bits) {
        slide_columns(test, static_cast<const Bits*>(entering), static_cast<const Bits*>(leaving), packed, squares);
    });
}

constexpr hn::RebindToFloat<WordTag> floats;
constexpr hn::RebindToSigned<WordTag> integers;

template <int Count>
HWY_INLINE Words add_columns(const uint32_t* first) {
    if constexpr (Count == 1) {
        return hn::LoadU(words, first);
    } else {
        return hn::Add(add_columns<Count / 2>(first), add_columns<Count - Count / 2>(first + Count / 2));
    }
}

/// For values below 2^31.
HWY_INLINE auto as_floats(Words values) {
    return hn::ConvertTo(floats, hn::BitCast(integers, values));
}

/// The inequality of `Dispersion::may_be_strong`, in floats. Its left side is raised by more than all rounding can
/// take from it or add to the right side, so it too errs only towards yes.
template <int Side>
size_t screen_windows(const Dispersion& test, const uint32_t* packed, const uint32_t* squares,
                      WindowRow::Candidate* found) {
    const Dispersion::Packing packing = test.packing();
    const size_t width = test.image().width;
    const auto slope = hn::Set(floats, packing.slope);
    const auto bias = hn::Set(floats, static_cast<float>(packing.bias));
    const auto twice_and_more = hn::Set(floats, 2 + 0x1p-18F);
    const auto area = hn::Set(floats, Side * Side);
    const Words sum_mask = hn::Set(words, (1U << packing.sum_bits) - 1);
    constexpr int sum_bits = 32 - 2 * std::bit_width(unsigned{Side * Side});

    size_t count = 0;
    for (size_t first = 0; first < width; first += word_lanes) {
        const Words sums = add_columns<Side>(packed + first);
        const Words sums_of_squares = add_columns<Side>(squares + first);
        const auto m = as_floats(hn::ShiftRight<sum_bits>(sums));  // beyond the area if a pixel is too large
        const auto x = as_floats(hn::And(sums, sum_mask));
        const auto half_y = as_floats(hn::ShiftRight<1>(hn::Add(sums_of_squares, hn::Set(words, 1))));
        const auto unbiased = hn::NegMulAdd(m, bias, x);
        const auto factor = hn::Mul(hn::Sub(m, hn::Set(floats, 1)), slope);
        const auto varies =
            hn::Gt(hn::Mul(hn::Mul(m, twice_and_more), half_y), hn::MulAdd(unbiased, factor, hn::Mul(x, x)));
        const auto large = hn::Gt(m, area);
        if (HWY_LIKELY(hn::AllFalse(floats, hn::Or(varies, large)))) continue;

        const auto passed = hn::Or(hn::And(varies, hn::Gt(unbiased, hn::Set(floats, -1))), large);
        const auto chosen = lanes_of(words, hn::BitCast(words, hn::VecFromMask(floats, passed)));
        const auto packed_lanes = lanes_of(words, sums);
        const auto squares_lanes = lanes_of(words, sums_of_squares);
        for (size_t lane = 0; lane < std::min<size_t>(word_lanes, width - first); ++lane) {
            found[count] = {static_cast<uint32_t>(first + lane), {packed_lanes[lane], squares_lanes[lane]}};
            count += chosen[lane] & 1;
        }
    }
    return count;
}

size_t screen_any(const Dispersion& test, int half, const uint32_t* packed, const uint32_t* squares,
                  WindowRow::Candidate* found) {
    constexpr std::array by_half{screen_windows<3>,  screen_windows<5>,  screen_windows<7>, screen_windows<9>,
                                 screen_windows<11>, screen_windows<13>, screen_windows<15>};
    return by_half.at(static_cast<size_t>(half - 1))(test, packed, squares, found);
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(slide_any);
HWY_EXPORT(screen_any);

WindowRow::WindowRow(uint32_t width, int window_px)
    : half_{window_px / 2},
      packed_(width + static_cast<size_t>(window_px) + spare_lanes),
      squares_(packed_.size()),
      blank_row_(width * sizeof(uint32_t)),
      candidates_(width) {}

std::span<const WindowRow::Candidate> WindowRow::screen(const Dispersion& test, int y) {
    if (std::exchange(next_row_, y + 1) != y) {
        std::ranges::fill(packed_, 0);
        std::ranges::fill(squares_, 0);
        with_pixel_bits(test.image().type, [&]<class Bits>(Bits) {
            std::fill_n(reinterpret_cast<Bits*>(blank_row_.data()), test.image().width,
                        static_cast<Bits>(test.image().range.blank));
        });
        for (int row = y - half_; row <= y + half_; ++row) slide(test, row, -1);
    } else {
        slide(test, y + half_, y - half_ - 1);
    }
    return {candidates_.data(),
            HWY_DYNAMIC_DISPATCH(screen_any)(test, half_, packed_.data(), squares_.data(), candidates_.data())};
}

void WindowRow::slide(const Dispersion& test, int entering, int leaving) {
    const Image& image = test.image();
    const auto row = [&](int y) -> const void* {
        if (y < 0 || y >= static_cast<int>(image.height)) return blank_row_.data();
        return image.as<uint8_t>() + static_cast<size_t>(y) * image.width * bytes_per_pixel(image.type);
    };
    HWY_DYNAMIC_DISPATCH(slide_any)(test, row(entering), row(leaving), packed_.data() + half_, squares_.data() + half_);
}

}  // namespace beambroker
#endif
