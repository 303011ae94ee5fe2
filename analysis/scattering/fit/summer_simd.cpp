#include <array>

#include "analysis/scattering/fit/summer.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/scattering/fit/summer_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// It needs the two above.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::saxs::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "analysis/scattering/fit/formula.hpp"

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
template <class Real, Kernel kernel, bool oriented>
void add_in_lanes(std::span<const Term<Real>> terms, const Real* qx, const Real* qy, std::span<double> sums) {
    const hn::ScalableTag<Real> tag;
    const size_t lanes = hn::Lanes(tag);
    std::array<Real, spare_lanes> parts{};
    for (size_t first = 0; first < sums.size(); first += lanes) {
        const auto x = hn::LoadU(tag, qx + first);
        auto y = hn::Zero(tag);
        if constexpr (oriented) y = hn::LoadU(tag, qy + first);
        auto sum = hn::Zero(tag);
        for (const Term<Real>& term : terms) sum = sum + intensity_of<Lanes<Real>, kernel, oriented>(term, x, y);
        hn::StoreU(sum, tag, parts.data());
        for (size_t i = 0; i < std::min(lanes, sums.size() - first); ++i) sums[first + i] += parts[i];
    }
}

void add_floats(Kernel kernel, std::span<const Term<float>> terms, const float* qx, const float* qy,
                std::span<double> sums) {
    with_kernel(kernel, qy != nullptr, [](auto known, auto oriented) {
        return &add_in_lanes<float, known(), oriented()>;
    })(terms, qx, qy, sums);
}

void add_doubles(Kernel kernel, std::span<const Term<double>> terms, const double* qx, const double* qy,
                 std::span<double> sums) {
    with_kernel(kernel, qy != nullptr, [](auto known, auto oriented) {
        return &add_in_lanes<double, known(), oriented()>;
    })(terms, qx, qy, sums);
}

}  // namespace
}  // namespace beambroker::saxs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker::saxs {

HWY_EXPORT(add_floats);
HWY_EXPORT(add_doubles);

void add_terms(Kernel kernel, std::span<const Term<float>> terms, const float* qx, const float* qy,
               std::span<double> sums) {
    HWY_DYNAMIC_DISPATCH(add_floats)(kernel, terms, qx, qy, sums);
}

void add_terms(Kernel kernel, std::span<const Term<double>> terms, const double* qx, const double* qy,
               std::span<double> sums) {
    HWY_DYNAMIC_DISPATCH(add_doubles)(kernel, terms, qx, qy, sums);
}

}  // namespace beambroker::saxs
#endif
