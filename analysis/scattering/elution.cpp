#include "analysis/scattering/elution.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/scattering/guinier.hpp"
#include "analysis/scattering/mass.hpp"
#include "core/median.hpp"

namespace beambroker::saxs {
namespace {

constexpr size_t window_reach = 2;
constexpr size_t least_buffer_points = 5;

/// Places in a trace.
struct Stretch {
    size_t first = 0;
    size_t last = 0;

    size_t size() const { return last - first + 1; }
};

struct Bump {
    size_t top;
    Stretch upper_half;
    double height;
};

Stretch window_at(size_t place, size_t count) {
    return {place - std::min(place, window_reach), std::min(place + window_reach, count - 1)};
}

/// The intensity along a run, without what single frames add, such as a bubble.
class Trace {
public:
    explicit Trace(const std::vector<double>& values) : smooth_(values.size()) {
        std::vector<double> bends;
        for (size_t i = 0; i < values.size(); ++i) {
            const auto [first, last] = window_at(i, values.size());
            std::vector<double> near(&values[first], &values[last] + 1);
            smooth_[i] = median(near);
            if (i >= 2) bends.push_back(std::abs(values[i - 2] - 2 * values[i - 1] + values[i]));
        }
        noise_ = std::max(1.48 * median(bends) / std::sqrt(6.0), 1e-6 * std::abs(smooth_.front()));
    }

    double operator[](size_t place) const { return smooth_[place]; }
    double noise() const { return noise_; }

    /// Those that stand clear of the valleys on both sides.
    std::vector<Bump> bumps() const {
        std::vector<Bump> found;
        const double base = std::ranges::min(smooth_);
        for (size_t top = 1; top + 1 < smooth_.size(); ++top) {
            if (!(smooth_[top] > smooth_[top - 1] && smooth_[top] >= smooth_[top + 1])) continue;
            Stretch valleys{top, top};
            for (size_t i = top; i > 0 && smooth_[i - 1] < smooth_[top]; --i)
                valleys.first = smooth_[i - 1] < smooth_[valleys.first] ? i - 1 : valleys.first;
            for (size_t i = top + 1; i < smooth_.size() && smooth_[i] <= smooth_[top]; ++i)
                valleys.last = smooth_[i] < smooth_[valleys.last] ? i : valleys.last;
            const double valley = std::max(smooth_[valleys.first], smooth_[valleys.last]);
            if (smooth_[top] - valley < std::max(6 * noise_, 0.03 * (smooth_[top] - base))) continue;
            const double half = (smooth_[top] + valley) / 2;
            Stretch upper{top, top};
            while (smooth_[upper.first - 1] > half) --upper.first;
            while (smooth_[upper.last + 1] > half) ++upper.last;
            if (upper.size() >= 3) found.push_back({(upper.first + upper.last) / 2, upper, smooth_[top] - valley});
        }
        return found;
    }

    double level_in(Stretch within) const {
        std::vector<double> values(&smooth_[within.first], &smooth_[within.last] + 1);
        return median(values);
    }

    /// The longest part that stays at the usual level.
    std::optional<Stretch> flat_in(Stretch within) const {
        const double level = level_in(within);
        std::optional<Stretch> longest;
        for (size_t first = within.first, i = first; i <= within.last; ++i) {
            if (std::abs(smooth_[i] - level) > 2.5 * noise_) {
                first = i + 1;
            } else if (i - first + 1 >= (longest ? longest->size() : least_buffer_points)) {
                longest = {first, i};
            }
        }
        return longest;
    }

