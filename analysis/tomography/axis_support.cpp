#include <algorithm>
#include <cmath>
#include <numeric>

#include <Eigen/Cholesky>

#include "analysis/tomography/angles.hpp"
#include "analysis/tomography/axis.hpp"

namespace beambroker::tomography {
namespace {

/// So few that noise and stripes average out. What wrong angles do is broad.
constexpr size_t outline_bins = 64;
/// Of the difference between views that are 90° apart. True opposites leave under 0.02, and false ones over 0.25.
constexpr double greatest_share_of_variety = 0.1;
/// A difference below this share of the contrast is none.
constexpr double negligible_share_of_contrast = 0.003;
/// The two ends of a half turn are too few views to average out what is left of the stripes.
constexpr double leniency_at_the_ends = 3;

using View = std::span<const float>;

/// Variances over the bins.
struct Unlikeness {
    double excess = 0;  ///< of the difference, beyond its noise
    double noise = 0;
    double contrast = 0;

    void operator+=(const Unlikeness& other) {
        excess += other.excess;
        noise += other.noise;
        contrast += other.contrast;
    }
};

double variance_of_bins(std::span<const double> values, size_t bin) {
    const size_t bins = values.size() / bin;
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < bins; ++i) {
        const std::span<const double> part = values.subspan(i * bin, bin);
        const double mean = std::reduce(part.begin(), part.end()) / static_cast<double>(bin);
        sum += mean;
        squares += mean * mean;
    }
    return (squares - sum * sum / static_cast<double>(bins)) / static_cast<double>(bins);
}

/// Column i of `one` against column i + `shift` of `other`, wherever both exist.
Unlikeness unlikeness(View one, View other, double shift) {
    std::vector<double> own;
    std::vector<double> moved;
    std::vector<double> difference;
    for (size_t i = 0; i < one.size(); ++i) {
        const double place = static_cast<double>(i) + shift;
        if (place < 0 || place >= static_cast<double>(other.size() - 1)) continue;
        const auto left = static_cast<size_t>(place);
        own.push_back(one[i]);
        moved.push_back(std::lerp(double{other[left]}, double{other[left + 1]}, place - static_cast<double>(left)));
        difference.push_back(own.back() - moved.back());
    }
    const size_t bin = std::max<size_t>(own.size() / outline_bins, 2);
    if (own.size() < 2 * bin) return {};
    double steps = 0;
    for (size_t i = 1; i < difference.size(); ++i) steps += std::pow(difference[i] - difference[i - 1], 2);
    const double noise = steps / static_cast<double>(2 * (difference.size() - 1) * bin);
    return {variance_of_bins(difference, bin) - noise, noise,
            variance_of_bins(own, bin) + variance_of_bins(moved, bin)};
}

/// Within `reach` of `around`.
double best_shift(View one, View other, double around, double reach) {
    constexpr int tried_each_way = 8;
    while (reach > 0.05) {
        double least = INFINITY;
        const double middle = around;
        for (int step = -tried_each_way; step <= tried_each_way; ++step) {
            const double shift = middle + reach * step / tried_each_way;
            const Unlikeness found = unlikeness(one, other, shift);
            if (!((found.excess + found.noise) / found.contrast < least)) continue;
            least = (found.excess + found.noise) / found.contrast;
            around = shift;
        }
        reach /= 4;
    }
    return around;
}

/// The shift that puts one view of the sample on another.
double movement(View one, View other) {
    return best_shift(one, other, 0, static_cast<double>(one.size()) / 3);
}

/// The projection whose direction is nearest to `apart_rad` from that of `index`, on either side.
View view_apart(const Sinogram& sinogram, size_t index, double apart_rad) {
    size_t best = index;
    double least = INFINITY;
    for (size_t i = 0; i < sinogram.size(); ++i) {
        const double apart = std::abs(std::remainder(sinogram.angles_rad[i] - sinogram.angles_rad[index], whole_turn));
        if (apart < 1e-4 || std::abs(apart - apart_rad) >= least) continue;
        least = std::abs(apart - apart_rad);
        best = i;
    }
    return sinogram.projection(best);
}

/// A round sample looks alike from all sides, so that only its path tells whether the angles are right.
bool moves_on_a_circle(const Sinogram& sinogram) {
    const auto count = static_cast<Eigen::Index>(std::min<size_t>(sinogram.size(), 16));
    Eigen::MatrixX3d terms(count, 3);
    Eigen::VectorXd places(count);
    for (Eigen::Index i = 0; i < count; ++i) {
        const size_t index = static_cast<size_t>(i) * (sinogram.size() - 1) / static_cast<size_t>(count - 1);
        terms.row(i) << 1, std::cos(sinogram.angles_rad[index]), std::sin(sinogram.angles_rad[index]);
        places[i] = movement(sinogram.projection(sinogram.size() / 2), sinogram.projection(index));
    }
    const Eigen::Matrix3d normal = terms.transpose().lazyProduct(terms);
    const Eigen::Vector3d circle = normal.ldlt().solve(terms.transpose().lazyProduct(places));
    const double astray = (terms.lazyProduct(circle) - places).norm();
    const double travel = (places.array() - places.mean()).matrix().norm();
    return astray < 0.05 * travel ||
           astray / std::sqrt(static_cast<double>(count)) < std::max(0.5, 1e-3 * sinogram.width);
}

}  // namespace

