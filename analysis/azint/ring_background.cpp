#include "analysis/azint/ring_background.hpp"

#include <numbers>

namespace beambroker::azint {
namespace {

/// Where a rising function reaches `target`, between 0 and `most`.
template <class Rising>
double solve(const Rising& function, double target, double most) {
    double below = 0;
    for (int halving = 1; halving <= 56; ++halving) {
        const double trial = below + std::ldexp(most, -halving);
        if (function(trial) <= target) below = trial;
    }
    return below;
}

/// The mean is at most `count` + 1, so the terms only fall.
double chance_above(uint32_t count, double mean) {
    int sign = 0;
    double term = std::exp((count + 1) * std::log(mean) - mean - lgamma_r(count + 2.0, &sign));
    double chance = 0;
    for (uint32_t k = count + 2; term > 1e-17 * chance; ++k) {
        chance += term;
        term *= mean / k;
    }
    return chance;
}

}  // namespace

RingClipper::RingClipper(const SpotSettings& settings)
    : sigmas_{settings.ring_sigma},
      gain_{settings.gain},
      normal_quantile_{
          solve([](double z) { return -std::erfc(z / std::numbers::sqrt2) / 2; }, -settings.false_pixel_rate, 10)},
      least_threshold_{static_cast<uint32_t>(settings.count_threshold)} {
    for (uint32_t count = 0; count < table_size; ++count) {
        greatest_mean_.at(count) =
            solve([&](double mean) { return chance_above(count, mean); }, settings.false_pixel_rate, count + 1);
    }
}

}  // namespace beambroker::azint
