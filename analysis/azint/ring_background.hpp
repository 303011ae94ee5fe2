#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "analysis/settings.hpp"
#include "core/host_device.hpp"
#include "core/pixels.hpp"

/// The background of each ring, with the spots clipped away. The pass that makes the profile also makes a histogram of
/// each ring's raw values, and every round of clipping reads that instead of the image.
namespace beambroker::azint {

/// Exact sums over some pixels.
struct RawSums {
    uint64_t pixels;
    int64_t sum;
    unsigned __int128 squares;

    BB_HOST_DEVICE RawSums operator+(const RawSums& other) const {
        return {pixels + other.pixels, sum + other.sum, squares + other.squares};
    }

    /// What one level adds to a round of clipping: its sums if it is kept, and its pixels if not. A coarse level is
    /// kept or clipped whole, by its mean.
    BB_HOST_DEVICE RawSums split_at(uint32_t cut) const {
        return sum > static_cast<int64_t>(pixels * cut) ? RawSums{pixels, 0, 0} : RawSums{0, sum, squares};
    }
};

/// Each value from 1 to 31 has a level of its own, which is one word: a count. Zeros are not counted. Then comes a
/// level for all negative values, and eight for each further octave. Those have three words: the count, and the sums of
/// the values' distances from the level's edge and of their squares, to 16 bits.
class Histogram {
public:
    static constexpr uint32_t exact_levels = 32;
    static constexpr uint32_t most_levels = exact_levels + 1 + 8 * 27;

    explicit Histogram(const PixelRange& range)
        : levels_{range.high < exact_levels ? exact_levels + 1 : level_of(static_cast<uint32_t>(range.high)) + 1} {}

    BB_HOST_DEVICE uint32_t levels() const { return levels_; }
    /// Of one ring.
    BB_HOST_DEVICE uint32_t words() const { return first_word(levels_); }
    BB_HOST_DEVICE static constexpr uint32_t first_word(uint32_t level) {
        return level <= exact_levels ? level : 3 * level - 2 * exact_levels;
    }

    /// Calls `add(word, uint32_t)` for a valid value other than 0.
    template <class Add>
    BB_HOST_DEVICE static void count(int64_t value, const Add& add) {
        if (value > 0 && value < exact_levels) {
            add(static_cast<uint32_t>(value), 1);
            return;
        }
        const uint32_t level = value < 0 ? exact_levels : level_of(static_cast<uint32_t>(value));
        const auto distance = static_cast<uint32_t>(value < 0 ? std::min<int64_t>(-value, 0xFFFF)
                                                              : (value - edge_of(level)) >> shift_of(level));
        add(first_word(level), 1);
        add(first_word(level) + 1, distance);
        add(first_word(level) + 2, distance * distance);
    }

    BB_HOST_DEVICE static RawSums sums_of(const uint64_t* ring, uint32_t level) {
        using Wide = unsigned __int128;
        const uint64_t* words = ring + first_word(level);
        const uint64_t pixels = words[0];
        if (pixels == 0) return {};
        if (level < exact_levels) return {pixels, static_cast<int64_t>(pixels * level), Wide{pixels} * level * level};
        if (level == exact_levels) return {pixels, -static_cast<int64_t>(words[1]), words[2]};
        const uint64_t edge = edge_of(level);
        const uint64_t distances = words[1] << shift_of(level);
        return {pixels, static_cast<int64_t>(pixels * edge + distances),
                Wide{pixels * edge + 2 * distances} * edge + (Wide{words[2]} << (2 * shift_of(level)))};
    }

private:
    BB_HOST_DEVICE static uint32_t level_of(uint32_t value) {
#ifdef __CUDA_ARCH__
        const uint32_t octave = 26 - __clz(value);
#else
        const auto octave = static_cast<uint32_t>(26 - std::countl_zero(value));
#endif
        return exact_levels + 1 + 8 * octave + (value >> (octave + 2) & 7);
    }
    BB_HOST_DEVICE static uint32_t edge_of(uint32_t level) {
        const uint32_t coarse = level - exact_levels - 1;
        return (8 + coarse % 8) << (coarse / 8 + 2);
    }
    BB_HOST_DEVICE static uint32_t shift_of(uint32_t level) {
        const uint32_t width_bits = (level - exact_levels - 1) / 8 + 2;
        return width_bits > 16 ? width_bits - 16 : 0;
    }

    uint32_t levels_;
};

struct RingBackground {
    double mean = 0;  ///< of the raw values
    double deviation = 0;
    uint32_t pixels = 0;
    uint32_t threshold = 0xFFFFFFFF;  ///< a pixel above it is strong
};

/// A pixel is strong above both μ + kσ and the Poisson quantile of μ. The background is what is not strong.
class RingClipper {
public:
    explicit RingClipper(const SpotSettings& settings);

    /// `split(cut)` adds up `split_at(cut)` over the ring's levels.
    template <class Split>
    BB_HOST_DEVICE RingBackground clip(uint64_t valid_pixels, const Split& split) const {
        RingBackground ring;
        for (int round = 0; round < most_rounds; ++round) {
            RawSums kept = split(ring.threshold);
            kept.pixels = valid_pixels - kept.pixels;
            if (kept.pixels == ring.pixels || kept.pixels == 0) break;
            ring = describe(kept);
        }
        ring.threshold = std::max(ring.threshold, least_threshold_);
        return ring;
    }

private:
    static constexpr int most_rounds = 8;

    BB_HOST_DEVICE RingBackground describe(const RawSums& kept) const {
        using Wide = unsigned __int128;
        const auto size = static_cast<uint64_t>(kept.sum < 0 ? -kept.sum : kept.sum);
        const Wide spread = kept.pixels * kept.squares - Wide{size} * size;
        const auto pixels = static_cast<double>(kept.pixels);
        const double mean = static_cast<double>(kept.sum) / pixels;
        const double photons = std::max(mean, 0.0) / gain_;
        const double deviation = std::sqrt(static_cast<double>(static_cast<uint64_t>(spread >> 64)) * 0x1p64 +
                                           static_cast<double>(static_cast<uint64_t>(spread))) /
                                 pixels;
        const double threshold =
            std::max(mean + sigmas_ * std::max(deviation, gain_ * std::sqrt(photons)), gain_ * quantile(photons));
        return {mean, deviation, static_cast<uint32_t>(kept.pixels),
                static_cast<uint32_t>(std::min(threshold, 4294967295.0))};
    }

    /// From a table, since exp() rounds differently on the two processors; beyond it, by Cornish and Fisher.
    BB_HOST_DEVICE double quantile(double mean) const {
        if (mean > greatest_mean_.back()) {
            return std::ceil(mean + normal_quantile_ * std::sqrt(mean) + (normal_quantile_ * normal_quantile_ - 4) / 6);
        }
        uint32_t below = 0;
        for (uint32_t step = table_size / 2; step > 0; step /= 2) {
            if (greatest_mean_[below + step - 1] < mean) below += step;
        }
        return below;
    }

    static constexpr uint32_t table_size = 128;

    double sigmas_;
    double gain_;
    double normal_quantile_ = 0;
    uint32_t least_threshold_;
    std::array<double, table_size> greatest_mean_{};  ///< at which each count is still the quantile
};

}  // namespace beambroker::azint