    /// Well before the first of them, and well after the last.
    std::array<std::optional<Stretch>, 2> flats_beside(std::span<const Bump> bumps) const {
        if (bumps.empty()) return {flat_in({0, smooth_.size() - 1})};
        std::array<std::optional<Stretch>, 2> flats;
        const Stretch& first = bumps.front().upper_half;
        const Stretch& last = bumps.back().upper_half;
        if (const size_t foot = 3 * first.size() / 2; first.first > foot) flats[0] = flat_in({0, first.first - foot});
        if (const size_t end = last.last + 3 * last.size(); end < smooth_.size())
            flats[1] = flat_in({end, smooth_.size() - 1});
        return flats;
    }

private:
    std::vector<double> smooth_;
    double noise_;
};

/// Without the ends at which something else elutes too.
Stretch where_rg_is_level(const Bump& bump, const Chromatogram& run) {
    const double rg_A = run.rg_A[bump.top];
    const auto differs = [&](size_t i) {
        return std::abs(run.rg_A[i] - rg_A) >
               0.02 * rg_A + 3 * std::hypot(run.rg_errors_A[i], run.rg_errors_A[bump.top]);
    };
    Stretch level = bump.upper_half;
    while (differs(level.first)) ++level.first;
    while (differs(level.last)) --level.last;
    return level;
}

}  // namespace

Elution::Point Elution::mean_of(size_t first, size_t last) const {
    Average average{AverageSettings{.test = AverageTest::none}, 0, 0};
    Point mean{{points_[first]->frames.first, points_[last]->frames.last}, 0, {}};
    double divisor = 0;
    for (const PointPtr& point : std::span{points_}.subspan(first, last - first + 1)) {
        average.offer(point->profile);
        mean.count += point->count;
        divisor += point->profile.divisor;
    }
    mean.profile = average.mean();
    mean.profile.divisor = divisor;
    return mean;
}

void Elution::add(uint64_t frame, const Profile& profile) {
    const size_t most_points = std::clamp<size_t>(4'000'000 / axes_.values(), 64, 2048) / 2 * 2;
    if (points_.size() == most_points && points_.back()->count == frames_in_a_point_) {
        for (size_t i = 0; i < most_points / 2; ++i)
            points_[i] = std::make_shared<const Point>(mean_of(2 * i, 2 * i + 1));
        points_.resize(most_points / 2);
        frames_in_a_point_ *= 2;
    }
    const bool joins = !points_.empty() && points_.back()->count < frames_in_a_point_;
    points_.push_back(std::make_shared<const Point>(Point{{frame, frame}, 1, profile}));
    if (!joins) return;
    points_[points_.size() - 2] = std::make_shared<const Point>(mean_of(points_.size() - 2, points_.size() - 1));
    points_.pop_back();
}

// The mean where macromolecules scatter most, with the same weights all along.
std::vector<double> Elution::trace(const Settings& settings) const {
    const Profile usual = mean_of(0, points_.size() - 1).profile;
    std::vector<size_t> bins;
    for (size_t bin = 0; bin < axes_.bins(); ++bin) {
        const double q = axes_.q_inv_A[bin];
        if (usual.variance[bin] > 0 && settings.in_range(q) && (q <= 0.1 || bins.size() < 10)) bins.push_back(bin);
    }
    std::vector<double> values;
    for (const PointPtr& point : points_) {
        double weights = 0, sum = 0;
        for (const size_t bin : bins) {
            const double value = point->profile.intensity[bin];
            weights += 1 / usual.variance[bin];
            sum += (std::isnan(value) ? usual.intensity[bin] : value) / usual.variance[bin];
        }
        values.push_back(weights > 0 ? sum / weights : 0);
    }
    return values;
}

Elution::Found Elution::analyse(const Settings& settings) const {
    Found found;
    Chromatogram& run = found.chromatogram;
    for (const PointPtr& point : points_)
        run.frame.push_back(static_cast<double>(point->frames.first + point->frames.last) / 2);
    if (!points_.empty()) run.intensity = trace(settings);
    run.rg_A = run.rg_errors_A = run.mass_kDa = std::vector<double>(points_.size(), NAN);
    run.remark = "the run has no flat stretch that could be its buffer";
    if (points_.size() < least_buffer_points) return found;
    const Trace levels{run.intensity};
    const std::vector<Bump> bumps = levels.bumps();
    const auto [before, after] = levels.flats_beside(bumps);
    if (!before && !after) return found;
    const Stretch flat = before ? *before : after.value();
    const Point buffer = mean_of(flat.first, flat.last);
    run.buffer = buffer.frames;
    run.remark = bumps.empty() ? "the run has no peak" : "";
    const auto less_buffer = [&](const Point& point) {
        return point.profile.minus(buffer.profile, settings.buffer_scale).times(1 / settings.thickness_mm.value_or(1));
    };

    const double base = levels.level_in(flat);
    for (size_t i = 0; i < points_.size(); ++i) {
        if (levels[i] - base < 5 * levels.noise()) continue;
        const auto [first, last] = window_at(i, points_.size());
        const Curve whole = axes_.curve_of(less_buffer(mean_of(first, last)));
        const Curve curve = whole.only([&](size_t bin) { return settings.in_range(whole.qx[bin]); });
        const std::optional<Guinier> guinier = find_guinier(curve);
        if (!guinier) continue;
        run.rg_A[i] = guinier->rg_A;
        run.rg_errors_A[i] = guinier->rg_error_A;
        run.mass_kDa[i] = masses_of(curve, guinier->rg_A, guinier->i0, 0, settings).by_correlation_kDa.value_or(NAN);
    }
    constexpr size_t most_peaks = 20;
    for (const Bump& bump : std::span{bumps}.first(std::min(bumps.size(), most_peaks))) {
        if (levels[bump.top] > levels[bumps[found.highest].top]) found.highest = found.peaks.size();
        const auto [first, last] = where_rg_is_level(bump, run);
        const Point peak = mean_of(first, last);
        found.peaks.push_back({peak.frames, peak.count, less_buffer(peak)});
    }
    if (!before || !after) return found;
    const double drift = std::abs(levels.level_in(*after) - base);
    if (const double share = drift / (levels[bumps[found.highest].top] - base);
        share > 0.03 && drift > 2 * levels.noise()) {
        run.remark = fmt::format(
            "the run ends {:.0f}% of its highest peak away from its buffer, as it would if the cell were fouled",
            100 * share);
    }
    return found;
}

}  // namespace beambroker::saxs
