// Included once for each instruction set, which this kind of guard allows.
#if defined(BEAMBROKER_VECTOR_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef BEAMBROKER_VECTOR_LANES
#undef BEAMBROKER_VECTOR_LANES
#else
#define BEAMBROKER_VECTOR_LANES
#endif

#include <array>

#include <hwy/highway.h>

#include "core/lattice.hpp"

/// Vectors in three dimensions, with a spot in each lane. Spots come in groups of eight, and each place in a group has
/// sums of its own, so that every instruction set adds in the same order.
HWY_BEFORE_NAMESPACE();
namespace beambroker::indexing::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t group_size = 8;
using RealTag = hn::CappedTag<double, group_size>;
using Reals = hn::Vec<RealTag>;
using Chosen = hn::Mask<RealTag>;
constexpr RealTag reals;
constexpr size_t real_lanes = hn::MaxLanes(reals);

struct Vectors {
    Reals x, y, z;
};

HWY_INLINE Reals each(double value) {
    return hn::Set(reals, value);
}
HWY_INLINE Vectors each(Vec3 vector) {
    return {each(vector.x), each(vector.y), each(vector.z)};
}
HWY_INLINE Vectors operator+(const Vectors& a, const Vectors& b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
}
HWY_INLINE Vectors operator-(const Vectors& a, const Vectors& b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
}
HWY_INLINE Vectors operator*(Reals factor, const Vectors& a) {
    return {factor * a.x, factor * a.y, factor * a.z};
}
HWY_INLINE Reals dot(const Vectors& a, const Vectors& b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}
HWY_INLINE Vectors cross(const Vectors& a, const Vectors& b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
HWY_INLINE Reals length(const Vectors& a) {
    return hn::Sqrt(dot(a, a));
}

/// 0 in the other lanes, whatever they held.
HWY_INLINE Reals only(Chosen chosen, Reals values) {
    return hn::IfThenElseZero(chosen, values);
}
HWY_INLINE Vectors only(Chosen chosen, const Vectors& a) {
    return {only(chosen, a.x), only(chosen, a.y), only(chosen, a.z)};
}

HWY_INLINE Reals rounded(Reals values) {
    return values + each(0x1.8p52) - each(0x1.8p52);
}
HWY_INLINE Vectors rounded(const Vectors& a) {
    return {rounded(a.x), rounded(a.y), rounded(a.z)};
}
HWY_INLINE Chosen within(Reals values, double tolerance) {
    return hn::Abs(values) < each(tolerance);
}
HWY_INLINE Chosen within(const Vectors& a, double tolerance) {
    return hn::And(hn::And(within(a.x, tolerance), within(a.y, tolerance)), within(a.z, tolerance));
}

HWY_INLINE Vectors indices_on(const Lattice& lattice, const Vectors& a) {
    return {dot(each(lattice.axes[0]), a), dot(each(lattice.axes[1]), a), dot(each(lattice.axes[2]), a)};
}

template <size_t count>
class Sums {
public:
    /// `place` is that of the first lane in its group.
    HWY_INLINE void add(size_t sum, size_t place, Reals terms) {
        double* const parts = parts_[sum].data() + place;
        hn::Store(hn::Load(reals, parts) + terms, reals, parts);
    }
    /// To that sum and the next two.
    HWY_INLINE void add(size_t sum, size_t place, const Vectors& terms) {
        add(sum, place, terms.x);
        add(sum + 1, place, terms.y);
        add(sum + 2, place, terms.z);
    }

    HWY_INLINE double total(size_t sum) const {
        const auto& parts = parts_[sum];
        return ((parts[0] + parts[4]) + (parts[2] + parts[6])) + ((parts[1] + parts[5]) + (parts[3] + parts[7]));
    }
    HWY_INLINE Vec3 totals(size_t sum) const { return {total(sum), total(sum + 1), total(sum + 2)}; }

private:
    alignas(64) std::array<std::array<double, group_size>, count> parts_{};
};

}  // namespace beambroker::indexing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
