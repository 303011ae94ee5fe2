#pragma once

#include <cmath>

#include "analysis/azint/sums.hpp"
#include "analysis/crystallography/integrate/region.hpp"
#include "analysis/stage.hpp"

/// The sums over one reflection's pixels, for both processors. They are done by a team, which is one thread on the CPU
/// and a warp on the GPU. It has:
///
///     for_each(width, height, visit)      // calls visit(x, y) once for each, on any of its threads
///     int64_t total(int64_t)              // over its threads
///     uint32_t set_bits(word, bits)       // gives the word as it was
///     raise(word, value)                  // to at least that
namespace beambroker::integration {

// NOLINTBEGIN(modernize-avoid-c-arrays): the device has no std::array
struct RegionTask {
    // Four bits for each pixel.
    static constexpr uint32_t near_a_spot = 1;
    static constexpr uint32_t in_one_core = 2;
    static constexpr uint32_t in_two_cores = 4;
    static size_t mark_words(size_t pixels) { return pixels / 8 + 1; }
    /// Claims carry their turn in their highest bits, so those of earlier turns lose, and need not be wiped until this.
    static constexpr uint32_t turns = 1U << 12;

    static constexpr int least_background_pixels = 10;
    static constexpr int clipping_rounds = 3;
    static constexpr int sectors = RegionSums::sectors;

    Image image;
    PanelMap panels;
    float least_radius_px;
    float inner_margin_px;  ///< from a region to its ring
    float outer_margin_px;
    float gain;
    uint32_t* marks;
    uint32_t* claims;        ///< the best for each pixel
    uint32_t turn;           ///< from 1
    const uint16_t* cell;    ///< for each pixel; null where the background is taken to be flat
    const uint32_t* levels;  ///< for each cell; 0 where it is not known

    /// Only predicted reflections have a core, and two whose cores overlap cannot be told apart.
    template <class Team>
    BB_HOST_DEVICE void mark(const Team& team, const Ellipse& region, bool has_core) const {
        const float core_px = least_radius_px - 0.5F;
        const Metric metric{region, 0};
        within(team, region, inner_margin_px, [&](const Visited& at) {
            if (at.pixel < 0) return;
            const uint32_t shift = at.pixel % 8 * 4;
            const uint32_t in_core = has_core && at.squared_px() <= core_px * core_px ? in_one_core : 0;
            const uint32_t before = team.set_bits(marks + at.pixel / 8, (near_a_spot | in_core) << shift);
            if ((before >> shift & in_core) != 0) team.set_bits(marks + at.pixel / 8, in_two_cores << shift);
            const float depth = metric.squared_share(at.across, at.down);
            if (region.rank != Ellipse::Rank::none && depth <= 1) team.raise(claims + at.pixel, claim(region, depth));
        });
    }

    /// Once all regions are marked. A region does without pixels at its rim that are invalid or another's, but not
    /// without any that may hold more than a few percent of its counts.
    template <class Bits, class Team>
    BB_HOST_DEVICE RegionSums sum(const Team& team, const Ellipse& region) const {
        constexpr float needed_from_others = 0.5F * 0.5F;
        constexpr float needed_valid = 2.0F / 3 * 2.0F / 3;
        int64_t counts = 0, weight = 0, pixels = 0, saturated = 0, spoilt = 0, off_the_rings = 0;
        ProfileSums profile{};
        const Metric in_sigmas{region, region.long_sigma_px, region.short_sigma_px};
        within(team, region, 0, [&](const Visited& at) {
            const bool central = at.squared_px() <= least_radius_px * least_radius_px;
            const int lacking = central || at.squared_share < needed_valid ? 1 : 0;
            if (at.pixel < 0) {
                spoilt += lacking;
                return;
            }
            if (central && (marks_of(at.pixel) & in_two_cores) != 0) ++spoilt;
            if (!owns(region, at)) {
                spoilt += at.squared_share < needed_from_others ? 1 : 0;
                return;
            }
            const Bits bits = image.as<Bits>()[at.pixel];
            const int64_t value = image.range.value(bits);
            if (!image.range.contains(bits)) {
                const bool is_saturated = value > image.range.high && bits != static_cast<Bits>(image.range.blank);
                saturated += is_saturated ? 1 : 0;
                spoilt += is_saturated ? 0 : lacking;
                return;
            }
            const uint32_t level = cell != nullptr ? level_of(at.pixel) : 0;
            counts += value;
            weight += level;
            off_the_rings += level == 0 ? 1 : 0;
            ++pixels;
            profile.add(height_at(in_sigmas.squared_share(at.across, at.down)), value, level);
        });
        RegionSums sums{};
        sums.quality = RegionSums::Quality::unusable;
        if (team.total(spoilt) > 0) return sums;
        const bool flat = cell == nullptr || team.total(off_the_rings) > 0;
        sums.counts = team.total(counts);
        sums.pixels = static_cast<int32_t>(team.total(pixels));
        sums.weight = flat ? sums.pixels : team.total(weight);
        sums.profile = {team.total(profile.h),  team.total(profile.e),   team.total(profile.eh),
                        team.total(profile.ee), team.total(profile.eeh), team.total(profile.counts)};
        sums.profile.weight = flat ? sums.profile.e : team.total(profile.weight);
        if (!sum_background<Bits>(team, region, flat, sums)) return sums;
        sums.quality = team.total(saturated) > 0 ? RegionSums::Quality::overloaded : RegionSums::Quality::good;
        return sums;
    }

