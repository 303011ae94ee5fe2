#pragma once

#include <algorithm>
#include <limits>

#include "analysis/azint/sums.hpp"
#include "analysis/settings.hpp"

/// The scatter of a bin's corrected pixels, and sigma clipping. Corrections differ along a ring, so these need further
/// passes over the image. Both engines take the same steps, in the order that `refine` gives.
namespace beambroker::azint {

/// A pixel's squared residual is a fixed-point number of three 32-bit words, each summed by itself.
constexpr uint32_t scatter_words = 3;

struct Interval {
    double low = -std::numeric_limits<double>::max();
    double high = std::numeric_limits<double>::max();

    BB_HOST_DEVICE bool holds(double signal, double weight) const {
        return signal >= low * weight && signal <= high * weight;
    }
};

/// Of one group of cells.
struct ClipState {
    Moments moments;
    Interval kept;
    Interval kept_before;
};

/// The working memory of one refinement, where the engine can use it.
struct Refinement {
    TableView tables;
    uint32_t groups;
    uint64_t* sums;     ///< a copy of the frame's, in which discarded pixels count as lost
    uint64_t* scatter;  ///< `scatter_words` arrays, each with a value per cell
    ClipState* states;

    BB_HOST_DEVICE uint32_t group_of(uint32_t cell) const { return groups == tables.cells ? cell : cell % groups; }

    // The steps for a group.

    BB_HOST_DEVICE void measure(uint32_t group, bool first) const {
        if (first) states[group] = {};
        states[group].moments = moments_of(tables, sums, group, groups);
    }

    BB_HOST_DEVICE void take_scatter(uint32_t group) const {
        double total = 0;
        for (uint32_t word = scatter_words; word-- > 0;) {
            uint64_t sum = 0;
            for (uint32_t cell = group; cell < tables.cells; cell += groups) sum += scatter[word * tables.cells + cell];
            total = total * 0x1p32 + static_cast<double>(sum);
        }
        states[group].moments.variance = total * 0x1p-24;
    }

    BB_HOST_DEVICE void narrow(uint32_t group, double sigmas) const {
        ClipState& state = states[group];
        state.kept_before = state.kept;
        if (state.moments.empty()) return;
        const double pixels = std::max(static_cast<double>(state.moments.pixels), 3.0);
        const double chauvenet = std::sqrt(2 * logarithm(pixels / 2.5066282746310002));
        const double mean = state.moments.mean();
        const double reach = state.moments.spread() * std::max(sigmas, chauvenet) + 1e-12 * std::abs(mean);
        state.kept = {std::max(state.kept.low, mean - reach), std::min(state.kept.high, mean + reach)};
    }

    // The steps for a valid pixel.

    /// Calls `add(word, uint32_t)`.
    template <class Add>
    BB_HOST_DEVICE void add_scatter(uint32_t pixel, uint32_t cell, int64_t value, const Add& add) const {
        const ClipState& state = states[group_of(cell)];
        const double signal = tables.signal_of(pixel, value);
        const double weight = tables.weight_of(pixel);
        if (state.moments.empty() || !state.kept.holds(signal, weight)) return;
        const double residual = signal - weight * state.moments.mean();
        double rest = std::ceil(std::min(residual * residual, 0x1p70) * 0x1p24);
        for (uint32_t word = 0; rest > 0; ++word) {
            const double higher = std::floor(rest * 0x1p-32);
            add(word, static_cast<uint32_t>(rest - higher * 0x1p32));
            rest = higher;
        }
    }

    /// Calls `add(Sum, uint64_t)`, with amounts that may wrap round.
    template <class Add>
    BB_HOST_DEVICE void discard(uint32_t pixel, uint32_t cell, int64_t value, const Add& add) const {
        const ClipState& state = states[group_of(cell)];
        const double signal = tables.signal_of(pixel, value);
        const double weight = tables.weight_of(pixel);
        if (state.kept.holds(signal, weight) || !state.kept_before.holds(signal, weight)) return;
        add(value < 0 ? negative_counts : positive_counts, static_cast<uint64_t>(value < 0 ? value : -value));
        tables.lose(pixel, add);
    }

private:
    /// For x ≥ 1, from plain arithmetic, since log() rounds differently on the two processors.
    BB_HOST_DEVICE static double logarithm(double x) {
        int doublings = 0;
        const double fraction = std::frexp(x, &doublings);
        const double ratio = (fraction - 1) / (fraction + 1);
        double series = 0;
        for (int power = 31; power > 0; power -= 2) series = series * ratio * ratio + 1.0 / power;
        return 2 * ratio * series + doublings * 0.6931471805599453;
    }
};

/// Leaves in each group's state the moments of the pixels that `clip.passes` rounds keep.
template <class Steps>
void refine(const ClipSettings& clip, const Steps& steps) {
    for (int pass = 0;; ++pass) {
        const bool last = pass == clip.passes;
        steps.measure(pass == 0);
        if (clip.error_model == ErrorModel::azimuthal || (clip.error_model == ErrorModel::hybrid && !last)) {
            steps.measure_scatter();
        }
        if (last) return;
        steps.discard(clip.sigma);
    }
}

}  // namespace beambroker::azint
