#include "analysis/tomography/axis.hpp"

#include <algorithm>
#include <cmath>

#include <Eigen/Cholesky>
#include <fmt/core.h>

#include "analysis/tomography/mass.hpp"
#include "core/geometry.hpp"
#include "core/median.hpp"

namespace beambroker::tomography {
namespace {

/// Of two projections that have nothing in common, the mismatch is 1.
constexpr double worst_mismatch = 0.5;
constexpr size_t coarse_columns = 400;
constexpr const char* unmirrored =
    "opposite projections do not mirror each other, so the rotation axis is not known; check the scan's angles";

using Profile = std::vector<double>;

/// By (1 4 6 4 1) / 16, which lessens noise and makes the mismatch a parabola near its least.
Profile smoothed(Profile profile) {
    for (int pass = 0; pass < 2; ++pass) {
        const Profile before = profile;
        for (size_t i = 1; i + 1 < before.size(); ++i) profile[i] = (before[i - 1] + 2 * before[i] + before[i + 1]) / 4;
    }
    return profile;
}

Profile binned(const Profile& profile, size_t factor) {
    Profile bins(profile.size() / factor);
    for (size_t i = 0; i < bins.size() * factor; ++i) bins[i / factor] += profile[i];
    return bins;
}

/// Sums of squares about the mean, so that a drift of the beam does not count.
struct Comparison {
    double difference = 0;
    double contrast = 0;
    double columns = 0;

    void operator+=(const Comparison& other) {
        difference += other.difference;
        contrast += other.contrast;
        columns += other.columns;
    }
};

/// Two projections that should mirror each other.
struct Pair {
    Profile near;
    Profile far;

