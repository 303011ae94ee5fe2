#pragma once

#include <cmath>

#include "analysis/azint/sums.hpp"
#include "analysis/stage.hpp"

/// The sums over one reflection's pixels, for both processors. They are done by a team, which is one thread on the CPU
/// and a warp on the GPU. It has:
///
///     for_each(width, height, visit)      // calls visit(x, y) once for each, on any of its threads
///     int64_t total(int64_t)              // over its threads
///     uint32_t set_bits(word, bits)       // gives the word as it was
namespace beambroker::integration {

struct Place {
    float x_px;
    float y_px;
};

/// A pixel counts as 1 where the background is taken to be flat, and otherwise as its ring's level.
struct DiscSums {
    enum class Quality : int32_t { good, overloaded, unusable };

    int64_t disc_counts;
    int64_t disc_weight;
    int64_t ring_counts;
    int64_t ring_weight;
    int32_t disc_pixels;
    Quality quality;
};

struct DiscTask {
    // Four bits for each pixel.
    static constexpr uint32_t near_a_spot = 1;
    static constexpr uint32_t in_one_disc = 2;
    static constexpr uint32_t in_two_discs = 4;
    static size_t mark_words(size_t pixels) { return pixels / 8 + 1; }

    static constexpr int least_background_pixels = 10;
    static constexpr int clipping_rounds = 3;

    Image image;
    float radius_px;
    float inner_px;
    float outer_px;
    float gain;
    uint32_t* marks;
    const uint16_t* cell;    ///< for each pixel; null where the background is taken to be flat
    const uint32_t* levels;  ///< for each cell; 0 where it is not known

    /// `is_disc` is false for a spot that is only to be kept out of backgrounds.
    template <class Team>
    BB_HOST_DEVICE void mark(const Team& team, Place place, bool is_disc) const {
        // Discs that only touch hold nothing of each other's reflections.
        const float core_px = radius_px - 0.5F;
        within(team, place, inner_px, [&](int64_t pixel, float squared_distance) {
            if (pixel < 0) return;
            const uint32_t shift = pixel % 8 * 4;
            const uint32_t in_disc = is_disc && squared_distance <= core_px * core_px ? in_one_disc : 0;
            const uint32_t before = team.set_bits(marks + pixel / 8, (near_a_spot | in_disc) << shift);
            if ((before >> shift & in_disc) != 0) team.set_bits(marks + pixel / 8, in_two_discs << shift);
        });
    }

    /// Once all places are marked.
    template <class Bits, class Team>
    BB_HOST_DEVICE DiscSums sum(const Team& team, Place place) const {
        int64_t counts = 0, weight = 0, pixels = 0, saturated = 0, spoilt = 0, off_the_rings = 0;
        within(team, place, radius_px, [&](int64_t pixel, float /*squared_distance*/) {
            if (pixel < 0 || (marks_of(pixel) & in_two_discs) != 0) {
                ++spoilt;
                return;
            }
            const Bits bits = image.as<Bits>()[pixel];
            const int64_t value = image.range.value(bits);
            if (!image.range.contains(bits)) {
                ++(value > image.range.high && bits != static_cast<Bits>(image.range.blank) ? saturated : spoilt);
                return;
            }
            const uint32_t level = cell != nullptr ? level_of(pixel) : 0;
            counts += value;
            weight += level;
            off_the_rings += level == 0 ? 1 : 0;
            ++pixels;
        });
        DiscSums sums{};
        sums.quality = DiscSums::Quality::unusable;
        if (team.total(spoilt) > 0) return sums;
        const bool flat = cell == nullptr || team.total(off_the_rings) > 0;
        sums.disc_counts = team.total(counts);
        sums.disc_pixels = static_cast<int32_t>(team.total(pixels));
        sums.disc_weight = flat ? sums.disc_pixels : team.total(weight);
        if (!sum_background<Bits>(team, place, flat, sums)) return sums;
        sums.quality = team.total(saturated) > 0 ? DiscSums::Quality::overloaded : DiscSums::Quality::good;
        return sums;
    }

private:
    BB_HOST_DEVICE uint32_t marks_of(int64_t pixel) const { return marks[pixel / 8] >> (pixel % 8 * 4); }
    BB_HOST_DEVICE uint32_t level_of(int64_t pixel) const {
        return cell[pixel] == azint::no_cell ? 0 : levels[cell[pixel]];
    }

    /// Visits the pixels whose centres are that near, with -1 for those beyond the image.
    template <class Team, class Visit>
    BB_HOST_DEVICE void within(const Team& team, Place place, float reach_px, const Visit& visit) const {
        const int left = static_cast<int>(ceilf(place.x_px - 0.5F - reach_px));
        const int top = static_cast<int>(ceilf(place.y_px - 0.5F - reach_px));
        const int side = static_cast<int>(2 * reach_px) + 1;
        team.for_each(side, side, [&](int column, int row) {
            const int x = left + column;
            const int y = top + row;
            const float across = static_cast<float>(x) + 0.5F - place.x_px;
            const float down = static_cast<float>(y) + 0.5F - place.y_px;
            const float squared_distance = across * across + down * down;
            if (squared_distance > reach_px * reach_px) return;
            const bool inside = static_cast<uint32_t>(x) < image.width && static_cast<uint32_t>(y) < image.height;
            visit(inside ? int64_t{y} * image.width + x : -1, squared_distance);
        });
    }

    /// A pixel is left out if it is so far above what the others predict that counting would give it less than once in
    /// a million, so clipping takes nothing from a true background.
    template <class Bits, class Team>
    BB_HOST_DEVICE bool sum_background(const Team& team, Place place, bool flat, DiscSums& sums) const {
        const auto limit_for = [&](float expected) { return expected + 5 * sqrtf(gain * expected) + 5 * gain; };
        float per_weight = 0;
        for (int round = 0; round < clipping_rounds; ++round) {
            int64_t counts = 0, weight = 0, pixels = 0;
            int64_t brightest = 0;
            const float flat_limit = limit_for(per_weight);
            within(team, place, outer_px, [&](int64_t pixel, float /*squared_distance*/) {
                if (pixel < 0 || (marks_of(pixel) & near_a_spot) != 0) return;
                const Bits bits = image.as<Bits>()[pixel];
                const uint32_t level = flat ? 1 : level_of(pixel);
                if (level == 0 || !image.range.contains(bits)) return;
                const int64_t value = image.range.value(bits);
                const float limit = flat ? flat_limit : limit_for(per_weight * static_cast<float>(level));
                if (round > 0 && static_cast<float>(value) > limit) return;
                counts += value;
                weight += level;
                brightest = value > brightest ? value : brightest;
                ++pixels;
            });
            if (team.total(pixels) < least_background_pixels) return false;
            const int64_t before = sums.ring_weight;
            sums.ring_counts = team.total(counts);
            sums.ring_weight = team.total(weight);
            per_weight = fmaxf(static_cast<float>(sums.ring_counts) / static_cast<float>(sums.ring_weight), 0);
            const bool all_stay =
                team.total(static_cast<float>(brightest) > limit_for(flat ? per_weight : 0) ? 1 : 0) == 0;
            if (all_stay || sums.ring_weight == before) break;
        }
        return true;
    }
};

}  // namespace beambroker::integration
