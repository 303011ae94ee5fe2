#include "analysis/crystallography/merge/measurements.hpp"

#include <algorithm>

namespace beambroker::merging {

std::optional<Measurement> measurement_of(const Indices& indices, double intensity, double variance, double place) {
    // Their squares and quotients then stay within a float.
    constexpr double greatest = 1e15;
    constexpr double least_variance = 1e-24;
    const bool in_range = std::abs(intensity) < greatest && variance > least_variance &&
                          variance < greatest * greatest && std::abs(place) < 1e7;
    const auto too_high = [](int index) { return index > greatest_index || index < -greatest_index; };
    if (!in_range || indices == Indices{} || std::ranges::any_of(indices, too_high)) return std::nullopt;
    const auto [h, k, l] = indices;
    return Measurement{.indices = {static_cast<int16_t>(h), static_cast<int16_t>(k), static_cast<int16_t>(l)},
                       .intensity = static_cast<float>(intensity),
                       .sigma = static_cast<float>(std::sqrt(variance)),
                       .place = static_cast<float>(place)};
}

double variance_of_partial(double intensity, double partiality) {
    constexpr double error_of_missing_share = 0.3;
    const double error = error_of_missing_share * (1 - std::min(partiality, 1.0)) * intensity;
    return error * error;
}

}  // namespace beambroker::merging