    template <class Bits, class Team>
    BB_HOST_DEVICE RegionMoments measure(const Team& team, const Ellipse& region) const {
        RegionMoments moments{sum<Bits>(team, region), {}, {}};
        if (moments.sums.quality != RegionSums::Quality::good) return moments;
        const auto centre_x = static_cast<int>(floorf(region.x_px));
        const auto centre_y = static_cast<int>(floorf(region.y_px));
        within(team, region, 0, [&](const Visited& at) {
            if (at.pixel < 0 || !owns(region, at) || !image.range.contains(image.as<Bits>()[at.pixel])) return;
            const int64_t value = image.range.value(image.as<Bits>()[at.pixel]);
            const int x = at.x - centre_x;
            const int y = at.y - centre_y;
            const int factors[RegionMoments::terms]{1, x, y, x * x, x * y, y * y};
            for (int term = 0; term < RegionMoments::terms; ++term) {
                moments.of_counts[term] += value * factors[term];
                moments.of_pixels[term] += factors[term];
            }
        });
        for (int term = 0; term < RegionMoments::terms; ++term) {
            moments.of_counts[term] = team.total(moments.of_counts[term]);
            moments.of_pixels[term] = team.total(moments.of_pixels[term]);
        }
        return moments;
    }

private:
    /// Of an ellipse that lies as the region does.
    struct Metric {
        BB_HOST_DEVICE Metric(const Ellipse& region, float long_px, float short_px)
            : long_x{region.long_x / long_px},
              long_y{region.long_y / long_px},
              short_x{-region.long_y / short_px},
              short_y{region.long_x / short_px} {}
        BB_HOST_DEVICE Metric(const Ellipse& region, float margin_px)
            : Metric{region, region.long_px + margin_px, region.short_px + margin_px} {}

        /// Of the way from the centre to the edge.
        BB_HOST_DEVICE float squared_share(float across, float down) const {
            const float along = across * long_x + down * long_y;
            const float athwart = across * short_x + down * short_y;
            return along * along + athwart * athwart;
        }

        float long_x, long_y, short_x, short_y;
    };

    struct Visited {
        int64_t pixel;  ///< -1 beyond the region's panel
        int x, y;
        float across, down;  ///< from the region's centre
        float squared_share;

        BB_HOST_DEVICE float squared_px() const { return across * across + down * down; }
        BB_HOST_DEVICE int sector() const {
            return (across < 0 ? 4 : 0) + (down < 0 ? 2 : 0) + (fabsf(across) < fabsf(down) ? 1 : 0);
        }
    };

    /// A Gaussian as the limit of (1 - x / n)^n, since the processors' exponentials round differently.
    BB_HOST_DEVICE static float height_at(float squared_sigmas) {
        float height = fmaxf(1 - squared_sigmas / 128, 0);
        for (int power = 1; power < 64; power *= 2) height *= height;
        return height;
    }

    BB_HOST_DEVICE uint32_t marks_of(int64_t pixel) const { return marks[pixel / 8] >> (pixel % 8 * 4); }
    BB_HOST_DEVICE uint32_t level_of(int64_t pixel) const {
        return cell[pixel] == azint::no_cell ? 0 : levels[cell[pixel]];
    }
    BB_HOST_DEVICE uint32_t claim(const Ellipse& region, float squared_share) const {
        return turn << 20 | static_cast<uint32_t>(region.rank) << 18 |
               static_cast<uint32_t>((1 - squared_share) * 0x1p17F);
    }
    BB_HOST_DEVICE bool owns(const Ellipse& region, const Visited& at) const {
        return claims[at.pixel] == claim(region, at.squared_share);
    }

