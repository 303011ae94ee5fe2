#include "analysis/crystallography/merge/screw_axes.hpp"

namespace beambroker::merging {
namespace {

/// Of a measured intensity, if the true one is exponential with that mean.
double exponential_density(double intensity, double sigma, double mean) {
    const double above = intensity / sigma - sigma / mean;
    if (above < -20)
        return std::exp(-std::pow(intensity / sigma, 2) / 2) / (std::sqrt(2 * std::numbers::pi) * -above * mean);
    return std::exp(sigma * sigma / (2 * mean * mean) - intensity / mean) * std::erfc(-above / std::numbers::sqrt2) /
           (2 * mean);
}

/// The logarithm of the odds that a reflection is absent.
double evidence_of_absence(const Mean& mean, double expected, bool centric) {
    // A forbidden reflection still gets a little, from its neighbours' tails and from multiple diffraction.
    constexpr double stray_share = 0.003;
    constexpr double chance_of_rogue = 0.02;
    const double sigma = 1 / std::sqrt(mean.weight);
    const double intensity = std::max(mean.value(), -3 * sigma);
    const auto density = [&](double share) { return exponential_density(intensity, sigma, share * expected); };
    // Centric reflections are more often very weak.
    const double present = centric ? 0.1 * density(0.02) + 0.25 * density(0.25) + 0.65 * density(1.45) : density(1);
    const double absent = 0.8 * density(stray_share) + 0.2 * density(5 * stray_share);
    return std::log(chance_of_rogue + (1 - chance_of_rogue) * absent / std::max(present, 1e-300));
}

}  // namespace

std::vector<SpaceGroup> likely_space_groups(std::span<const SpaceGroup> groups, const Reflections& reflections,
                                            const WilsonCurve& wilson, const Preference& preferred) {
    constexpr double clear_lead = 3;
    std::vector<std::pair<double, SpaceGroup>> scored;
    for (const SpaceGroup& group : groups) {
        double score = group.name() != preferred.name ? 0 : preferred.is_firm ? clear_lead : 1e-3;
        for (const uint32_t number : reflections.numbers) {
            const Unique& unique = reflections.uniques[number];
            if (unique.epsilon > 1 && group.is_absent(unique.indices))
                score += evidence_of_absence(reflections.sums[number].mean(), wilson.expected(unique), unique.centric);
        }
        scored.emplace_back(score, group);
    }
    std::ranges::stable_sort(scored, std::greater{}, [](const auto& entry) { return entry.first; });
    std::vector<SpaceGroup> likely;
    for (const auto& [score, group] : scored) {
        if (score > scored.front().first - clear_lead) likely.push_back(group);
    }
    return likely;
}

}  // namespace beambroker::merging