bool supports_axis(std::span<const Sinogram> sinograms, const Opposites& opposites, double axis_px) {
    const size_t pairs = std::min<size_t>(opposites.list.size(), opposites.exact ? 12 : 3);
    const size_t width = sinograms.front().width;
    const double shift = static_cast<double>(width - 1) - 2 * axis_px;
    // Only the columns that both sides see.
    const size_t unseen = std::min(static_cast<size_t>(std::abs(shift)), width);
    const auto seen = [&](View view) { return shift > 0 ? view.first(width - unseen) : view.last(width - unseen); };
    const auto in_shape = [&](View one, View other) {
        if (opposites.all_round) return unlikeness(seen(one), seen(other), 0);
        return unlikeness(one, other, movement(one, other));
    };
    Unlikeness mirrored;
    Unlikeness neighbouring;
    Unlikeness crosswise;
    Unlikeness crosswise_in_all_columns;
    for (const Sinogram& sinogram : sinograms) {
        for (size_t i = 0; i < pairs; ++i) {
            const Opposite& opposite = opposites.list[opposites.exact ? i * opposites.list.size() / pairs : i];
            const View near = sinogram.projection(opposite.index);
            std::vector<float> far(width);
            std::ranges::transform(sinogram.projection(opposite.before), sinogram.projection(opposite.after),
                                   far.rbegin(), [&](float before, float after) {
                                       return std::lerp(before, after, static_cast<float>(opposite.place));
                                   });
            const double moved_px = std::abs(opposite.short_rad) * static_cast<double>(width) / 2;
            mirrored += unlikeness(near, far, best_shift(near, far, shift, moved_px));
            neighbouring += in_shape(near, view_apart(sinogram, opposite.index, std::abs(opposite.short_rad)));
            const View across = view_apart(sinogram, opposite.index, half_turn / 2);
            crosswise += in_shape(near, across);
            crosswise_in_all_columns += unlikeness(near, across, 0);
        }
    }
    const double negligible = negligible_share_of_contrast * mirrored.contrast;
    const double unexplained = mirrored.excess - 2 * std::max(neighbouring.excess, 0.0);
    const double tolerated = opposites.all_round ? negligible : leniency_at_the_ends * negligible;
    if (unexplained > std::max({greatest_share_of_variety * crosswise.excess, 2 * mirrored.noise, tolerated}))
        return false;
    if (opposites.all_round) {
        // A few columns in which nothing moves have only stripes to mirror each other.
        const bool moves_elsewhere = crosswise_in_all_columns.excess > 10 * crosswise_in_all_columns.noise;
        return !(2 * unseen > width && moves_elsewhere && crosswise.excess <= crosswise.noise / 2);
    }
    const bool is_round = crosswise.excess + crosswise.noise < negligible;
    return !is_round || moves_on_a_circle(sinograms.front());
}

}  // namespace beambroker::tomography
