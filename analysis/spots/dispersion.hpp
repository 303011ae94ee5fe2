#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/settings.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

/// Sums over some pixels, in two words that can be added and subtracted as a window slides. `packed` holds, from
/// its low end, the sum of the values, the number of valid pixels, and how many of them were too large to be summed.
struct WindowSums {
    uint32_t packed;
    uint32_t squares;

    BB_HOST_DEVICE WindowSums operator+(WindowSums other) const {
        return {packed + other.packed, squares + other.squares};
    }
    BB_HOST_DEVICE WindowSums operator-(WindowSums other) const {
        return {packed - other.packed, squares - other.squares};
    }
};

/// The dispersion test, for both engines. With m valid pixels in the window, x their sum and y their sum of squares,
/// a pixel p is strong when the window's variance is more than Poisson noise explains, and p stands above its mean:
///
///     m·y − x² > gain·x·(m − 1 + σ_background·√(2(m − 1)))   and   m·p − x > σ_strong·√(gain·x·m)
///
/// Engines slide WindowSums over the image and screen every pixel with `may_be_strong`, which is cheap and errs only
/// towards yes. The few that pass go to `is_strong`, whose sums are exact for all 32-bit values.
class Dispersion {
public:
    Dispersion(const SpotSettings& settings, const Image& image)
        : image_{image},
          half_{settings.window_px / 2},
          threshold_{settings.count_threshold},
          gain_{settings.gain},
          sigma_background_{settings.sigma_background},
          sigma_strong_{settings.sigma_strong} {
        const auto area = static_cast<uint32_t>(settings.window_px * settings.window_px);
        const auto count_bits = static_cast<uint32_t>(std::bit_width(area));
        sum_bits_ = 32 - 2 * count_bits;
        sum_mask_ = (1U << sum_bits_) - 1;
        one_large_ = 1U << (32 - count_bits);
        largest_ = std::min(sum_mask_ / area, static_cast<uint32_t>(std::sqrt(0xFFFFFFFFU / area)));
        bias_ = image.range.low < 0 ? largest_ / 4 : 0;
        // The factor on x above is concave in m and 0 at m = 1, so the line to its value at a full window lies under
        // it.
        const double slope = gain_ * (1 + sigma_background_ * std::sqrt(2.0 / (area - 1)));
        slope_ = static_cast<uint32_t>(std::clamp(slope * (1 << slope_bits) - 1, 0.0, double{1 << 22}));
    }

    BB_HOST_DEVICE const Image& image() const { return image_; }

    /// The constants of `sums_of` and `may_be_strong`, for their vector forms.
    struct Packing {
        uint32_t sum_bits, one_large, largest, bias;
        float slope;
    };
    Packing packing() const {
        return {sum_bits_, one_large_, largest_, bias_, static_cast<float>(slope_) / (1 << slope_bits)};
    }

    template <class Bits>
    BB_HOST_DEVICE WindowSums sums_of(Bits bits) const {
        const auto low = static_cast<uint32_t>(image_.range.low);
        const uint32_t biased = static_cast<Bits>(bits - low) + low + bias_;
        const bool valid = image_.range.contains(bits);
        const uint32_t value = valid && biased <= largest_ ? biased : 0;
        const uint32_t counted = biased <= largest_ ? sum_mask_ + 1 : one_large_;
        return {value + (valid ? counted : 0), value * value};
    }

    /// Makes `is_strong` add the window up itself.
    BB_HOST_DEVICE WindowSums unknown_sums() const { return {one_large_, 0}; }

    BB_HOST_DEVICE bool may_be_strong(WindowSums window) const {
        const uint32_t m = window.packed >> sum_bits_;
        const uint32_t x = window.packed & sum_mask_;
        const uint32_t factor = (m - 1) * slope_ >> slope_bits;
        // m·y − x² is the same with and without the bias.
        return static_cast<bool>(
            static_cast<int>(window.packed >= one_large_) |
            static_cast<int>(uint64_t{m} * window.squares > uint64_t{x} * x + uint64_t{x - m * bias_} * factor));
    }

