#include "analysis/crystallography/index/matches.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/crystallography/index/matches_simd.cpp"
#include <hwy/foreach_target.h>

#include "analysis/crystallography/index/spot_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace beambroker::indexing::HWY_NAMESPACE {
namespace {

static_assert(MatchGroup::size == group_size);
constexpr double trust_in_cut_spots = 0.2;

HWY_INLINE Vectors turned(const Vectors& vectors, const Vectors& axis, Reals cosine, Reals sine) {
    return cosine * vectors + sine * cross(axis, vectors) + ((each(1) - cosine) * dot(axis, vectors)) * axis;
}

void match_groups(const MatchRequest& request, std::span<MatchGroup> groups) {
    const std::optional<Scan>& scan = request.experiment.scan;
    const Lattice& lattice = request.basis.lattice;
    const Lattice reciprocal = lattice.reciprocal();
    const Reals radius = each(1 / request.experiment.geometry.wavelength_A);
    const Vec3 axis = scan ? unit(scan->axis) : Vec3{};
    const Reals half_frame_rad = each(scan ? std::abs(scan->increment_rad) / 2 : 0);
    for (MatchGroup& group : groups) {
        for (Part part{0}; part.place < group_size; part.place += real_lanes) {
            const auto turn = [&](const Vectors& vectors, double sense) HWY_ATTR {
                return scan ? turned(vectors, each(axis), part.load(group.cosine), each(sense) * part.load(group.sine))
                            : vectors;
            };
            const Vectors position = part.load(group.position_m) + each(request.shift_m);
            const Reals path_m = length(position);
            const Reals per_path = each(1) / path_m;
            const Vectors ray = turn(per_path * position, -1);
            const Vectors seen = radius * (ray - turn(each(Vec3{0, 0, 1}), -1));
            const Vectors motion = cross(each(scan ? scan->axis : Vec3{}), seen);
            const Vectors indices = indices_on(lattice, seen) + each(request.basis.offset);
            const Vectors whole = request.pinned ? part.load(group.indices) : rounded(indices);
            Reals lever = length(seen);

            Chosen taken = hn::And(part.flagged(group.offered), dot(whole, whole) > each(0));
            if (!request.pinned) {
                // A spot that lies on one frame has that frame's middle for its angle.
                Vectors misfit = scan ? misfits_along(indices, indices_on(lattice, motion), half_frame_rad) : indices;
                if (!scan || request.thin)
                    misfit = misfits_after_sliding(misfit, indices_on(lattice, ray), sigmas_at(request.mosaic, lever));
                taken = hn::And(taken, within(misfit, request.tolerance));
            }

            const Vectors error = whole.x * each(reciprocal.axes[0]) + whole.y * each(reciprocal.axes[1]) +
                                  whole.z * each(reciprocal.axes[2]) - seen;
            const Vectors sideways = cross(ray, seen);
            const Vectors side = (each(1) / length(sideways)) * sideways;
            const std::array across{side, cross(ray, side)};
            std::array directions{across[0], across[1], ray};
            Reals trust = each(1);
            if (scan) {
                const Chosen cut = part.flagged(group.cut);
                const Reals rate = dot(motion, ray);
                Reals mending = rate / (rate * rate + each(0.01) * dot(seen, seen));
                // A reflection whose middle the series never reached is seen by its edge, as on a still.
                const Reals needed_rad = hn::Abs(mending * dot(error, ray));
                mending = hn::IfThenElse(hn::And(cut, needed_rad > half_frame_rad),
                                         mending * (half_frame_rad / needed_rad), mending);
                for (size_t i = 0; i < 2; ++i) directions[i] = across[i] - (mending * dot(motion, across[i])) * ray;
                if (!request.thin) {
                    lever = hn::Abs(rate);
                    trust = hn::IfThenElse(cut, each(trust_in_cut_spots), trust);
                }
            }

            part.store(whole, group.indices);
            part.store(radius * per_path, group.inv_A_per_m);
            part.store(lever, group.lever);
            part.store(only(taken, trust), group.trust);
            for (size_t i = 0; i < 3; ++i) {
                part.store(only(taken, directions[i]), group.directions[i]);
                part.store(only(taken, dot(directions[i], error)), group.errors[i]);
            }
            for (size_t i = 0; i < 2; ++i) part.store(only(taken, turn(across[i], 1)), group.across[i]);
            const Reals m_per_inv_A = each(request.experiment.geometry.wavelength_A) * path_m;
            const Reals one_m = part.load(group.errors[0]) * m_per_inv_A;
            const Reals other_m = part.load(group.errors[1]) * m_per_inv_A;
            part.store(one_m * one_m + other_m * other_m, group.squared_error_m);
            part.store(only(taken, dot(indices - whole, indices - whole)), group.misfit_squared);
        }
    }
}

ScatterSums scatter_of_groups(std::span<const MatchGroup> groups, double greatest_squared_error_m) {
    Sums<5> sums;
    for (const MatchGroup& group : groups) {
        for (Part part{0}; part.place < group_size; part.place += real_lanes) {
            const Chosen stray = part.load(group.squared_error_m) > each(greatest_squared_error_m);
            const Reals weight = hn::IfThenZeroElse(stray, part.load(group.trust));
            const Reals lever = part.load(group.lever);
            const Reals size = weight * hn::Abs(part.load(group.errors[2]));
            sums.add(0, part.place, Vectors{weight, weight * lever, weight * lever * lever});
            sums.add(3, part.place, size);
            sums.add(4, part.place, size * lever);
        }
    }
    return {sums.total(0), sums.total(1), sums.total(2), sums.total(3), sums.total(4)};
}

/// A spot gives a row for each of its directions w. The slope in part b of reciprocal axis a is its index h[a] times
/// w[b], so the matrix is made of few distinct sums.
class NormalSums {
public:
    HWY_INLINE void add(size_t place, const Vectors& indices, const std::array<Vectors, 3>& rows,
                        const std::array<Vectors, 2>& moves, const Vectors& errors) {
        const Reals weight = each(9) / (each(9) + dot(errors, errors));
        const std::array weighted{weight * rows[0], weight * rows[1], weight * rows[2]};
        const std::array weighted_moves{weight * moves[0], weight * moves[1]};
        const Vectors row_squares =
            squares(weighted[0], rows[0]) + squares(weighted[1], rows[1]) + squares(weighted[2], rows[2]);
        const Vectors row_products =
            products(weighted[0], rows[0]) + products(weighted[1], rows[1]) + products(weighted[2], rows[2]);
        const Vectors index_squares = squares(indices, indices);
        const Vectors index_products = products(indices, indices);
        const std::array pairs{index_squares.x,  index_squares.y,  index_squares.z,
                               index_products.x, index_products.y, index_products.z};
        for (size_t pair = 0; pair < pairs.size(); ++pair) {
            sums_.add(of_axes + 6 * pair, place, pairs[pair] * row_squares);
            sums_.add(of_axes + 6 * pair + 3, place, pairs[pair] * row_products);
        }
        const std::array with_moves{weighted[0].x * moves[0] + weighted[1].x * moves[1],
                                    weighted[0].y * moves[0] + weighted[1].y * moves[1],
                                    weighted[0].z * moves[0] + weighted[1].z * moves[1]};
        const Vectors pull = errors.x * weighted[0] + errors.y * weighted[1] + errors.z * weighted[2];
        const std::array parts{indices.x, indices.y, indices.z};
        for (size_t a = 0; a < 3; ++a) {
            for (size_t b = 0; b < 3; ++b) sums_.add(mixed + 3 * (3 * a + b), place, parts[a] * with_moves[b]);
            sums_.add(pulls + 3 * a, place, parts[a] * pull);
        }
        sums_.add(of_shift, place, squares(weighted_moves[0], moves[0]) + squares(weighted_moves[1], moves[1]));
        sums_.add(of_shift + 3, place, products(weighted_moves[0], moves[0]) + products(weighted_moves[1], moves[1]));
        sums_.add(pulls + 9, place, errors.x * weighted_moves[0] + errors.y * weighted_moves[1]);
    }

