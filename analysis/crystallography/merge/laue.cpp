#include "analysis/crystallography/merge/laue.hpp"

#include <algorithm>

namespace beambroker::merging {
namespace {

/// Of pairs of values, taken both ways round.
struct MateCorrelation {
    double pairs = 0, sum = 0, squares = 0, products = 0;
    double orbits = 0;  // that have any, and so the number of independent pairs
    uint32_t last_orbit = UINT32_MAX;

    void add(uint32_t orbit, double one, double other) {
        ++pairs;
        sum += (one + other) / 2;
        squares += (one * one + other * other) / 2;
        products += one * other;
        orbits += std::exchange(last_orbit, orbit) != orbit ? 1 : 0;
    }
    bool is_known() const { return orbits >= 4 && squares * pairs > sum * sum; }
    double shortfall() const { return 1 - (products * pairs - sum * sum) / (squares * pairs - sum * sum); }
    /// If the true correlation is that. Intensities have long tails, so it is more than for normal deviates.
    double error(double correlation) const { return 1.5 * (1.02 - correlation * correlation) / std::sqrt(orbits); }
};

std::vector<MateCorrelation> correlate_mates(const Normalised& sample, const Rotations& rotations,
                                             std::span<const uint8_t> turns) {
    constexpr size_t most_partners = 24;
    std::vector<Normalised::Item> items;
    for (size_t crystal = 0; crystal < turns.size(); ++crystal) {
        for (const Normalised::Item& item : sample.crystals[crystal])
            items.push_back({item.orbit, rotations.product(turns[crystal], item.rotation), item.value});
    }
    std::ranges::stable_sort(items, {}, &Normalised::Item::orbit);
    std::vector<MateCorrelation> correlations(rotations.size());
    std::vector<uint8_t> inverses(rotations.size());
    for (size_t i = 0; i < inverses.size(); ++i) inverses[i] = rotations.inverse(i);
    for (size_t first = 0, end = 0; first < items.size(); first = end) {
        while (end < items.size() && items[end].orbit == items[first].orbit) ++end;
        const size_t stride = (end - first) / most_partners + 1;
        for (size_t i = first; i < end; ++i) {
            for (size_t j = i + 1 + i % stride; j < end; j += stride) {
                const uint8_t rotation = rotations.product(items[i].rotation, inverses[items[j].rotation]);
                correlations[std::min(rotation, inverses[rotation])].add(items[i].orbit, items[i].value,
                                                                         items[j].value);
            }
        }
    }
    return correlations;
}

/// Student's, with four degrees of freedom.
double long_tailed_density(double deviation, double width) {
    return 0.375 / width * std::pow(1 + deviation * deviation / (4 * width * width), -2.5);
}

/// The logarithm of the odds that a rotation is present, if true mates correlate by `attainable`. If it is absent, its
/// mates may still have any correlation up to that, though seldom nearly as much.
double evidence_in(const MateCorrelation& mates, double attainable, Scaled scaled) {
    constexpr int steps = 50;
    const double correlation = std::min(1 - mates.shortfall(), attainable);
    const double leeway = (scaled == Scaled::yes ? 0.015 : 0.08) + 0.3 * attainable * (1 - attainable);
    const double present = 2 * long_tailed_density(attainable - correlation, leeway + mates.error(attainable));
    double absent = 0;
    for (int step = 0; step < steps; ++step) {
        const double share = (step + 0.5) / steps;
        const double mean = share * attainable;
        absent += 4 / std::numbers::pi / steps * std::sqrt(1 - share * share) *
                  long_tailed_density(correlation - mean, 0.02 + mates.error(mean));
    }
    return std::log(present / absent);
}

}  // namespace

std::vector<Subgroup> likely_groups(const Normalised& sample, const Rotations& rotations,
                                    std::span<const uint8_t> turns, Subgroup presumed, Scaled scaled) {
    constexpr double clear_lead = 2;
    const std::vector<MateCorrelation> mates = correlate_mates(sample, rotations, turns);
    // The best mates show what can be attained. Unless repeats are among them, they may all be false.
    const bool has_repeats = mates.front().is_known() && mates.front().orbits >= 20;
    double attainable =
        has_repeats ? 0.05 : std::max(0.05, (1 - sample.noise_share) * (scaled == Scaled::yes ? 0.9 : 0.8));
    for (const MateCorrelation& one : mates) {
        if (!one.is_known()) continue;
        const double correlation = 1 - one.shortfall();
        attainable = std::max(attainable, correlation - one.error(correlation));
    }
    std::vector<double> evidence(rotations.size());
    for (size_t i = 1; i < mates.size(); ++i)
        evidence[i] =
            (has(presumed, i) ? 0.05 : -0.05) + (mates[i].is_known() ? evidence_in(mates[i], attainable, scaled) : 0);
    const auto score_of = [&](Subgroup group) {
        double score = 0;
        for (size_t i = 0; i < evidence.size(); ++i) score += has(group, i) ? evidence[i] : 0;
        return score;
    };
    std::vector<Subgroup> groups = rotations.subgroups();
    std::ranges::stable_sort(groups, std::greater{}, score_of);
    const double least = score_of(groups.front()) - clear_lead;
    std::erase_if(groups, [&](Subgroup group) { return score_of(group) < least; });
    return groups;
}

}  // namespace beambroker::merging
