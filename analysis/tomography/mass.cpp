#include "analysis/tomography/mass.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <Eigen/Cholesky>

#include "analysis/tomography/angles.hpp"
#include "core/geometry.hpp"
#include "core/median.hpp"

namespace beambroker::tomography {
namespace {

/// Of a drifting beam profile and of beam hardening, which the data do not show, as a share of the width.
constexpr double unseen_error = 5e-4;

/// The constant term of c + a cos θ + b sin θ through the values that are finite.
Estimate middle_of_path(std::span<const double> angles_rad, std::span<const double> values) {
    Eigen::Matrix3d normal = Eigen::Matrix3d::Zero();
    Eigen::Vector3d sums = Eigen::Vector3d::Zero();
    double squares = 0;
    for (size_t i = 0; i < values.size(); ++i) {
        if (!std::isfinite(values[i])) continue;
        const Eigen::Vector3d terms{1, std::cos(angles_rad[i]), std::sin(angles_rad[i])};
        normal += terms * terms.transpose();
        sums += terms * values[i];
        squares += values[i] * values[i];
    }
    const auto solver = normal.ldlt();
    const Eigen::Vector3d fit = solver.solve(sums);
    const double scatter = std::max(squares - fit.dot(sums), 0.0) / std::max(normal(0, 0) - 3, 1.0);
    return {fit[0], scatter * solver.solve(Eigen::Vector3d::UnitX())[0]};
}

double mean_of(std::span<const double> values) {
    return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// The variance of what is the same at all angles, such as stripes and the flats' noise, from its second differences.
double roughness_of(std::span<const double> profile) {
    std::vector<double> bends;
    for (size_t i = 1; i + 1 < profile.size(); ++i)
        bends.push_back(std::abs(profile[i - 1] - 2 * profile[i] + profile[i + 1]));
    return std::pow(1.48 * median(bends), 2) / 6;
}

/// The attenuation of the air beside the sample, in the mean of some projections. Air is at 0, or else is level and the
/// same on both sides. A twentieth of the sample's mean at an edge changes its densities by about 1%.
std::optional<double> air_in(std::vector<double> profile, std::span<const float> weights) {
    const size_t rim = std::max<size_t>(profile.size() / 128, 2);
    std::vector<double> rims, within;
    for (const float weight : {weights.front(), weights.back()}) {
        if (weight > 0.25) {
            rims.push_back(mean_of(std::span{profile}.first(rim)));
            within.push_back(mean_of(std::span{profile}.subspan(rim, 4 * rim)));
        }
        std::ranges::reverse(profile);
    }
    const double air = mean_of(rims);
    const double noise = 4 * std::sqrt(roughness_of(profile) / static_cast<double>(rim));
    const double sample = std::abs(mean_of(profile) - air);
    const auto all_near = [&](const std::vector<double>& values, double level) {
        return std::ranges::all_of(values,
                                   [&](double value) { return std::abs(value - level) <= 0.05 * sample + noise; });
    };
    if (all_near(rims, air) && all_near(within, air)) return std::abs(air) > noise ? air : 0;
    return all_near(rims, 0) ? std::optional{0.0} : std::nullopt;
}

}  // namespace

double guess_axis(const Sinogram& sinogram) {
    const double middle = (sinogram.width - 1) / 2.0;
    if (covered_rad(sinogram.angles_rad, whole_turn) < radians(30)) return middle;
    std::vector<double> centres;
    for (size_t index = 0; index < sinogram.size(); ++index) {
        double mass = 0;
        double moment = 0;
        for (double column = 0; const float value : sinogram.projection(index)) {
            mass += value;
            moment += value * column;
            column += 1;
        }
        centres.push_back(mass > 0 ? moment / mass : NAN);
    }
    const double axis = middle_of_path(sinogram.angles_rad, centres).value;
    return std::abs(axis - middle) < middle / 2 ? axis : middle;
}

std::optional<Estimate> axis_by_mass(const Sinogram& sinogram, double near_px) {
    // In a window that is even about the axis, a change of the beam's level has no moment.
    const auto centre = static_cast<size_t>(std::clamp<int64_t>(std::lround(near_px), 0, sinogram.width - 1));
    const size_t reach = std::min(centre, sinogram.width - 1 - centre);
    if (reach < 16) return std::nullopt;
    std::vector<double> profile(2 * reach + 1);
    std::vector<double> moments(sinogram.size());
    for (size_t index = 0; index < sinogram.size(); ++index) {
        for (size_t i = 0; const float value : sinogram.projection(index).subspan(centre - reach, profile.size())) {
            moments[index] += value * (static_cast<double>(i) - static_cast<double>(reach));
            profile[i++] += value / static_cast<double>(sinogram.size());
        }
    }
    const size_t rim = std::max<size_t>(reach / 16, 2);
    const double left = mean_of(std::span{profile}.first(rim));
    const double right = mean_of(std::span{profile}.last(rim));
    const double level = mean_of(profile) - (left + right) / 2;
    const double roughness = roughness_of(profile);
    const double at_rim =
        std::max(std::abs(left), std::abs(right)) - 3 * std::sqrt(roughness / static_cast<double>(rim));
    if (!(level > 0 && at_rim < 0.1 * level)) return std::nullopt;

    const double mass = level * static_cast<double>(profile.size());
    const double leverage = 2 * std::pow(reach, 3) / 3;  // the sum of the squared distances
    const double tilt = (right - left) / static_cast<double>(2 * reach) * leverage;
    const Estimate moment = middle_of_path(sinogram.angles_rad, moments);
    return Estimate{static_cast<double>(centre) + moment.value / mass,
                    (moment.variance + roughness * leverage + tilt * tilt / 4) / (mass * mass) +
                        std::pow(unseen_error * sinogram.width, 2)};
}

std::optional<std::vector<float>> air_levels(const BlockMeans& means, std::span<const float> stripes,
                                             std::span<const float> weights) {
    constexpr size_t parts = 16;
    const auto profile_of = [&](size_t part, size_t of) {
        const std::vector<float> mean = means.of_part(part, of);
        std::vector<double> profile(mean.begin(), mean.end());
        std::ranges::transform(profile, stripes, profile.begin(), std::minus{});
        return profile;
    };
    const std::vector<double> whole = profile_of(0, 1);
    if (means.width() < 10 || !air_in(whole, weights)) return std::nullopt;
    std::vector<float> levels;
    for (size_t part = 0; part < parts; ++part) {
        const size_t end = (part + 1) * means.projections() / parts;
        if (end == levels.size()) continue;
        const std::optional<double> air = air_in(profile_of(part, parts), weights);
        if (!air) return std::nullopt;
        levels.resize(end, static_cast<float>(*air));
    }
    // Edges that are never as bright as the flats may as well lie in a wide sample as in a weaker beam.
    const auto [least, most] = std::ranges::minmax(levels);
    const double sample = mean_of(whole) - sum_of(levels) / static_cast<double>(levels.size());
    if (least > 0.05 * sample + (most - least) / 16) return std::nullopt;
    return levels;
}

}  // namespace beambroker::tomography
