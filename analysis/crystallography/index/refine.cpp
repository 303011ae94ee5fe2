#include "analysis/crystallography/index/refine.hpp"

#include <limits>
#include <map>

#include <Eigen/Cholesky>

#include "analysis/crystallography/index/bravais.hpp"
#include "core/median.hpp"

namespace beambroker::indexing {
namespace {

constexpr int rounds = 5;
// How far each is expected to be from where it is said to be.
constexpr double shape_share = 0.005;
constexpr double symmetry_share = 3e-4;
constexpr double beam_center_m = 1e-3;
constexpr double distance_share = 0.01;

constexpr double least_error_px = 0.05;
constexpr double trust_in_cut_spots = 0.2;
/// Of the spots of a series that is as good as a still.
constexpr double cut_share_when_thin = 0.8;
/// The mean of a normal deviate's magnitude.
constexpr double mean_magnitude = 0.8;

/// The three reciprocal axes, and the detector's shift.
using Parameters = Eigen::Matrix<double, 12, 1>;
using Normal = Eigen::Matrix<double, 12, 12>;

/// Adds a row for each angle that the symmetry fixes, and for each pair of axes that it makes equal.
void restrain_symmetry(const Lattice& reciprocal, const Bravais& bravais, Normal& normal, Parameters& right) {
    const char system = bravais.system;
    for (size_t axis = 0; axis < 3 && system != 'a'; ++axis) {
        const size_t i = (axis + 1) % 3;
        const size_t j = (axis + 2) % 3;
        const auto add_row = [&](Vec3 on_i, Vec3 on_j, double error) {
            Parameters row = Parameters::Zero();
            row.segment<3>(static_cast<Eigen::Index>(3 * i)) << on_i.x, on_i.y, on_i.z;
            row.segment<3>(static_cast<Eigen::Index>(3 * j)) << on_j.x, on_j.y, on_j.z;
            normal.noalias() += row * row.transpose() / (symmetry_share * symmetry_share);
            right -= row * error / (symmetry_share * symmetry_share);
        };
        const Vec3 one = unit(reciprocal.axes[i]);
        const Vec3 other = unit(reciprocal.axes[j]);
        const double per_one = 1 / length(reciprocal.axes[i]);
        const double per_other = 1 / length(reciprocal.axes[j]);
        const bool unique = bravais.unique_axis == static_cast<char>('a' + axis);
        const double cosine = dot(one, other);
        if (system != 'm' || !unique) {
            add_row(per_one * (other - cosine * one), per_other * (one - cosine * other),
                    cosine - (system == 'h' && unique ? 0.5 : 0));
        }
        if (system == 'c' || (unique && system != 'm')) {
            add_row(per_one * one, -per_other * other, std::log(per_other / per_one));
        }
    }
}

/// A spot that lies on one frame has that frame's middle for its angle.
Vec3 misfit_within_frame(const Basis& basis, const Scan& scan, Vec3 spot) {
    const Vec3 motion = basis.lattice.indices_of(cross(scan.axis, spot));
    return misfit_along(basis.indices_of(spot), motion, std::abs(scan.increment_rad) / 2);
}

/// What is left of a misfit once the spot has slid along its ray, by as much as the mosaic allows.
Vec3 misfit_after_sliding(Vec3 indices, Vec3 along_ray, double sigma_inv_A) {
    constexpr double most_in_indices = 0.3;
    return misfit_along(indices, along_ray, std::min(2 * sigma_inv_A, most_in_indices / greatest_part(along_ray)));
}

/// A spot with its lattice point. All vectors are with the scan's axis at 0.
struct Match {
    const Observation* spot;
    Vec3 indices;
    Vec3 error;  // of the lattice point, in 1/Å
    double misfit_squared;
    double inv_A_per_m;  // what a move of the detector across the ray does to the spot
    Vec3 ray;
    std::array<Vec3, 2> across;
    std::array<Vec3, 2> placing;  // what of the error shows on the detector: `across`, less what a turn would mend
    double lever;                 // how far from the Ewald sphere a turn by one radian takes it
};

class Fit {
public:
    Fit(const Experiment& experiment, std::span<const Observation> spots, const RefineOptions& options)
        : experiment_{experiment}, spots_{spots}, options_{options}, thin_{is_thin(spots)} {}