    NormalEquations equations() const {
        constexpr size_t size = NormalEquations::parameters;
        const auto pair_of = [](size_t one, size_t other) HWY_ATTR { return one == other ? one : 6 - one - other; };
        NormalEquations all{};
        for (size_t i = 0; i < size; ++i) {
            all.right[i] = -sums_.total(pulls + i);
            for (size_t j = i; j < size; ++j) {
                const size_t sum = j < 9   ? of_axes + 6 * pair_of(i / 3, j / 3) + pair_of(i % 3, j % 3)
                                   : i < 9 ? mixed + 3 * i + j % 3
                                           : of_shift + pair_of(i % 3, j % 3);
                all.matrix[i * size + j] = all.matrix[j * size + i] = sums_.total(sum);
            }
        }
        return all;
    }

private:
    // Where each kind of sum starts. The six pairs of parts are xx, yy, zz, yz, xz and xy.
    static constexpr size_t of_axes = 0, mixed = 36, of_shift = 63, pulls = 69;

    static HWY_INLINE Vectors squares(const Vectors& a, const Vectors& b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
    static HWY_INLINE Vectors products(const Vectors& a, const Vectors& b) { return {a.y * b.z, a.x * b.z, a.x * b.y}; }

    Sums<pulls + NormalEquations::parameters> sums_;
};

NormalEquations equations_of_groups(std::span<const MatchGroup> groups, double error_m, const Mosaic& mosaic) {
    NormalSums sums;
    const Reals per_shift = each(-1 / error_m);
    for (const MatchGroup& group : groups) {
        for (Part part{0}; part.place < group_size; part.place += real_lanes) {
            const Reals on_detector = each(1) / (each(error_m) * part.load(group.inv_A_per_m));
            const Reals off_sphere = part.load(group.trust) / sigmas_at(mosaic, part.load(group.lever));
            sums.add(part.place, part.load(group.indices),
                     {on_detector * part.load(group.directions[0]), on_detector * part.load(group.directions[1]),
                      off_sphere * part.load(group.directions[2])},
                     {per_shift * part.load(group.across[0]), per_shift * part.load(group.across[1])},
                     {on_detector * part.load(group.errors[0]), on_detector * part.load(group.errors[1]),
                      off_sphere * part.load(group.errors[2])});
        }
    }
    return sums.equations();
}

}  // namespace
}  // namespace beambroker::indexing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker::indexing {

HWY_EXPORT(match_groups);
HWY_EXPORT(scatter_of_groups);
HWY_EXPORT(equations_of_groups);

void match_spots(const MatchRequest& request, std::span<MatchGroup> groups) {
    HWY_DYNAMIC_DISPATCH(match_groups)(request, groups);
}

ScatterSums sum_scatter(std::span<const MatchGroup> groups, double greatest_squared_error_m) {
    return HWY_DYNAMIC_DISPATCH(scatter_of_groups)(groups, greatest_squared_error_m);
}

NormalEquations sum_normal_equations(std::span<const MatchGroup> groups, double error_m, const Mosaic& mosaic) {
    return HWY_DYNAMIC_DISPATCH(equations_of_groups)(groups, error_m, mosaic);
}

}  // namespace beambroker::indexing
#endif
