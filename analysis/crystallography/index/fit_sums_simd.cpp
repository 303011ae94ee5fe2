#include "analysis/crystallography/index/fit_sums.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/crystallography/index/fit_sums_simd.cpp"
#include <hwy/foreach_target.h>

#include "analysis/crystallography/index/vector_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace beambroker::indexing::HWY_NAMESPACE {
namespace {

/// Calls `visit(spots, the lanes that have one, the first one's index)`. The other lanes hold 0.
template <class Visit>
HWY_INLINE void for_each_vector(Spots spots, const Visit& visit) {
    std::array<Vec3, real_lanes> last{};
    std::ranges::copy(spots.last(spots.size() % real_lanes), last.begin());
    for (size_t first = 0; first < spots.size(); first += real_lanes) {
        const size_t count = std::min(real_lanes, spots.size() - first);
        Vectors loaded;
        hn::LoadInterleaved3(reals, reinterpret_cast<const double*>(count == real_lanes ? &spots[first] : last.data()),
                             loaded.x, loaded.y, loaded.z);
        visit(loaded, hn::FirstN(reals, count), first);
    }
}

/// The moments, and after them a pull for each axis.
template <size_t axes>
class FitSums {
public:
    HWY_INLINE void add_spots(size_t first, Chosen chosen, const Vectors& taken) {
        const size_t place = first % group_size / real_lanes * real_lanes;
        count_ += hn::CountTrue(reals, chosen);
        sums_.add(0, place, taken);
        sums_.add(3, place, Vectors{taken.x * taken.x, taken.y * taken.y, taken.z * taken.z});
        sums_.add(6, place, Vectors{taken.y * taken.z, taken.x * taken.z, taken.x * taken.y});
    }
    HWY_INLINE void add_errors(size_t axis, size_t first, Reals errors, const Vectors& taken) {
        const size_t place = first % group_size / real_lanes * real_lanes;
        sums_.add(9 + 4 * axis, place, errors * taken);
        sums_.add(12 + 4 * axis, place, errors);
    }

    HWY_INLINE Moments moments() const {
        return {static_cast<double>(count_), sums_.totals(0), sums_.totals(3), sums_.totals(6)};
    }
    HWY_INLINE Pull pull(size_t axis) const { return {sums_.totals(9 + 4 * axis), sums_.total(12 + 4 * axis)}; }

private:
    Sums<9 + 4 * axes> sums_;
    size_t count_ = 0;
};

HWY_INLINE Reals errors_on(Vec3 vector, double phase, const Vectors& spots) {
    const Reals indices = dot(each(vector), spots) + each(phase);
    return rounded(indices) - indices;
}

HWY_INLINE Vectors errors_on(const Basis& basis, const Vectors& spots) {
    const Vectors indices = indices_on(basis.lattice, spots) + each(basis.offset);
    return rounded(indices) - indices;
}

std::pair<Moments, Pull> sum_planes(Vec3 vector, double phase, Spots spots, double tolerance) {
    FitSums<1> sums;
    for_each_vector(spots, [&](const Vectors& some, Chosen present, size_t first) HWY_ATTR {
        const Reals errors = errors_on(vector, phase, some);
        const Chosen chosen = hn::And(present, within(errors, tolerance));
        const Vectors taken = only(chosen, some);
        sums.add_spots(first, chosen, taken);
        sums.add_errors(0, first, only(chosen, errors), taken);
    });
    return {sums.moments(), sums.pull(0)};
}

std::pair<Moments, std::array<Pull, 3>> sum_points(const Basis& basis, Spots spots, double tolerance) {
    FitSums<3> sums;
    for_each_vector(spots, [&](const Vectors& some, Chosen present, size_t first) HWY_ATTR {
        const Vectors errors = errors_on(basis, some);
        const Chosen chosen = hn::And(present, within(errors, tolerance));
        const Vectors taken = only(chosen, some);
        sums.add_spots(first, chosen, taken);
        sums.add_errors(0, first, only(chosen, errors.x), taken);
        sums.add_errors(1, first, only(chosen, errors.y), taken);
        sums.add_errors(2, first, only(chosen, errors.z), taken);
    });
    return {sums.moments(), {sums.pull(0), sums.pull(1), sums.pull(2)}};
}

uint32_t count_points(const Basis& basis, Spots spots, double tolerance) {
    size_t count = 0;
    for_each_vector(spots, [&](const Vectors& some, Chosen present, size_t /*first*/) HWY_ATTR {
        count += hn::CountTrue(reals, hn::And(present, within(errors_on(basis, some), tolerance)));
    });
    return static_cast<uint32_t>(count);
}

std::pair<std::bitset<most_searched_spots>, double> find_planes(Vec3 vector, double phase, Spots spots,
                                                                double tolerance) {
    std::array<uint64_t, most_searched_spots / 64 + 1> words{};
    Sums<1> distances;
    for_each_vector(spots, [&](const Vectors& some, Chosen present, size_t first) HWY_ATTR {
        const Reals errors = errors_on(vector, phase, some);
        distances.add(0, first % group_size / real_lanes * real_lanes, only(present, hn::Abs(errors)));
        std::array<uint8_t, 8> bits{};
        hn::StoreMaskBits(reals, hn::And(present, within(errors, tolerance)), bits.data());
        words[first / 64] |= uint64_t{bits[0]} << first % 64;
    });
    std::bitset<most_searched_spots> near;
    for (size_t i = words.size(); i-- > 0;) near = near << 64 | decltype(near){words[i]};
    return {near, distances.total(0)};
}

/// Here a lane owns a vector.
std::vector<double> scan_vectors(Vec3 first, Vec3 step, size_t count, Spots spots) {
    std::vector<double> sums(count + real_lanes);
    for (size_t i = 0; i < count; i += real_lanes) {
        const Vectors vectors = each(first) + hn::Iota(reals, static_cast<double>(i)) * each(step);
        Reals sum = each(0);
        for (const Vec3& spot : spots) {
            const Reals indices = dot(vectors, each(spot));
            sum = sum + hn::Abs(rounded(indices) - indices);
        }
        hn::StoreU(sum, reals, &sums[i]);
    }
    sums.resize(count);
    return sums;
}

}  // namespace
}  // namespace beambroker::indexing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker::indexing {

HWY_EXPORT(sum_planes);
HWY_EXPORT(sum_points);
HWY_EXPORT(count_points);
HWY_EXPORT(find_planes);
HWY_EXPORT(scan_vectors);

std::pair<Moments, Pull> sum_near_planes(Vec3 vector, double phase, Spots spots, double tolerance) {
    return HWY_DYNAMIC_DISPATCH(sum_planes)(vector, phase, spots, tolerance);
}

std::pair<Moments, std::array<Pull, 3>> sum_near_points(const Basis& basis, Spots spots, double tolerance) {
    return HWY_DYNAMIC_DISPATCH(sum_points)(basis, spots, tolerance);
}

uint32_t Basis::count(Spots spots, double tolerance) const {
    return HWY_DYNAMIC_DISPATCH(count_points)(*this, spots, tolerance);
}

std::pair<std::bitset<most_searched_spots>, double> find_on_planes(Vec3 vector, double phase, Spots spots,
                                                                   double tolerance) {
    return HWY_DYNAMIC_DISPATCH(find_planes)(vector, phase, spots, tolerance);
}

std::vector<double> scan_planes(Vec3 first, Vec3 step, size_t count, Spots spots) {
    return HWY_DYNAMIC_DISPATCH(scan_vectors)(first, step, count, spots);
}

}  // namespace beambroker::indexing
#endif