    Refined from(Basis basis, Vec3 shift_m) {
        shift_m_ = shift_m;
        match(basis);
        for (int round = 0; round < rounds && matches_.size() > 3; ++round) {
            measure_errors();
            basis = {step(basis.lattice)};
            match(basis);
        }
        Refined refined{{.lattice = basis.lattice, .bravais = options_.bravais, .detector_shift_m = shift_m_},
                        std::vector<bool>(spots_.size())};
        if (matches_.empty()) return refined;
        measure_errors();
        describe(refined);
        return refined;
    }

    /// With `change` added to the indices of the spots that `crystal` indexes. Its residual is only their scatter in
    /// metres, and its spots are not counted.
    Crystal reindexed(Crystal crystal, Vec3 change) {
        shift_m_ = crystal.detector_shift_m;
        mosaic_ = crystal.mosaic;
        pinned_.clear();
        match({crystal.lattice});
        for (const Match& each : matches_) pinned_[each.spot] = each.indices + change;
        for (int round = 0; round <= rounds; ++round) {
            match({crystal.lattice});
            if (matches_.size() <= 3) return {.residual = std::numeric_limits<double>::infinity()};
            measure_errors();
            if (round < rounds) crystal.lattice = step(crystal.lattice);
        }
        return {crystal.lattice, crystal.bravais, mosaic_, shift_m_, 0, 0, error_m_};
    }

private:
    Vec3 turned(Vec3 vector, const Observation& spot, double sense) const {
        const std::optional<Scan>& scan = experiment_.scan;
        return scan ? rotate(vector, scan->axis, sense * scan->angle_rad(spot.frame)) : vector;
    }

    void match(const Basis& basis) {
        const Geometry& geometry = experiment_.geometry;
        const Lattice reciprocal = basis.lattice.reciprocal();
        matches_.clear();
        for (const Observation& spot : spots_) {
            const Vec3 position = geometry.position_m(spot.at.x, spot.at.y) + shift_m_;
            const double path_m = length(position);
            const Vec3 ray = turned((1 / path_m) * position, spot, -1);
            const Vec3 seen = (1 / geometry.wavelength_A) * (ray - turned({0, 0, 1}, spot, -1));
            const Vec3 indices = basis.indices_of(seen);
            const auto pin = pinned_.find(&spot);
            const Vec3 whole = pin != pinned_.end() ? pin->second : nearest_whole(indices);
            Vec3 misfit = experiment_.scan ? misfit_within_frame(basis, *experiment_.scan, seen)
                                           : misfit_on_still(basis, mosaic_, seen, ray);
            if (thin_) {
                misfit = misfit_after_sliding(misfit, basis.lattice.indices_of(ray), mosaic_.sigma_inv_A(length(seen)));
            }
            const bool taken = pinned_.empty() ? greatest_part(misfit) < options_.tolerance : pin != pinned_.end();
            if (!taken || whole == Vec3{}) continue;

            const Vec3 side = unit(cross(ray, seen));
            Match match{&spot,
                        whole,
                        reciprocal.at(whole) - seen,
                        dot(indices - whole, indices - whole),
                        1 / (geometry.wavelength_A * path_m),
                        ray,
                        {side, cross(ray, side)}};
            match.placing = match.across;
            match.lever = length(seen);
            if (experiment_.scan) {
                const Vec3 motion = cross(experiment_.scan->axis, seen);
                const double rate = dot(motion, ray);
                double turn = rate / (rate * rate + 0.01 * dot(seen, seen));
                // A reflection whose middle the series never reached is seen by its edge, as on a still.
                const double needed_rad = std::abs(turn * dot(match.error, ray));
                const double reach_rad = std::abs(experiment_.scan->increment_rad) / 2;
                if (spot.cut && needed_rad > reach_rad) turn *= reach_rad / needed_rad;
                for (Vec3& row : match.placing) row = row - (turn * dot(motion, row)) * ray;
                if (!thin_) match.lever = std::abs(rate);
            }
            matches_.push_back(match);
        }
    }

    double trust_in(const Match& match) const { return match.spot->cut && !thin_ ? trust_in_cut_spots : 1; }

    static double squared_error_m(const Match& match) {
        const double one = dot(match.placing[0], match.error);
        const double other = dot(match.placing[1], match.error);
        return (one * one + other * other) / (match.inv_A_per_m * match.inv_A_per_m);
    }

