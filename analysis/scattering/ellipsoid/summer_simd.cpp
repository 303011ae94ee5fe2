#include <array>

#include "analysis/scattering/ellipsoid/summer.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/scattering/ellipsoid/summer_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// It needs the two above.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::saxs::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "analysis/scattering/ellipsoid/formula.hpp"

template <class Number>
struct Lanes {
    using Real = Number;
    using Tag = hn::ScalableTag<Real>;
    using Value = hn::Vec<Tag>;

    static HWY_INLINE Value of(double number) { return hn::Set(Tag{}, static_cast<Real>(number)); }
    static HWY_INLINE Value sqrt(Value x) { return hn::Sqrt(x); }
    static HWY_INLINE Value if_below(Value x, Value limit, Value yes, Value no) {
        return hn::IfThenElse(hn::Lt(x, limit), yes, no);
    }
    static HWY_INLINE void sincos(Value x, Value& sine, Value& cosine) {
        // Highway's range ends here, where the intensity has fallen to 4e-18 of that at q = 0.
        const Value in_range = hn::Min(x, of(39000));
        sine = hn::Sin(Tag{}, in_range);
        cosine = hn::Cos(Tag{}, in_range);
    }
};

/// A lane owns a point.
template <class Real, bool oriented>
void add_in_lanes(std::span<const Term<Real>> terms, const Real* qx, const Real* qy, std::span<double> sums) {
    const hn::ScalableTag<Real> tag;
    const size_t lanes = hn::Lanes(tag);
    std::array<Real, spare_lanes> parts{};
    for (size_t first = 0; first < sums.size(); first += lanes) {
        const auto x = hn::LoadU(tag, qx + first);
        auto y = hn::Zero(tag);
        if constexpr (oriented) y = hn::LoadU(tag, qy + first);
        auto sum = hn::Zero(tag);
        for (const Term<Real>& term : terms) sum = sum + intensity_of<Lanes<Real>, oriented>(term, x, y);
        hn::StoreU(sum, tag, parts.data());
        for (size_t i = 0; i < std::min(lanes, sums.size() - first); ++i) sums[first + i] += parts[i];
    }
}

void add_floats(std::span<const Term<float>> terms, const float* qx, const float* qy, std::span<double> sums) {
    (qy != nullptr ? add_in_lanes<float, true> : add_in_lanes<float, false>)(terms, qx, qy, sums);
}

void add_doubles(std::span<const Term<double>> terms, const double* qx, const double* qy, std::span<double> sums) {
    (qy != nullptr ? add_in_lanes<double, true> : add_in_lanes<double, false>)(terms, qx, qy, sums);
}

}  // namespace
}  // namespace beambroker::saxs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker::saxs {

HWY_EXPORT(add_floats);
HWY_EXPORT(add_doubles);

void add_terms(std::span<const Term<float>> terms, const float* qx, const float* qy, std::span<double> sums) {
    HWY_DYNAMIC_DISPATCH(add_floats)(terms, qx, qy, sums);
}

void add_terms(std::span<const Term<double>> terms, const double* qx, const double* qy, std::span<double> sums) {
    HWY_DYNAMIC_DISPATCH(add_doubles)(terms, qx, qy, sums);
}

}  // namespace beambroker::saxs
#endif
