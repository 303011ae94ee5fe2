#pragma once

#include <algorithm>
#include <span>

#include "core/crystal.hpp"

/// Profile fitting weighs a pixel by p / (b + I·p): by the profile in a weak reflection, and evenly in a strong one.
/// Each frame gives both. They are mixed once a reflection is whole, because weights that followed the few
/// counts of one frame would make weak reflections too weak.
namespace beambroker::integration {

/// Makes one fit, with the weights of a weak reflection, of those on a reflection's frames. Like the sum, it is of the
/// share that was measured.
class FitOverFrames {
public:
    explicit FitOverFrames(float greatest_partiality) : greatest_{std::max(greatest_partiality, least_share)} {}

    void add(const Reflection& part);
    void give_to(Reflection& whole) const;

private:
    static constexpr float least_share = 1e-6F;

    float greatest_;
    double shares_ = 0, overlap_ = 0, fitted_ = 0, variance_ = 0, covariance_ = 0, growth_ = 0;
};

/// Finishes the fits of whole reflections that were measured at about one time. The stronger ones tell how far the true
/// profiles are from the expected.
void fit_profiles(std::span<Reflection> reflections, double gain);

/// How much a fit's variance grows with each count of the reflection, over what a sum's does. It is taken from what is
/// saved: the more a fit has gained over its sum, the more it rests on the peak.
inline double growth_of_fit(const Reflection& reflection) {
    return 1.25 - 0.25 * std::min(reflection.fitted_variance / reflection.variance, 1.0F);
}

}  // namespace beambroker::integration