    /// Visits the pixels of the region and of a margin round it.
    template <class Team, class Visit>
    BB_HOST_DEVICE void within(const Team& team, const Ellipse& region, float margin_px, const Visit& visit) const {
        const Metric metric{region, margin_px};
        const auto reach_px = [&](float long_part, float short_part) {
            const float by_long = (region.long_px + margin_px) * long_part;
            const float by_short = (region.short_px + margin_px) * short_part;
            return sqrtf(by_long * by_long + by_short * by_short);
        };
        const float half_width = reach_px(region.long_x, region.long_y);
        const float half_height = reach_px(region.long_y, region.long_x);
        const int left = static_cast<int>(ceilf(region.x_px - 0.5F - half_width));
        const int top = static_cast<int>(ceilf(region.y_px - 0.5F - half_height));
        const PixelWindow window =
            panels.window_at(static_cast<uint32_t>(fmaxf(region.x_px, 0)), static_cast<uint32_t>(fmaxf(region.y_px, 0)),
                             image.width, image.height);
        team.for_each(static_cast<int>(2 * half_width) + 1, static_cast<int>(2 * half_height) + 1,
                      [&](int column, int row) {
                          const int x = left + column;
                          const int y = top + row;
                          const float across = static_cast<float>(x) + 0.5F - region.x_px;
                          const float down = static_cast<float>(y) + 0.5F - region.y_px;
                          const float squared_share = metric.squared_share(across, down);
                          if (squared_share > 1) return;
                          const bool inside = window.contains(static_cast<uint32_t>(x), static_cast<uint32_t>(y));
                          visit(Visited{inside ? int64_t{y} * image.width + x : -1, x, y, across, down, squared_share});
                      });
    }

    /// A pixel is left out if it is so far above what the others predict that counting would give it less than once in
    /// a million, so clipping takes nothing from a true background.
    template <class Bits, class Team>
    BB_HOST_DEVICE bool sum_background(const Team& team, const Ellipse& region, bool flat, RegionSums& sums) const {
        const auto limit_for = [&](float expected) { return expected + 5 * sqrtf(gain * expected) + 5 * gain; };
        float per_weight = 0;
        float shortfalls[sectors]{};  // of each sector's weight, from an eighth of the ring's
        for (int round = 0; round < clipping_rounds; ++round) {
            int64_t counts[sectors]{}, weights[sectors]{};
            int64_t pixels = 0, brightest = 0;
            const float flat_limit = limit_for(per_weight);
            within(team, region, outer_margin_px, [&](const Visited& at) {
                if (at.pixel < 0 || (marks_of(at.pixel) & near_a_spot) != 0) return;
                const Bits bits = image.as<Bits>()[at.pixel];
                const uint32_t level = flat ? 1 : level_of(at.pixel);
                if (level == 0 || !image.range.contains(bits)) return;
                const int64_t value = image.range.value(bits);
                const float limit = flat ? flat_limit : limit_for(per_weight * static_cast<float>(level));
                if (round > 0 && static_cast<float>(value) > limit) return;
                counts[at.sector()] += value;
                weights[at.sector()] += level;
                brightest = value > brightest ? value : brightest;
                ++pixels;
            });
            if (team.total(pixels) < least_background_pixels) return false;
            const int64_t before = sums.ring_weight;
            sums.ring_counts = sums.ring_weight = 0;
            for (int i = 0; i < sectors; ++i) {
                sums.ring_counts += counts[i] = team.total(counts[i]);
                sums.ring_weight += weights[i] = team.total(weights[i]);
            }
            per_weight = fmaxf(static_cast<float>(sums.ring_counts) / static_cast<float>(sums.ring_weight), 0);
            // Before clipping, which would take the lit side of a shadow's edge for outliers.
            for (int i = 0; i < sectors && round == 0; ++i) {
                sums.ring_sectors[i] = static_cast<float>(counts[i]);
                shortfalls[i] = static_cast<float>(sums.ring_weight) / sectors - static_cast<float>(weights[i]);
            }
            const bool all_stay =
                team.total(static_cast<float>(brightest) > limit_for(flat ? per_weight : 0) ? 1 : 0) == 0;
            if (all_stay || sums.ring_weight == before) break;
        }
        // They are made up at the clipped level, or a zinger would make the ring look uneven.
        for (int i = 0; i < sectors; ++i) sums.ring_sectors[i] += per_weight * shortfalls[i];
        return true;
    }
};
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace beambroker::integration
