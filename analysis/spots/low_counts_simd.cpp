#include "analysis/spots/low_counts_simd.hpp"

#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/spots/low_counts_simd.cpp"
#include <hwy/foreach_target.h>

#include "analysis/pixel_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {
namespace {

using CountTag = hn::ScalableTag<uint16_t>;
using Counts = hn::Vec<CountTag>;
constexpr CountTag counts;
constexpr size_t count_lanes = hn::MaxLanes(counts);

template <class Bits>
void cap_values(const Bits* pixels, size_t width, const PixelRange range, uint16_t cap, uint16_t* capped) {
    using Wide = std::conditional_t<sizeof(Bits) == 4, uint32_t, uint16_t>;
    const hn::ScalableTag<Wide> wide;
    const auto low = hn::Set(wide, static_cast<Wide>(range.low));
    const auto valid_values = values_between(wide, range.low, range.high);
    size_t x = 0;
    for (; x + hn::Lanes(wide) <= width; x += hn::Lanes(wide)) {
        prefetch_ahead(pixels + x);
        const auto values = [&]() HWY_ATTR {
            if constexpr (sizeof(Bits) == 1) {
                return hn::PromoteTo(wide, hn::LoadU(hn::Rebind<Bits, decltype(wide)>{}, pixels + x));
            } else {
                return hn::LoadU(wide, pixels + x);
            }
        }();
        const auto kept =
            hn::IfThenElseZero(hn::Lt(hn::Sub(values, low), valid_values), hn::Min(values, hn::Set(wide, cap)));
        if constexpr (sizeof(Bits) == 4) {
            const hn::Rebind<uint16_t, decltype(wide)> narrow;
            hn::StoreU(hn::DemoteTo(narrow, hn::BitCast(hn::RebindToSigned<decltype(wide)>{}, kept)), narrow,
                       capped + x);
        } else {
            hn::StoreU(kept, wide, capped + x);
        }
    }
    for (; x < width; ++x)
        capped[x] = range.contains(pixels[x]) ? static_cast<uint16_t>(std::min<uint32_t>(pixels[x], cap)) : 0;
}

void cap_any(const Image& image, int y, uint16_t cap, uint16_t* capped) {
    with_pixel_bits(image.type, [&]<class Bits>(Bits) {
        cap_values(image.as<Bits>() + static_cast<size_t>(y) * image.width, image.width, image.range, cap, capped);
    });
}

template <int Count>
HWY_INLINE Counts add_counts(const uint16_t* first) {
    if constexpr (Count == 1) {
        return hn::LoadU(counts, first);
    } else {
        return hn::Add(add_counts<Count / 2>(first), add_counts<Count - Count / 2>(first + Count / 2));
    }
}

/// With A for the area, it tests y > x·(x + background) / A and (A·p − x)² ≥ strong · x / 32. No x reaches 2^11.
template <int Side>
size_t slide_and_screen(const LowCountRow::Screen screen, const LowCountRow::Rows rows, size_t width, uint32_t* found) {
    for (size_t x = 0; x < width; x += count_lanes) {
        const Counts in = hn::LoadU(counts, rows.entering + x);
        const Counts out = hn::LoadU(counts, rows.leaving + x);
        const Counts change = hn::Sub(in, out);
        hn::StoreU(hn::Add(hn::LoadU(counts, rows.sums + x), change), counts, rows.sums + x);
        hn::StoreU(hn::Add(hn::LoadU(counts, rows.squares + x), hn::Mul(change, hn::Add(in, out))), counts,
                   rows.squares + x);
    }
    const Counts cap = hn::Set(counts, screen.cap);
    const Counts below_cap_squared = hn::Set(counts, static_cast<uint16_t>(screen.cap * screen.cap - 1));
    const Counts greatest_factor = hn::Set(counts, static_cast<uint16_t>(UINT16_MAX / screen.per_area));
    size_t count = 0;
    for (size_t first = 0; first < width; first += count_lanes) {
        const Counts x = add_counts<Side>(rows.sums + first - Side / 2);
        const Counts y = add_counts<Side>(rows.squares + first - Side / 2);
        const Counts factor = hn::Min(hn::SaturatedAdd(x, hn::Set(counts, screen.background)), greatest_factor);
        const Counts raised = hn::ShiftLeft<5>(x);
        const Counts needed = hn::MulHigh(raised, hn::Mul(factor, hn::Set(counts, screen.per_area)));
        const auto level = hn::Eq(hn::SaturatedSub(y, hn::Min(needed, below_cap_squared)), hn::Zero(counts));
        if (HWY_LIKELY(hn::AllTrue(counts, level))) continue;

        const Counts pixel = hn::LoadU(counts, rows.middle + first);
        const Counts excess = hn::ShiftLeft<5>(hn::SaturatedSub(hn::Mul(pixel, hn::Set(counts, Side * Side)), x));
        const auto weak =
            hn::Or(hn::Eq(excess, hn::Zero(counts)),
                   hn::Lt(hn::MulHigh(excess, excess), hn::MulHigh(raised, hn::Set(counts, screen.strong))));
        const auto refused = hn::Or(level, hn::AndNot(hn::Eq(pixel, cap), weak));
        std::array<uint8_t, 8> bytes{};
        hn::StoreMaskBits(counts, hn::Not(refused), bytes.data());
        for (auto bits = std::bit_cast<uint64_t>(bytes); bits != 0; bits &= bits - 1)
            found[count++] = static_cast<uint32_t>(first) + static_cast<uint32_t>(std::countr_zero(bits));
    }
    return count;
}

size_t slide_and_screen_any(int half, const LowCountRow::Screen& screen, const LowCountRow::Rows& rows, size_t width,
                            uint32_t* found) {
    constexpr std::array by_half{slide_and_screen<3>,  slide_and_screen<5>,  slide_and_screen<7>, slide_and_screen<9>,
                                 slide_and_screen<11>, slide_and_screen<13>, slide_and_screen<15>};
    return by_half.at(static_cast<size_t>(half - 1))(screen, rows, width, found);
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(cap_any);
HWY_EXPORT(slide_and_screen_any);

namespace {

constexpr size_t line_bytes = 64;
/// Of zeros before each row, and so after the row before it. It is a line of the cache, and no vector is longer.
constexpr size_t margin = line_bytes / sizeof(uint16_t);

LowCountRow::Screen screen_for(const SpotSettings& settings) {
    const double area = settings.window_px * settings.window_px;
    const auto floored = [](double value) {
        return static_cast<uint16_t>(std::min<double>(value * (1 - 1e-9), UINT16_MAX));
    };
    return {floored(std::min(std::sqrt(65535 / area), 2047 / area)), floored(2048 / area),
            floored(settings.gain * (area - 1 + settings.sigma_background * std::sqrt(2 * (area - 1)))),
            floored(32 * settings.sigma_strong * settings.sigma_strong * settings.gain * area)};
}

}  // namespace

LowCountRow::LowCountRow(uint32_t width, const SpotSettings& settings)
    : width_{width},
      half_{settings.window_px / 2},
      screen_{screen_for(settings)},
      pitch_{(width + 2 * margin - 1) / margin * margin},
      memory_(pitch_ * static_cast<size_t>(settings.window_px + 3) + 2 * margin),
      columns_(pitch_) {}

uint16_t* LowCountRow::row_of_memory(int index) {
    const size_t skew = reinterpret_cast<uintptr_t>(memory_.data()) % line_bytes / sizeof(uint16_t);
    return memory_.data() + 2 * margin - skew + static_cast<size_t>(index) * pitch_;
}

std::span<const uint32_t> LowCountRow::step_to(const Image& image, int y) {
    const int ring = 2 * half_ + 2;
    const auto capped = [&](int row) { return row_of_memory(2 + (row + 2 * ring) % ring); };
    const int entering = y + half_;
    if (entering >= 0 && entering < static_cast<int>(image.height)) {
        HWY_DYNAMIC_DISPATCH(cap_any)(image, entering, screen_.cap, capped(entering));
    } else {
        std::fill_n(capped(entering), width_, 0);
    }
    const Rows rows{capped(entering), capped(y), capped(y - half_ - 1), row_of_memory(0), row_of_memory(1)};
    return {columns_.data(), HWY_DYNAMIC_DISPATCH(slide_and_screen_any)(half_, screen_, rows, width_, columns_.data())};
}

std::span<const uint32_t> LowCountRow::screen(const Image& image, int y) {
    if (std::exchange(next_row_, y + 1) != y || y == 0) {
        std::ranges::fill(memory_, 0);
        for (int row = y - 2 * half_; row < y; ++row) step_to(image, row);
    }
    return step_to(image, y);
}

}  // namespace beambroker
#endif
