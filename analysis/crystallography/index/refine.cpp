#include "analysis/crystallography/index/refine.hpp"

#include <limits>

#include <Eigen/Cholesky>

#include "analysis/crystallography/index/bravais.hpp"
#include "analysis/crystallography/index/matches.hpp"
#include "analysis/crystallography/index/spot_places.hpp"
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

class Fit {
public:
    Fit(const Experiment& experiment, std::span<const Observation> spots, const RefineOptions& options)
        : experiment_{experiment},
          spot_count_{spots.size()},
          options_{options},
          thin_{is_thin(spots)},
          groups_((spots.size() + MatchGroup::size - 1) / MatchGroup::size) {
        const SpotVectors positions_m = positions_of(experiment.geometry, spots, true);
        for (size_t i = 0; i < groups_.size(); ++i)
            groups_[i].position_m = static_cast<const MatchGroup::Triples&>(positions_m.groups[i]);
        for (size_t i = 0; experiment.scan && i < groups_.size() * MatchGroup::size; ++i) {
            const Observation& spot = spots[std::min(i, spots.size() - 1)];
            MatchGroup& group = groups_[i / MatchGroup::size];
            const size_t place = i % MatchGroup::size;
            group.cosine[place] = std::cos(experiment.scan->angle_rad(spot.frame));
            group.sine[place] = std::sin(experiment.scan->angle_rad(spot.frame));
            group.cut[place] = spot.cut ? 1 : 0;
        }
    }

    Refined from(Basis basis, Vec3 shift_m) {
        shift_m_ = shift_m;
        offer_all();
        match(basis);
        for (int round = 0; round < rounds && squares_m_.size() > 3; ++round) {
            measure_errors();
            basis = {step(basis.lattice)};
            match(basis);
        }
        Refined refined{{.lattice = basis.lattice, .bravais = options_.bravais, .detector_shift_m = shift_m_},
                        std::vector<bool>(spot_count_)};
        if (squares_m_.empty()) return refined;
        measure_errors();
        describe(refined);
        return refined;
    }

    /// With `change` added to the indices of the spots that `crystal` indexes. Its residual is only their scatter in
    /// metres, and its spots are not counted.
    Crystal reindexed(Crystal crystal, Vec3 change) {
        shift_m_ = crystal.detector_shift_m;
        mosaic_ = crystal.mosaic;
        offer_all();
        match({crystal.lattice});
        for_each_spot([&](MatchGroup& group, size_t place) {
            group.offered[place] = group.trust[place] > 0 ? 1 : 0;
            group.indices.set(place, group.indices.at(place) + change);
        });
        for (int round = 0; round <= rounds; ++round) {
            match({crystal.lattice}, true);
            if (squares_m_.size() <= 3) return {.residual = std::numeric_limits<double>::infinity()};
            measure_errors();
            if (round < rounds) crystal.lattice = step(crystal.lattice);
        }
        return {crystal.lattice, crystal.bravais, mosaic_, shift_m_, 0, 0, error_m_};
    }

private:
    template <class Visit>
    void for_each_spot(const Visit& visit) {
        for (size_t i = 0; i < spot_count_; ++i) visit(groups_[i / MatchGroup::size], i % MatchGroup::size);
    }

    void offer_all() {
        for_each_spot([](MatchGroup& group, size_t place) { group.offered[place] = 1; });
    }

    void match(const Basis& basis, bool pinned = false) {
        match_spots({experiment_, basis, shift_m_, mosaic_, options_.tolerance, thin_, pinned}, groups_);
        squares_m_.resize(spot_count_);
        size_t count = 0;
        for_each_spot([&](const MatchGroup& group, size_t place) {
            if (count == 0) first_inv_A_per_m_ = group.inv_A_per_m[place];
            squares_m_[count] = group.squared_error_m[place];
            count += group.trust[place] > 0 ? 1 : 0;
        });
        squares_m_.resize(count);
    }

    /// The scatter on the detector by its median, and that about the Ewald sphere by a line against the lever.
    void measure_errors() {
        const double least_m = least_error_px * experiment_.geometry.pixel_x_m;
        error_m_ = std::max(std::sqrt(median(squares_m_) / std::log(4.0)), least_m);
        auto [count, levers, lever_squares, sizes, products] = sum_scatter(groups_, 16 * error_m_ * error_m_);
        sizes /= mean_magnitude;
        products /= mean_magnitude;
        // A fifth of the scatter stays with the constant, or the innermost spots would decide the fit.
        const double slope = (count * products - levers * sizes) / (count * lever_squares - levers * levers);
        const double spread = slope > 0 ? std::min(slope, 0.8 * sizes / levers) : 0;
        mosaic_ = {std::max((sizes - spread * levers) / count, least_m * first_inv_A_per_m_), spread};
    }

    /// One step of Gauss and Newton.
    Lattice step(const Lattice& lattice) {
        const NormalEquations of_spots = sum_normal_equations(groups_, error_m_, mosaic_);
        Normal normal{of_spots.matrix.data()};
        Parameters right{of_spots.right.data()};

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

    void describe(Refined& refined) {
        Crystal& crystal = refined.crystal;
        auto indexed = refined.indexed.begin();
        for_each_spot([&](const MatchGroup& group, size_t place) {
            *indexed++ = group.trust[place] > 0;
            crystal.residual += group.misfit_squared[place];
            crystal.residual_px += group.squared_error_m[place];
        });
        const auto count = static_cast<double>(squares_m_.size());
        crystal.mosaic = mosaic_;
        crystal.spots = static_cast<uint32_t>(squares_m_.size());
        crystal.share = count / static_cast<double>(spot_count_);
        crystal.residual = std::sqrt(crystal.residual / count);
        crystal.residual_px = std::sqrt(crystal.residual_px / count) / experiment_.geometry.pixel_x_m;
    }

    const Experiment& experiment_;
    size_t spot_count_;
    const RefineOptions& options_;
    bool thin_;
    Vec3 shift_m_;
    std::vector<MatchGroup> groups_;
    std::vector<double> squares_m_;  // of the errors of the spots that are matched, in any order
    double first_inv_A_per_m_ = 0;   // of those
    double error_m_ = 0;
    Mosaic mosaic_;
};

}  // namespace

Vec3 Experiment::vector_of(const Observation& spot) const {
    const Vec3 seen =
        (1 / geometry.wavelength_A) * (unit(geometry.absorbed_at_m(spot.at.x, spot.at.y)) - Vec3{0, 0, 1});
    return scan ? rotate(seen, scan->axis, -scan->angle_rad(spot.frame)) : seen;
}

std::vector<Vec3> Experiment::vectors_of(std::span<const Observation> spots) const {
    std::vector<Vec3> vectors(spots.size());
    const SpotVectors seen = scattering_vectors(positions_of(geometry, spots, true), geometry.wavelength_A);
    for (size_t i = 0; i < spots.size(); ++i)
        vectors[i] = scan ? rotate(seen.at(i), scan->axis, -scan->angle_rad(spots[i].frame)) : seen.at(i);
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
    const Vec3 along_ray = basis.lattice.indices_of(ray);
    return misfit_along(basis.indices_of(spot), along_ray,
                        std::min(2 * mosaic.sigma_inv_A(length(spot)), longest_slide / greatest_part(along_ray)));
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