    /// The scatter on the detector by its median, and that about the Ewald sphere by a line against the lever.
    void measure_errors() {
        std::vector<double> squares(matches_.size());
        std::ranges::transform(matches_, squares.begin(), squared_error_m);
        error_m_ =
            std::max(std::sqrt(median(squares) / std::log(4.0)), least_error_px * experiment_.geometry.pixel_x_m);

        double count = 0, levers = 0, lever_squares = 0, sizes = 0, products = 0;
        for (const Match& match : matches_) {
            if (squared_error_m(match) > 16 * error_m_ * error_m_) continue;
            const double weight = trust_in(match);
            const double size = std::abs(dot(match.error, match.ray)) / mean_magnitude;
            count += weight;
            levers += weight * match.lever;
            lever_squares += weight * match.lever * match.lever;
            sizes += weight * size;
            products += weight * size * match.lever;
        }
        // A fifth of the scatter stays with the constant, or the innermost spots would decide the fit.
        const double slope = (count * products - levers * sizes) / (count * lever_squares - levers * levers);
        const double spread = slope > 0 ? std::min(slope, 0.8 * sizes / levers) : 0;
        const double least = least_error_px * experiment_.geometry.pixel_x_m * matches_.front().inv_A_per_m;
        mosaic_ = {std::max((sizes - spread * levers) / count, least), spread};
    }

    /// One step of Gauss and Newton.
    Lattice step(const Lattice& lattice) {
        Normal normal = Normal::Zero();
        Parameters right = Parameters::Zero();
        for (const Match& match : matches_) {
            const double on_detector = 1 / (error_m_ * match.inv_A_per_m);
            const double off_sphere = trust_in(match) / mosaic_.sigma_inv_A(match.lever);
            const std::array rows{on_detector * match.placing[0], on_detector * match.placing[1],
                                  off_sphere * match.ray};
            const Eigen::Vector3d errors{dot(rows[0], match.error), dot(rows[1], match.error),
                                         dot(rows[2], match.error)};
            Eigen::Matrix<double, 12, 3> slopes;
            for (size_t i = 0; i < 3; ++i) {
                const Vec3 h = match.indices;
                const Vec3 w = rows[i];
                const Vec3 moved = i < 2 ? (-1 / error_m_) * turned(match.across[i], *match.spot, 1) : Vec3{};
                slopes.col(static_cast<Eigen::Index>(i)) << h.x * w.x, h.x * w.y, h.x * w.z, h.y * w.x, h.y * w.y,
                    h.y * w.z, h.z * w.x, h.z * w.y, h.z * w.z, moved.x, moved.y, moved.z;
            }
            const Eigen::Matrix<double, 12, 3> weighted = slopes / (1 + errors.squaredNorm() / 9);  // Cauchy's
            normal.noalias() += weighted.lazyProduct(slopes.transpose());
            right.noalias() -= weighted * errors;
        }

        const auto restrain = [&](Eigen::Index first, Vec3 wanted, Vec3 sigma) {
            const Eigen::Vector3d weights = Eigen::Vector3d{sigma.x, sigma.y, sigma.z}.cwiseAbs2().cwiseInverse();
            normal.diagonal().segment<3>(first) += weights;
            right.segment<3>(first) += weights.cwiseProduct(Eigen::Vector3d{wanted.x, wanted.y, wanted.z});
        };
        Lattice reciprocal = lattice.reciprocal();
        const Lattice expected = options_.shape ? laid_on(*options_.shape, lattice).reciprocal() : reciprocal;
        for (size_t i = 0; i < 3; ++i) {
            const double sigma = (options_.shape ? shape_share : 0.1) * length(reciprocal.axes[i]);
            restrain(static_cast<Eigen::Index>(3 * i), expected.axes[i] - reciprocal.axes[i], {sigma, sigma, sigma});
        }
        restrain_symmetry(reciprocal, options_.bravais, normal, right);
        const double distance_m = distance_share * experiment_.geometry.distance_m();
        const bool finds_distance = experiment_.scan && !thin_;
        restrain(9, -1 * shift_m_, {beam_center_m, beam_center_m, finds_distance ? distance_m : 1e-9});

        const Parameters change = normal.llt().solve(right);
        if (!change.allFinite()) return lattice;
        const auto part = [&](Eigen::Index first) { return Vec3{change[first], change[first + 1], change[first + 2]}; };
        reciprocal = {{reciprocal.axes[0] + part(0), reciprocal.axes[1] + part(3), reciprocal.axes[2] + part(6)}};
        shift_m_ = shift_m_ + part(9);
        if (!finds_distance) shift_m_.z = 0;
        return reciprocal.reciprocal();
    }