    /// `Half` is half the window's side, if that is known when compiling.
    template <class Bits, int Half = 0>
    BB_HOST_DEVICE bool is_strong(WindowSums window, int x, int y) const {
        const Bits bits = image_.as<Bits>()[y * image_.width + x];
        if (!is_above_threshold(bits)) return false;
        const PixelWindow whole{0, 0, image_.width, image_.height};
        return stands_out(bits, window.packed < one_large_ ? unpack(window) : add_up_window<Bits, Half>(whole, x, y));
    }

    /// With the window cut to a part of the image.
    template <class Bits>
    BB_HOST_DEVICE bool is_strong_within(const PixelWindow& part, uint32_t x, uint32_t y) const {
        const Bits bits = image_.as<Bits>()[y * image_.width + x];
        return is_above_threshold(bits) &&
               stands_out(bits, add_up_window<Bits, 0>(part, static_cast<int>(x), static_cast<int>(y)));
    }

private:
    static constexpr int slope_bits = 8;

    struct Moments {
        int64_t m;
        int64_t x;
        double spread;  ///< m·y − x², rounded only after the subtraction
    };

    template <class Bits>
    BB_HOST_DEVICE bool is_above_threshold(Bits bits) const {
        return image_.range.contains(bits) && image_.range.value(bits) > threshold_;
    }

    template <class Bits>
    BB_HOST_DEVICE bool stands_out(Bits bits, const Moments& moments) const {
        const int64_t excess = moments.m * image_.range.value(bits) - moments.x;
        if (moments.m < 2 || moments.x < 0 || excess <= 0) return false;

        const auto m = static_cast<double>(moments.m);
        const double noise = gain_ * static_cast<double>(moments.x);
        return static_cast<double>(excess) > sigma_strong_ * std::sqrt(noise * m) &&
               moments.spread > noise * (m - 1 + sigma_background_ * std::sqrt(2 * (m - 1)));
    }

    BB_HOST_DEVICE Moments unpack(WindowSums window) const {
        const int64_t m = window.packed >> sum_bits_;
        const int64_t x = window.packed & sum_mask_;
        return {m, x - m * bias_, static_cast<double>(m * window.squares - x * x)};
    }

    template <class Bits, int Half>
    BB_HOST_DEVICE Moments add_up_window(const PixelWindow& part, int center_x, int center_y) const {
        using Wide = unsigned __int128;
        const int half = Half > 0 ? Half : half_;
        int64_t m = 0;
        int64_t sum = 0;
        std::conditional_t<sizeof(Bits) < 4, uint64_t, Wide> squares = 0;
        const int last_y = std::min(center_y + half, static_cast<int>(part.bottom()) - 1);
        for (int y = std::max(center_y - half, static_cast<int>(part.y)); y <= last_y; ++y) {
            const Bits* const row = image_.as<Bits>() + y * image_.width;
            for (int offset = -half; offset <= half; ++offset) {
                const auto x = static_cast<uint32_t>(center_x + offset);
                const Bits bits = x - part.x < part.width ? row[x] : static_cast<Bits>(image_.range.blank);
                const bool is_valid = image_.range.contains(bits);
                const int64_t value = is_valid ? image_.range.value(bits) : 0;
                const uint64_t square = static_cast<uint64_t>(value) * static_cast<uint64_t>(value);
                m += is_valid ? 1 : 0;
                sum += value;
                squares += square;
            }
        }
        const auto size = static_cast<uint64_t>(sum < 0 ? -sum : sum);
        const Wide spread = static_cast<uint64_t>(m) * Wide{squares} - Wide{size} * size;
        return {m, sum,
                static_cast<double>(static_cast<uint64_t>(spread >> 64)) * 0x1p64 +
                    static_cast<double>(static_cast<uint64_t>(spread))};
    }

    Image image_;
    int half_;
    int64_t threshold_;
    double gain_;
    double sigma_background_;
    double sigma_strong_;

    uint32_t sum_bits_ = 0;
    uint32_t sum_mask_ = 0;
    uint32_t one_large_ = 0;  ///< what a pixel that is too large adds to `packed`
    uint32_t largest_ = 0;    ///< the greatest biased value whose sums cannot overflow
    uint32_t bias_ = 0;       ///< added to every value, so that small negative ones can be summed too
    uint32_t slope_ = 0;
};

}  // namespace beambroker
