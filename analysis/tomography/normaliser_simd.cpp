#include <algorithm>
#include <array>

#include "analysis/tomography/normaliser.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/tomography/normaliser_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// It needs the two above.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::tomography::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE void take_one_vector(float* values) {
    const hn::ScalableTag<float> tag;
    const auto loaded = hn::LoadU(tag, values);
    hn::StoreU(hn::IfThenElse(hn::Gt(loaded, hn::Zero(tag)), hn::Neg(hn::Log(tag, loaded)), loaded), tag, values);
}

void logarithms_in_lanes(std::span<float> values) {
    const size_t lanes = hn::Lanes(hn::ScalableTag<float>{});
    const size_t whole = values.size() - values.size() % lanes;
    for (size_t first = 0; first < whole; first += lanes) take_one_vector(&values[first]);
    std::array<float, spare_lanes> rest{};
    std::ranges::copy(values.subspan(whole), rest.begin());
    take_one_vector(rest.data());
    std::copy_n(rest.begin(), values.size() - whole, values.data() + whole);
}

}  // namespace
}  // namespace beambroker::tomography::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker::tomography {

HWY_EXPORT(logarithms_in_lanes);

void take_logarithms(std::span<float> values) {
    HWY_DYNAMIC_DISPATCH(logarithms_in_lanes)(values);
}

}  // namespace beambroker::tomography
#endif