    void describe(Refined& refined) const {
        Crystal& crystal = refined.crystal;
        for (const Match& match : matches_) {
            refined.indexed[static_cast<size_t>(match.spot - spots_.data())] = true;
            crystal.residual += match.misfit_squared;
            crystal.residual_px += squared_error_m(match);
        }
        const auto count = static_cast<double>(matches_.size());
        crystal.mosaic = mosaic_;
        crystal.spots = static_cast<uint32_t>(matches_.size());
        crystal.share = count / static_cast<double>(spots_.size());
        crystal.residual = std::sqrt(crystal.residual / count);
        crystal.residual_px = std::sqrt(crystal.residual_px / count) / experiment_.geometry.pixel_x_m;
    }

    const Experiment& experiment_;
    std::span<const Observation> spots_;
    const RefineOptions& options_;
    bool thin_;
    Vec3 shift_m_;
    std::vector<Match> matches_;
    std::map<const Observation*, Vec3> pinned_;  // if any, only these are matched, and to these indices
    double error_m_ = 0;
    Mosaic mosaic_;
};

}  // namespace

Vec3 Experiment::vector_of(const Observation& spot) const {
    const Vec3 seen = (1 / geometry.wavelength_A) * (unit(geometry.position_m(spot.at.x, spot.at.y)) - Vec3{0, 0, 1});
    return scan ? rotate(seen, scan->axis, -scan->angle_rad(spot.frame)) : seen;
}

std::vector<Vec3> Experiment::vectors_of(std::span<const Observation> spots) const {
    std::vector<Vec3> vectors(spots.size());
    std::ranges::transform(spots, vectors.begin(), [&](const Observation& spot) { return vector_of(spot); });
    return vectors;
}

bool is_thin(std::span<const Observation> spots) {
    const auto cut = std::ranges::count(spots, true, &Observation::cut);
    return static_cast<double>(cut) > cut_share_when_thin * static_cast<double>(spots.size());
}

Vec3 misfit_along(Vec3 indices, Vec3 motion, double reach) {
    const Vec3 misfit = indices - nearest_whole(indices);
    return misfit - std::clamp(dot(misfit, motion) / dot(motion, motion), -reach, reach) * motion;
}

Vec3 misfit_on_still(const Basis& basis, const Mosaic& mosaic, Vec3 spot, Vec3 ray) {
    return misfit_after_sliding(basis.indices_of(spot), basis.lattice.indices_of(ray),
                                mosaic.sigma_inv_A(length(spot)));
}

Refined refine(const Experiment& experiment, std::span<const Observation> spots, const Basis& start,
               const RefineOptions& options, Vec3 shift_m) {
    return Fit{experiment, spots, options}.from(start, shift_m);
}

Refined at_best_origin(const Experiment& experiment, std::span<const Observation> spots, Refined refined,
                       const RefineOptions& options) {
    constexpr size_t spots_tried = 200;
    constexpr int most_steps = 4;
    constexpr double clearly_less = 0.85;
    for (int steps = 0; steps < most_steps; ++steps) {
        const Crystal& now = refined.crystal;
        std::vector<Observation> some;
        for (size_t i = 0, seen = 0; i < spots.size(); ++i) {
            if (refined.indexed[i] && seen++ % (1 + now.spots / spots_tried) == 0) some.push_back(spots[i]);
        }
        Fit fit{experiment, some, options};
        const double scatter_m = fit.reindexed(now, {}).residual;
        const Lattice points = reduced(primitive_of(now.lattice, now.bravais.centering).reciprocal());
        Crystal best{.residual = clearly_less * scatter_m};
        for (int code = 0; code < 27; ++code) {
            const std::array parts{code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1};
            const Vec3 point = points.at({1.0 * parts[0], 1.0 * parts[1], 1.0 * parts[2]});
            const Crystal other = fit.reindexed(now, nearest_whole(now.lattice.indices_of(point)));
            if (other.residual < best.residual) best = other;
        }
        if (!(best.residual < clearly_less * scatter_m)) break;
        Refined next = refine(experiment, spots, {best.lattice}, options, best.detector_shift_m);
        if (next.crystal.spots < 0.9 * now.spots) break;
        next.crystal.bravais = now.bravais;
        refined = std::move(next);
    }
    return refined;
}

}  // namespace beambroker::indexing
