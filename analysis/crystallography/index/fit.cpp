#include "analysis/crystallography/index/fit.hpp"

#include <complex>
#include <limits>

#include "analysis/crystallography/index/bravais.hpp"
#include "analysis/crystallography/index/fit_sums.hpp"

namespace beambroker::indexing {
namespace {

constexpr size_t least_spots_in_reach = 12;
constexpr double on_planes = 0.2;
/// The expected error of an index, over that of an axis as a share of its length.
constexpr double restraint = 0.07 / 0.01;
/// Nearer to a half, it could as well be the offset of the next lattice point.
constexpr double greatest_offset = 0.35;

double damping_for(Vec3 axis) {
    return restraint * restraint / dot(axis, axis);
}

/// Planes at whole values of vector · spot + phase. Without a phase they go through the origin.
struct Planes {
    Vec3 vector;
    std::optional<double> phase;
};

Planes fit_planes(const Planes& planes, Spots spots, double tolerance) {
    const double phase = planes.phase.value_or(0);
    const auto [moments, pull] = sum_near_planes(planes.vector, phase, spots, tolerance);
    if (!planes.phase) return {planes.vector + moments.solve(pull.of_spots, damping_for(planes.vector))};
    const double count = moments.count + 1;
    const Vec3 step =
        moments.solve(pull.of_spots - (pull.errors / count) * moments.sum, damping_for(planes.vector), 1 / count);
    return {planes.vector + step, phase + (pull.errors - dot(step, moments.sum)) / count};
}

double phase_of(Vec3 vector, Spots spots) {
    std::complex<float> sum;
    for (const Vec3& spot : spots) {
        const double index = dot(vector, spot);
        sum += std::polar(1.0F, static_cast<float>(2 * std::numbers::pi * (nearest_whole(index) - index)));
    }
    return std::arg(sum) / (2 * std::numbers::pi);
}

Axis lock(Planes planes, Spots spots, double reach) {
    const Spots all = spots.first(std::min<size_t>(spots.size(), most_searched_spots));
    const double length_A = length(planes.vector);
    planes = fit_planes(planes, within_reach(all, length_A, reach), 0.25);
    for (Spots used; used.size() < all.size();) {
        reach *= 1.7;
        const Spots next = within_reach(all, length_A, reach);
        if (next.size() > used.size()) planes = fit_planes(planes, used = next, on_planes);
    }
    const auto [near, distances] = find_on_planes(planes.vector, planes.phase.value_or(0), all, on_planes);
    // By chance, 1 − 4 · distance has a mean of 0 and a variance of a third.
    const auto count = static_cast<double>(all.size());
    return {planes.vector, near, (count - 4 * distances) / std::sqrt(count / 3), planes.phase.has_value()};
}

/// The spots tell the offset only to whole numbers. A wrong beam centre gives a small one, across the beam.
Basis with_nearest_origin(Basis basis) {
    const Lattice reciprocal = basis.lattice.reciprocal();
    const Vec3 fraction = basis.offset - nearest_whole(basis.offset);
    double least = std::numeric_limits<double>::infinity();
    for (int code = 0; code < 27; ++code) {
        const std::array steps{code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1};
        const Vec3 offset = fraction + Vec3{1.0 * steps[0], 1.0 * steps[1], 1.0 * steps[2]};
        const Vec3 shift = reciprocal.at(offset);
        const double cost = dot(shift, shift) + 9 * shift.z * shift.z;
        if (cost >= least) continue;
        least = cost;
        basis.offset = offset;
    }
    return basis;
}

Basis fit_once(const Basis& basis, Spots spots, double tolerance, const Lattice& expected, bool with_offset) {
    const auto [moments, pulls] = sum_near_points(basis, spots, tolerance);
    const double centring = with_offset ? 1 / (moments.count + 1) : 0;
    std::array<double, 3> moves{};
    Basis fitted = basis;
    for (size_t i = 0; i < 3; ++i) {
        Vec3& axis = fitted.lattice.axes[i];
        const double damping = damping_for(axis);
        const Vec3 right =
            pulls[i].of_spots - (centring * pulls[i].errors) * moments.sum + damping * (expected.axes[i] - axis);
        const Vec3 step = moments.solve(right, damping, centring);
        axis = axis + step;
        moves[i] = centring * (pulls[i].errors - dot(step, moments.sum));
    }
    fitted.offset = fitted.offset + Vec3{moves[0], moves[1], moves[2]};
    return fitted;
}

/// The logarithm of the odds against chance that the spots lie on its planes, as far out as they do. Their errors are
/// Cauchy's, narrow or wide. Spots of index 0 are left out, since they fit an axis of any length.
double odds_of(Vec3 vector, Spots spots) {
    double best = 1;
    for (const double width : {0.035, 0.1}) {
        const double height = width / (2 * std::atan(0.5 / width));
        double odds = 1;  // 300 spots take it to 10^294 at most
        for (const Vec3& spot : spots) {
            const double index = dot(vector, spot);
            const double error = index - nearest_whole(index);
            odds *= std::abs(index) > 0.5 ? height / (width * width + error * error) : 1;
            best = std::max(best, odds);
        }
    }
    return std::log(best);
}

/// Its rivals start from other lengths of it, and from all along the `open` direction.
bool beats_rivals(Vec3 own, Vec3 open, const Lattice& lattice, Spots spots) {
    constexpr double least_odds = 9;
    constexpr double chance_odds = 25;  // an axis of another length altogether stays below this
    constexpr double sure_odds = 70;    // one that is wrong along the beam reaches about 40
    constexpr double same_share = 0.035;
    double own_odds = odds_of(own, spots);
    if (own_odds > sure_odds) return true;

    const double length_A = length(own);
    std::vector<Vec3> starts;
    const int parts = own_odds < chance_odds ? 60 : 6;
    for (int part = parts / 3; part <= 2 * parts; ++part) starts.push_back((1.0 * part / parts) * own);
    for (int step = -25; step <= 25; ++step) starts.push_back(own + (0.04 * step * length_A) * open);

    const Lattice reciprocal = lattice.reciprocal();
    double to_beat = least_odds;
    for (const Vec3& start : starts) {
        Vec3 rival = fit_planes({start}, spots.first(spots.size() / 3), 0.35).vector;
        for (const double tolerance : {0.25, 0.25, on_planes, 0.15})
            rival = fit_planes({rival}, spots, tolerance).vector;
        const double odds = odds_of(rival, spots);
        if (length(rival - own) < same_share * length_A) own_odds = std::max(own_odds, odds);
        const Vec3 nearest = lattice.at(nearest_whole(reciprocal.indices_of(rival)));
        const double size_A = std::max(length_A, length(nearest));
        const double apart = length(rival - nearest) / size_A;
        if (apart <= same_share) continue;
        // Noise may favour a near rival a little, but a far one must lose clearly. One that reaches further along the
        // beam is blurred more by the mosaic, which is made up for.
        const double further = (std::abs(dot(rival, open)) - std::abs(dot(nearest, open))) / size_A;
        to_beat = std::max(to_beat, odds + std::min(60 * apart - 5, 2.0) + std::clamp(20 * further, -2.0, 2.0));
    }
    return own_odds > to_beat;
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
    return lock({rough}, spots, reach);
}

Axis lock_axis_anywhere(Vec3 rough, Spots spots, double reach) {
    const Axis plain = lock({rough}, spots, reach);
    const double phase = phase_of(rough, within_reach(spots, length(rough), reach));
    if (std::abs(phase) < 0.1) return plain;
    const Axis shifted = lock({rough, phase}, spots, reach);
    return shifted.score > plain.score + 3 ? shifted : plain;
}

void add_axis(std::vector<Axis>& axes, const Axis& axis) {
    const auto same = std::ranges::find_if(axes, [&](const Axis& other) {
        const Vec3 apart = axis.vector - std::copysign(1.0, dot(axis.vector, other.vector)) * other.vector;
        // On a still, a phase can make up for an error along the beam.
        const double along = axis.shifted || other.shifted ? std::max(std::abs(apart.z) - 15, 0.0) : apart.z;
        return apart.x * apart.x + apart.y * apart.y + along * along < 1e-4 * dot(axis.vector, axis.vector);
    });
    if (same != axes.end()) {
        if (same->score >= axis.score) return;
        axes.erase(same);
    }
    axes.insert(std::ranges::upper_bound(axes, axis.score, std::greater{}, &Axis::score), axis);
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
    const auto fit_outwards = [&](Basis basis, bool with_offset) {
        for (size_t used = most_searched_spots; used < spots.size(); used *= 2) {
            basis = fit(basis, spots.first(used), wide, with_offset);
        }
        return fit(basis, spots, wide, with_offset);
    };
    Basis plain = fit_outwards({rough}, false);
    const Spots inner = spots.first(std::min<size_t>(spots.size(), most_searched_spots));
    const auto [a, b, c] = rough.axes;
    Basis shifted = options.anywhere
                        ? fit_outwards({rough, {phase_of(a, inner), phase_of(b, inner), phase_of(c, inner)}}, true)
                        : fit(plain, spots, 0.3, true);
    for (int round = 0; round < 3; ++round) plain = fit(plain, spots, options.tolerance, false);
    if (greatest_part(shifted.offset) < 0.02) return plain;

    for (const double tolerance : {0.3, wide, wide, options.tolerance}) shifted = fit(shifted, spots, tolerance, true);
    if (shifted.count(spots, options.tolerance) < 3 + 1.1 * plain.count(spots, options.tolerance)) return plain;
    if (greatest_part(shifted.offset) < greatest_offset) return shifted;
    return options.anywhere ? with_nearest_origin(shifted) : plain;
}

bool spots_fix_axes(const Basis& basis, char centering, Spots spots, double tolerance) {
    const Spots inner = spots.first(std::min<size_t>(spots.size(), most_searched_spots));
    const Moments moments = sum_near_planes({}, 0, inner, 1).first;
    Vec3 open{0.3, 0.4, 1};  // becomes the direction that the spots tell least about
    for (int round = 0; round < 4; ++round) open = unit(moments.solve(open, 1e-9));
    // A wrong beam centre shifts the spots across the beam. A shift along it would only hide a wrong axis.
    Vec3 shift = basis.lattice.reciprocal().at(basis.offset);
    shift = shift - dot(shift, open) * open;
    const auto& axes = basis.lattice.axes;
    for (size_t i = 0; i < 3; ++i) {
        std::vector<Vec3> on_another;
        for (const Vec3& spot : inner) {
            const auto fits = [&](Vec3 axis) {
                const double index = dot(axis, spot + shift);
                return std::abs(index - nearest_whole(index)) < tolerance;
            };
            if (fits(axes[(i + 1) % 3]) || fits(axes[(i + 2) % 3])) on_another.push_back(spot + shift);
        }
        if (!beats_rivals(axes[i], open, primitive_of(basis.lattice, centering), on_another)) return false;
    }
    return true;
}

}  // namespace beambroker::indexing
