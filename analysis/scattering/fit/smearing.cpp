#include "analysis/scattering/fit/smearing.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "core/error.hpp"

namespace beambroker::saxs {
namespace {

constexpr double sigmas_below = 2.5;
constexpr double sigmas_above = 3;
constexpr double least_width = 1e-8;

/// Adds even steps from the list's last value to `end`, which are no longer than its last step.
void continue_to(std::vector<double>& places, double end) {
    const double last = places.back();
    const double step = std::abs(last - places[places.size() - 2]);
    if (std::abs(end - last) <= 2 * least_width) return;
    const int count = step > 0 ? static_cast<int>(std::min(std::ceil(std::abs(end - last) / step), 2000.0)) : 15;
    for (int i = 1; i <= count; ++i) places.push_back(std::lerp(last, end, static_cast<double>(i) / count));
}

std::vector<double> places_for(const Curve& curve) {
    std::vector<double> places;
    double lowest = INFINITY, highest = 0;
    for (size_t i = 0; i < curve.size(); ++i) {
        const double q = places.emplace_back(std::abs(curve.qx[i]));
        lowest = std::min(lowest, q - sigmas_below * curve.resolution[i]);
        highest = std::max(highest, q + sigmas_above * curve.resolution[i]);
    }
    std::ranges::sort(places, std::greater{});
    const double near_zero = 0.02 * places.back();
    continue_to(places, lowest);
    std::ranges::reverse(places);
    continue_to(places, highest);
    std::erase_if(places, [&](double q) { return std::abs(q) < near_zero; });
    return places;
}

}  // namespace

Smearing::Smearing(const Curve& curve) : q_{places_for(curve)} {
    constexpr size_t most_weights = 30'000'000;
    const auto edge_below = [&](size_t i) {
        if (i == 0) return 1.5 * q_[0] - 0.5 * q_[1];
        return i == q_.size() ? 1.5 * q_[i - 1] - 0.5 * q_[i - 2] : (q_[i - 1] + q_[i]) / 2;
    };
    size_t count = 0;
    for (size_t point = 0; point < curve.size(); ++point) {
        const double q = std::abs(curve.qx[point]);
        const double width = std::max(curve.resolution[point], least_width);
        const auto first = static_cast<size_t>(std::ranges::lower_bound(q_, q - sigmas_below * width) - q_.begin());
        const auto end = static_cast<size_t>(std::ranges::upper_bound(q_, q + sigmas_above * width) - q_.begin());
        count += end - first;
        if (count > most_weights)
            fail("the curve has too many points within its resolution; bin it, or fit it without smearing");
        const auto below = [&](size_t i) { return std::erf((edge_below(i) - q) / (std::numbers::sqrt2 * width)); };
        std::vector<double>& weights = weights_.emplace_back(end - first);
        const double total = below(end) - below(first);
        for (size_t i = first; i < end; ++i)
            weights[i - first] = total > 0 ? (below(i + 1) - below(i)) / total : 1 / static_cast<double>(end - first);
        firsts_.push_back(first);
    }
    for (double& q : q_) q = std::abs(q);
}

std::vector<double> Smearing::apply(std::span<const double> model) const {
    std::vector<double> smeared(weights_.size());
    for (size_t point = 0; point < smeared.size(); ++point)
        smeared[point] =
            std::transform_reduce(weights_[point].begin(), weights_[point].end(), &model[firsts_[point]], 0.0);
    return smeared;
}

}  // namespace beambroker::saxs
