#include "analysis/index/fit.hpp"

namespace beambroker::indexing {
namespace {

constexpr size_t least_spots_in_reach = 12;
constexpr double on_planes = 0.2;
/// The expected error of an index, over that of an axis as a share of its length.
constexpr double restraint = 0.07 / 0.01;
/// Nearer to a half, it could as well be the offset of the next lattice point.
constexpr double greatest_offset = 0.35;

/// Of the spots that take part in a fit.
struct Moments {
    double count = 0;
    Vec3 sum;
    Vec3 squares;
    Vec3 products;  // yz, xz, xy

    void add(Vec3 spot) {
        count += 1;
        sum = sum + spot;
        squares = squares + Vec3{spot.x * spot.x, spot.y * spot.y, spot.z * spot.z};
        products = products + Vec3{spot.y * spot.z, spot.x * spot.z, spot.x * spot.y};
    }

    /// Solves (Σ s sᵀ − centring · Σs Σsᵀ + damping) x = right.
    Vec3 solve(Vec3 right, double damping, double centring = 0) const {
        const Lattice matrix{{Vec3{squares.x + damping, products.z, products.y} - (centring * sum.x) * sum,
                              Vec3{products.z, squares.y + damping, products.x} - (centring * sum.y) * sum,
                              Vec3{products.y, products.x, squares.z + damping} - (centring * sum.z) * sum}};
        return matrix.reciprocal().at(right);
    }
};

double damping_for(Vec3 axis) {
    return restraint * restraint / dot(axis, axis);
}

Vec3 fit_vector(Vec3 vector, Spots spots, double tolerance) {
    Moments moments;
    Vec3 pull;
    for (const Vec3& spot : spots) {
        const double index = dot(vector, spot);
        const double error = nearest_whole(index) - index;
        // A factor, since whether a spot is taken cannot be foreseen, and a branch would cost more than the sums.
        const Vec3 taken = (std::abs(error) < tolerance ? 1.0 : 0.0) * spot;
        moments.add(taken);
        pull = pull + error * taken;
    }
    return vector + moments.solve(pull, damping_for(vector));
}

Basis fit_once(const Basis& basis, Spots spots, double tolerance, const Lattice& expected, bool with_offset) {
    Moments moments;
    std::array<Vec3, 3> pulls;
    Vec3 errors;
    for (const Vec3& spot : spots) {
        const Vec3 indices = basis.indices_of(spot);
        const Vec3 error = nearest_whole(indices) - indices;
        if (!(greatest_part(error) < tolerance)) continue;
        moments.add(spot);
        pulls = {pulls[0] + error.x * spot, pulls[1] + error.y * spot, pulls[2] + error.z * spot};
        errors = errors + error;
    }
    const double centring = with_offset ? 1 / (moments.count + 1) : 0;
    const std::array error_sums{errors.x, errors.y, errors.z};
    std::array<double, 3> moves{};
    Basis fitted = basis;
    for (size_t i = 0; i < 3; ++i) {
        Vec3& axis = fitted.lattice.axes[i];
        const double damping = damping_for(axis);
        const Vec3 right = pulls[i] - (centring * error_sums[i]) * moments.sum + damping * (expected.axes[i] - axis);
        const Vec3 step = moments.solve(right, damping, centring);
        axis = axis + step;
        moves[i] = centring * (error_sums[i] - dot(step, moments.sum));
    }
    fitted.offset = fitted.offset + Vec3{moves[0], moves[1], moves[2]};
    return fitted;
}

}  // namespace

Spots within_reach(Spots spots, double length_A, double reach) {
    const Spots searched = spots.first(std::min<size_t>(spots.size(), most_searched_spots));
    const double limit = reach * reach / (length_A * length_A);
    const auto end = std::ranges::partition_point(searched, [&](Vec3 spot) { return dot(spot, spot) <= limit; });
    return searched.first(std::clamp<size_t>(static_cast<size_t>(end - searched.begin()),
                                             std::min(searched.size(), least_spots_in_reach), searched.size()));
}

Axis lock_axis(Vec3 rough, Spots spots, double reach) {
    const Spots all = spots.first(std::min<size_t>(spots.size(), most_searched_spots));
    const double length_A = length(rough);
    Axis axis{fit_vector(rough, within_reach(all, length_A, reach), 0.25)};
    for (Spots used; used.size() < all.size();) {
        reach *= 1.7;
        const Spots next = within_reach(all, length_A, reach);
        if (next.size() > used.size()) axis.vector = fit_vector(axis.vector, used = next, on_planes);
    }
    double sum = 0;
    for (size_t i = 0; i < all.size(); ++i) {
        const double index = dot(axis.vector, all[i]);
        const double error = std::abs(nearest_whole(index) - index);
        axis.spots[i] = error < on_planes;
        sum += 1 - 4 * error;  // by chance its mean is 0, and its variance a third
    }
    axis.score = sum / std::sqrt(static_cast<double>(all.size()) / 3);
    return axis;
}

void add_axis(std::vector<Axis>& axes, const Axis& axis) {
    const auto same = std::ranges::find_if(axes, [&](const Axis& other) {
        const Vec3 apart = axis.vector - std::copysign(1.0, dot(axis.vector, other.vector)) * other.vector;
        return dot(apart, apart) < 1e-4 * dot(axis.vector, axis.vector);
    });
    if (same != axes.end()) {
        if (same->score >= axis.score) return;
        axes.erase(same);
    }
    axes.insert(std::ranges::upper_bound(axes, axis.score, std::greater{}, &Axis::score), axis);
}

uint32_t Basis::count(Spots spots, double tolerance) const {
    uint32_t indexed = 0;
    for (const Vec3& spot : spots) indexed += misfit(spot) < tolerance ? 1 : 0;
    return indexed;
}

Lattice laid_on(const UnitCell& cell, const Lattice& lattice) {
    // The map from the one to the other is a rotation times a strain, which averaging with its inverse takes away.
    const Lattice upright = Lattice::of(cell);
    const Lattice dual = upright.reciprocal();
    const double scale = std::cbrt(std::abs(lattice.volume() / upright.volume()));
    const auto image_of = [&](Vec3 vector) { return (1 / scale) * lattice.at(dual.indices_of(vector)); };
    Lattice map{{image_of({1, 0, 0}), image_of({0, 1, 0}), image_of({0, 0, 1})}};
    for (int round = 0; round < 3; ++round) {
        const Lattice inverse = map.reciprocal();
        for (size_t i = 0; i < 3; ++i) map.axes[i] = 0.5 * (map.axes[i] + inverse.axes[i]);
    }
    return {{scale * map.at(upright.axes[0]), scale * map.at(upright.axes[1]), scale * map.at(upright.axes[2])}};
}

Basis fit_basis(const Lattice& rough, Spots spots, const FitOptions& options) {
    const auto fit = [&](const Basis& basis, Spots used, double tolerance, bool with_offset) {
        const Lattice expected = options.cell ? laid_on(*options.cell, basis.lattice) : basis.lattice;
        return fit_once(basis, used, tolerance, expected, with_offset);
    };
    const double wide = std::max(options.tolerance, on_planes);
    Basis plain{rough};
    for (size_t used = most_searched_spots; used < spots.size(); used *= 2) {
        plain = fit(plain, spots.first(used), wide, false);
    }
    plain = fit(plain, spots, wide, false);
    Basis shifted = fit(plain, spots, 0.3, true);
    for (int round = 0; round < 3; ++round) plain = fit(plain, spots, options.tolerance, false);
    if (greatest_part(shifted.offset) < 0.02) return plain;

    for (const double tolerance : {0.3, wide, wide, options.tolerance}) shifted = fit(shifted, spots, tolerance, true);
    const bool clearly_more =
        shifted.count(spots, options.tolerance) >= 3 + 1.1 * plain.count(spots, options.tolerance);
    return clearly_more && greatest_part(shifted.offset) < greatest_offset ? shifted : plain;
}

}  // namespace beambroker::indexing
