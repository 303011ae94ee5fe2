#include "analysis/crystallography/merge/wilson.hpp"

namespace beambroker::merging {

WilsonCurve::WilsonCurve(const Reflections& reflections) {
    const std::span<const uint32_t> numbers = reflections.numbers;
    const size_t count = std::clamp<size_t>(numbers.size() / 60, 1, 60);
    for (size_t i = 0; i < count; ++i) {
        const size_t first = i * numbers.size() / count;
        const auto shell = numbers.subspan(first, (i + 1) * numbers.size() / count - first);
        Mean usual_weight, inverse_d2, mean;
        for (const uint32_t number : shell) usual_weight.add(reflections.sums[number].mean().weight, 1);
        // Only a reflection that is far less certain than the others counts for less, since strong ones always are.
        const double least_weight = usual_weight.value() / 100;
        double noise = 0;
        for (const uint32_t number : shell) {
            const Mean own = reflections.sums[number].mean();
            const double signal = own.value() * std::sqrt(own.weight);
            const double weight = signal > 3 ? 1 : std::min(own.weight / least_weight, 1.0);
            inverse_d2.add(reflections.uniques[number].inverse_d2, 1);
            mean.add(own.value() / reflections.uniques[number].epsilon, weight);
            noise += weight * weight / own.weight;
        }
        const double error = std::sqrt(noise) / mean.weight;
        points_.push_back({inverse_d2.value(), std::log(std::max(mean.value(), error)), mean.value() > 5 * error});
    }
}

double WilsonCurve::expected(const Unique& unique) const {
    const auto above = std::ranges::upper_bound(points_, unique.inverse_d2, {}, &Point::inverse_d2);
    double log_mean = above == points_.end() ? points_.back().log_mean : above->log_mean;
    if (above != points_.begin() && above != points_.end()) {
        const Point& below = above[-1];
        log_mean = std::lerp(below.log_mean, above->log_mean,
                             (unique.inverse_d2 - below.inverse_d2) / (above->inverse_d2 - below.inverse_d2));
    }
    return unique.epsilon * std::exp(log_mean);
}

std::optional<double> WilsonCurve::b_factor() const {
    constexpr double least_inverse_d2 = 1 / (4.0 * 4.0);
    constexpr double least_deviation = 0.015;  // of the shells' 1/d², which takes data to about 3 Å
    double count = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (const auto& [inverse_d2, log_mean, significant] : points_) {
        if (inverse_d2 < least_inverse_d2 || !significant) continue;
        const double level = log_mean - std::log(squared_form_factor(inverse_d2));
        ++count;
        x += inverse_d2, y += level, xx += inverse_d2 * inverse_d2, xy += inverse_d2 * level;
    }
    const double spread = count * xx - x * x;
    if (count < 4 || spread < std::pow(count * least_deviation, 2)) return std::nullopt;
    return -2 * (count * xy - x * y) / spread;
}

Amplitude amplitude_of(double intensity, double sigma, double expected, bool centric) {
    constexpr double strong = 20;
    constexpr double reach = 6;
    constexpr int steps = 32;
    // In units of sigma, F² is normal about this, and an acentric F has a further factor of F.
    const double middle = intensity / sigma - sigma / (centric ? 2 * expected : expected);
    const double unit = std::sqrt(sigma);
    if (middle > strong)
        return {unit * std::sqrt(middle) * (1 - (centric ? 3 : 1) / (8 * middle * middle)),
                unit / (2 * std::sqrt(middle))};
    const double from = std::sqrt(std::max(middle - reach, 0.0));
    const double to = std::sqrt(middle > 0 ? middle + reach : reach * reach / (std::hypot(middle, reach) - middle));
    double total = 0, sum = 0, squares = 0;
    for (int step = 0; step < steps; ++step) {
        const double f = std::lerp(from, to, (step + 0.5) / steps);
        const double exponent = middle > 0 ? -std::pow(f * f - middle, 2) / 2 : f * f * (middle - f * f / 2);
        const double density = (centric ? 1 : f) * std::exp(exponent);
        total += density, sum += density * f, squares += density * f * f;
    }
    const double mean = sum / total;
    return {unit * mean, unit * std::sqrt(squares / total - mean * mean)};
}

}  // namespace beambroker::merging
