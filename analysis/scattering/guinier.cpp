#include "analysis/scattering/guinier.hpp"

#include <algorithm>
#include <span>

namespace beambroker::saxs {
namespace {

constexpr double greatest_q_rg = 1.3;
constexpr size_t least_points = 5;
constexpr size_t rings_of_a_pattern = 100;

struct Point {
    double q;
    double intensity;
    double error;
};

/// Weighted least squares.
struct Line {
    size_t count = 0;
    double w = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;

    void add(double at, double value, double weight) {
        ++count;
        w += weight;
        x += weight * at;
        y += weight * value;
        xx += weight * at * at;
        xy += weight * at * value;
        yy += weight * value * value;
    }
    double spread() const { return xx - x * x / w; }
    double slope() const { return (xy - x * y / w) / spread(); }
    double intercept() const { return (y - slope() * x) / w; }
    double reduced_chi2() const {
        return std::max(yy - y * y / w - slope() * slope() * spread(), 0.0) / static_cast<double>(count - 2);
    }
};

std::vector<Point> in_rings(const std::vector<Point>& sorted) {
    const double width = sorted.back().q / rings_of_a_pattern;
    std::vector<Point> rings;
    for (size_t first = 0, end = 0; first < sorted.size(); first = end) {
        Point sum{};
        for (; end < sorted.size() && sorted[end].q <= sorted[first].q + width; ++end) {
            sum = {sum.q + sorted[end].q, sum.intensity + sorted[end].intensity,
                   std::hypot(sum.error, sorted[end].error)};
        }
        const auto count = static_cast<double>(end - first);
        rings.push_back({sum.q / count, sum.intensity / count, sum.error / count});
    }
    return rings;
}

/// The longest range from the first point.
std::optional<Guinier> from_start(std::span<const Point> points) {
    std::optional<Guinier> found;
    Line line;
    for (const Point& point : points) {
        const double ratio = point.intensity / point.error;
        line.add(point.q * point.q, std::log(point.intensity), ratio * ratio);
        if (line.count < least_points || !(line.spread() > 0 && line.slope() < 0)) continue;
        const double rg = std::sqrt(-3 * line.slope());
        const double rg_error = 1.5 / (rg * std::sqrt(line.spread()));
        if (point.q * rg > greatest_q_rg) {
            if (point.q * (rg - 3 * rg_error) > greatest_q_rg) break;
            continue;
        }
        const double i0 = std::exp(line.intercept());
        found = {rg,
                 rg_error,
                 i0,
                 i0 * std::sqrt(line.xx / (line.w * line.spread())),
                 points.front().q,
                 point.q,
                 line.count,
                 line.reduced_chi2()};
    }
    // A line that ends with the curve, or that began late, says little about the radius.
    const bool sound = found && found->rg_error_A < found->rg_A / 4 && found->q_min_inv_A * found->rg_A < 1 &&
                       found->q_max_inv_A * found->rg_A > 0.6;
    return sound ? found : std::nullopt;
}

}  // namespace

Curve usable_points(const Curve& curve) {
    const bool has_errors = !curve.error.empty();
    Curve usable = curve.only([&](size_t i) {
        return std::isfinite(curve.q(i)) && std::isfinite(curve.intensity[i]) &&
               (!has_errors || (curve.error[i] > 0 && std::isnormal(curve.error[i] * curve.error[i])));
    });
    if (has_errors) return usable;
    double greatest = 0;
    for (const double value : usable.intensity) greatest = std::max(greatest, std::abs(value));
    for (const double value : usable.intensity) {
        usable.error.push_back(greatest > 0 ? 0.01 * std::max(std::abs(value), 1e-3 * greatest) : 1);
    }
    return usable;
}

std::optional<Guinier> find_guinier(const Curve& curve) {
    const Curve usable = usable_points(curve);
    std::vector<Point> points;
    points.reserve(usable.size());
    for (size_t i = 0; i < usable.size(); ++i)
        points.push_back({std::abs(usable.q(i)), usable.intensity[i], usable.error[i]});
    if (points.empty()) return std::nullopt;
    std::ranges::stable_sort(points, {}, &Point::q);
    if (usable.oriented()) points = in_rings(points);
    // The logarithm of a weaker point is too skewed.
    std::erase_if(points, [](const Point& point) { return point.intensity < 2 * point.error; });

    // The first points may be spoilt by the beam stop or by aggregates, so later starts are tried until it is straight.
    std::optional<Guinier> first;
    for (size_t start = 0; start + least_points <= points.size() && start <= points.size() / 4;
         start += 1 + start / 4) {
        const std::optional<Guinier> found = from_start(std::span{points}.subspan(start));
        if (!found) continue;
        if (found->reduced_chi2 < 1 + 3 * std::sqrt(2.0 / static_cast<double>(found->points - 2))) return found;
        if (!first) first = found;
    }
    return first;
}

}  // namespace beambroker::saxs