    /// Column i of one against column `twice_axis` - i of the other, wherever both exist.
    Comparison compare(size_t twice_axis) const {
        const size_t last = std::min(twice_axis, near.size() - 1);
        double sum_a = 0;
        double sum_b = 0;
        double squares = 0;
        double differences = 0;
        for (size_t i = twice_axis - last; i <= last; ++i) {
            const double a = near[i];
            const double b = far[twice_axis - i];
            sum_a += a;
            sum_b += b;
            squares += a * a + b * b;
            differences += (a - b) * (a - b);
        }
        const auto count = static_cast<double>(2 * last + 1 - twice_axis);
        return {differences - (sum_a - sum_b) * (sum_a - sum_b) / count,
                squares - (sum_a * sum_a + sum_b * sum_b) / count, count};
    }
};

Comparison compare(std::span<const Pair> pairs, size_t twice_axis) {
    Comparison sum;
    for (const Pair& pair : pairs) sum += pair.compare(twice_axis);
    return sum;
}

/// One for each sinogram.
std::vector<Pair> pairs_of(std::span<const Sinogram> sinograms, const Opposite& opposite) {
    std::vector<Pair> pairs;
    for (const Sinogram& sinogram : sinograms) {
        const std::span<const float> near = sinogram.projection(opposite.index);
        Profile far(sinogram.width);
        std::ranges::transform(sinogram.projection(opposite.before), sinogram.projection(opposite.after), far.begin(),
                               [&](double before, double after) { return std::lerp(before, after, opposite.place); });
        pairs.push_back({smoothed({near.begin(), near.end()}), smoothed(far)});
    }
    return pairs;
}

/// Twice the axis, to a few pixels. Many angles agree by chance far less than one does, so with them a narrow overlap
/// is trusted, as it must be where the axis is at the edge on purpose.
std::optional<double> search_everywhere(std::span<const Pair> pairs, bool many_angles) {
    const size_t factor = (pairs.front().near.size() + coarse_columns - 1) / coarse_columns;
    std::vector<Pair> coarse;
    for (const Pair& pair : pairs) coarse.push_back({binned(pair.near, factor), binned(pair.far, factor)});
    const size_t width = coarse.front().near.size();
    const size_t least_overlap = std::max<size_t>(width / (many_angles ? 40 : 5), 6);
    // It favours the overlap that holds more of the sample.
    const double handicap = (many_angles ? 1e-4 : 0.02) * compare(coarse, width - 1).contrast + 1e-12;

    std::optional<double> best;
    double least = worst_mismatch;
    for (size_t twice_axis = least_overlap - 1; twice_axis + least_overlap < 2 * width; ++twice_axis) {
        const Comparison found = compare(coarse, twice_axis);
        if (found.difference + handicap >= least * found.contrast) continue;
        least = (found.difference + handicap) / found.contrast;
        best = static_cast<double>(factor * twice_axis + factor - 1);
    }
    return best;
}

/// Twice the axis, at the foot of the slope on which `start` lies.
double descend(std::span<const Pair> pairs, double start) {
    const size_t greatest = 2 * pairs.front().near.size() - 3;
    const auto cost = [&](size_t twice_axis) {
        const Comparison found = compare(pairs, twice_axis);
        return found.difference / found.columns;
    };
    size_t at = std::clamp<size_t>(static_cast<size_t>(std::lround(start)), 1, greatest);
    while (true) {
        const double below = cost(at - 1);
        const double here = cost(at);
        const double above = cost(at + 1);
        if (below < here && below <= above && at > 1) {
            --at;
        } else if (above < here && at < greatest) {
            ++at;
        } else {
            const double bend = below - 2 * here + above;
            return static_cast<double>(at) + (bend > 0 ? std::clamp((below - above) / (2 * bend), -0.5, 0.5) : 0);
        }
    }
}

/// What noise does to the axis of a match. The sample's slopes are taken over several columns, and from the product of
/// the two sides, so that noise does not pass for them.
double noise_variance(std::span<const Pair> pairs, double twice_axis) {
    constexpr size_t reach = 2;
    const auto sum = static_cast<size_t>(std::lround(std::max(twice_axis, 0.0)));
    double slopes = 0;
    std::vector<double> roughness;
    for (const auto& [near, far] : pairs) {
        const size_t last = std::min(sum, near.size() - 1);
        for (size_t i = sum - last + reach; i + reach <= last; ++i) {
            const double rise = near[i + reach] - near[i - reach];
            const double mirrored_rise = far[sum - i - reach] - far[sum - i + reach];
            slopes += rise * mirrored_rise / (4 * reach * reach);
            roughness.push_back(std::abs(rise - mirrored_rise));
        }
    }
    if (roughness.empty()) return 0;
    // The smoothing leaves 27% of the noise's variance, and each roughness has that four times.
    const double noise = std::pow(1.48 * median(roughness), 2) / (4 * 0.27);
    const double slopes_of_noise = static_cast<double>(roughness.size()) * noise * 0.27 / (2 * reach * reach);
    slopes = std::max(slopes, 0.1 * slopes_of_noise) + 1e-30;
    return noise / (2 * slopes) * (1 + slopes_of_noise / (2 * slopes));
}

/// Two projections that are not quite opposite show the sample moved by an amount that goes with their mismatch in
/// angle. So the matches of several pairs are extrapolated to no mismatch.
Estimate extrapolate(std::span<const Sinogram> sinograms, std::span<const Opposite> opposites, double start) {
    Eigen::Matrix2d normal = Eigen::Matrix2d::Zero();
    Eigen::Vector2d sums = Eigen::Vector2d::Zero();
    double squares = 0;
    const double scale = std::abs(opposites.front().short_rad) + radians(0.3);
    for (const Opposite& opposite : opposites) {
        const Eigen::Vector2d terms{1, opposite.short_rad / scale};
        const double weight = 1 / (1 + terms[1] * terms[1]);
        const double shift = (descend(pairs_of(sinograms, opposite), start) - start) / 2;
        normal += weight * terms * terms.transpose();
        sums += weight * terms * shift;
        squares += weight * shift * shift;
    }
    normal(1, 1) += 1e-6;  // for when they all have one mismatch
    const Eigen::Vector2d fit = normal.ldlt().solve(sums);
    const double scatter =
        std::max(squares - fit.dot(sums), 0.0) / std::max(static_cast<double>(opposites.size()) - 2, 1.0);
    // Pairs share projections, and so agree better than they are right.
    constexpr double sharing = 2;
    return {start / 2 + fit[0], sharing * scatter * normal.ldlt().solve(Eigen::Vector2d::UnitX())[0] +
                                    noise_variance(pairs_of(sinograms, opposites.front()), start)};
}

}  // namespace

AxisSearch find_axis(std::span<const Sinogram> sinograms) {
    if (sinograms.front().width < 8) return {.absent = "the frames are too narrow to find the rotation axis"};
    const Opposites opposites = find_opposites(sinograms.front().angles_rad);
    if (opposites.list.empty()) return {.absent = "no two projections are opposite, so the rotation axis is not known"};
    std::vector<Pair> pairs;
    const size_t compared = opposites.exact ? opposites.list.size() : std::min<size_t>(opposites.list.size(), 3);
    for (const Opposite& opposite : std::span{opposites.list}.first(compared)) {
        std::ranges::move(pairs_of(sinograms, opposite), std::back_inserter(pairs));
    }
    const std::optional<double> rough = search_everywhere(pairs, opposites.all_round);
    if (!rough) return {.absent = unmirrored};
    const double twice_axis = descend(pairs, *rough);
    Estimate axis = opposites.exact ? Estimate{twice_axis / 2, noise_variance(pairs, twice_axis)}
                                    : extrapolate(sinograms, opposites.list, twice_axis);
    if (!supports_axis(sinograms, opposites, axis.value)) return {.absent = unmirrored};
    if (const std::optional<Estimate> by_mass = axis_by_mass(sinograms.front(), axis.value)) {
        const double share = axis.variance / (axis.variance + by_mass->variance);
        // Two that differ by more than they should are both less certain than they claim.
        const double discord = std::pow(axis.value - by_mass->value, 2) / (axis.variance + by_mass->variance);
        axis = {std::lerp(axis.value, by_mass->value, share), share * by_mass->variance * std::max(discord, 1.0)};
    }
    const double uncertainty_px = std::sqrt(axis.variance);
    if (!(uncertainty_px <= std::max(1.0, 1e-3 * sinograms.front().width)))
        return {.absent = fmt::format("the projections leave the rotation axis uncertain by about {:.1f} pixels",
                                      uncertainty_px)};
    return {axis.value, "", uncertainty_px};
}

}  // namespace beambroker::tomography
