#pragma once

#include "analysis/crystallography/merge/errors.hpp"

namespace beambroker::merging {

/// All that the statistics need of one reflection's scaled observations.
struct ReflectionSums {
    std::array<uint32_t, 2> counts{};            ///< of I(+) and I(−)
    std::array<std::array<Mean, 2>, 2> parts{};  ///< by that sign, and then by half of the data
    double weighted_squares = 0;
    double deviations = 0;  ///< from the mean, without their signs

    /// Observations go to the halves by turns. Which is first is drawn from the indices.
    void add(const Row& row, const Indices& indices) {
        const size_t sign = row.minus ? 1 : 0;
        const double intensity = row.scaled_intensity();
        const double weight = 1 / std::pow(double{row.scaled_sigma()}, 2);
        parts[sign][(counts[sign] + sign + hash_of(indices)) % 2].add(intensity, weight);
        ++counts[sign];
        weighted_squares += weight * intensity * intensity;
    }

    uint32_t count() const { return counts[0] + counts[1]; }
    Mean of_sign(size_t sign) const { return parts[sign][0] + parts[sign][1]; }
    Mean of_half(size_t half) const { return parts[0][half] + parts[1][half]; }
    Mean mean() const { return of_sign(0) + of_sign(1); }
};

/// Merged reflections, by their numbers in `uniques`. Those that were not observed have a count of 0, or are past the
/// end.
struct Reflections {
    const Uniques& uniques;
    std::span<const ReflectionSums> sums;
    /// Those that are observed and wanted, from the lowest resolution on.
    std::vector<uint32_t> numbers;

    /// Up to that 1/d², and without those that the group forbids.
    Reflections(const Uniques& of, std::span<const ReflectionSums> all, const SpaceGroup& group,
                double greatest_inverse_d2)
        : uniques{of}, sums{all} {
        for (uint32_t number = 0; number < sums.size(); ++number) {
            const Unique& unique = uniques[number];
            if (sums[number].count() > 0 && unique.inverse_d2 <= greatest_inverse_d2 &&
                !group.is_absent(unique.indices))
                numbers.push_back(number);
        }
        std::ranges::sort(numbers, {}, [&](uint32_t number) { return std::pair{uniques[number].inverse_d2, number}; });
    }
};

}  // namespace beambroker::merging
