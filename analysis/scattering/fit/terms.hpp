#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "analysis/scattering/fit/particles.hpp"
#include "core/host_device.hpp"

// So that the factors in a loop are worked out by the compiler.
#ifdef __CUDA_ARCH__
#define BB_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define BB_UNROLL
#else
#define BB_UNROLL _Pragma("GCC unroll 32")
#endif

/// Every model is a weighted sum over sizes and tilts. For a curve, the tilts are the nodes of the average.
namespace beambroker::saxs {

struct SquaredAxes {
    double polar;
    double equatorial;
};

struct Size {
    double weight;
    double strength;  ///< its intensity at q = 0 for a weight of 1, if its two amplitudes had one sign
    SquaredAxes first;
    SquaredAxes second;
    double second_share;  ///< of those amplitudes; below 0 if their signs differ
};

/// The part of q along the particle's axis is x·qx + y·qy.
struct Tilt {
    double weight;
    double x;
    double y;
};

/// x² = (a·qx + b·qy)² + (c·qy)². As a sum of squares, that loses nothing in floats.
template <class Real>
struct Reach {
    Real a, b, c;
};

/// It adds its weight times the square of the kernel's amplitude.
template <class Real>
struct alignas(16) Term {
    Real weight;
    Reach<Real> first;
    Real second_share;
    Reach<Real> second;
};

template <class Real>
BB_HOST_DEVICE Reach<Real> reach_of(const SquaredAxes& axes, const Tilt& tilt) {
    const double excess = axes.polar - axes.equatorial;
    const double a = sqrt(fmax(axes.equatorial + excess * tilt.x * tilt.x, 0.0));
    const double b = a > 0 ? excess * tilt.x * tilt.y / a : 0;
    const double c = sqrt(fmax(axes.equatorial + excess * tilt.y * tilt.y - b * b, 0.0));
    return {static_cast<Real>(a), static_cast<Real>(b), static_cast<Real>(c)};
}

template <class Real>
BB_HOST_DEVICE Term<Real> term_of(Kernel kernel, const Size& size, const Tilt& tilt, double cutoff) {
    const double weight = size.weight * tilt.weight;
    if (!(weight > cutoff)) return {};
    return {static_cast<Real>(weight * size.strength), reach_of<Real>(size.first, tilt),
            static_cast<Real>(size.second_share),
            kernel == Kernel::one_spheroid ? Reach<Real>{} : reach_of<Real>(size.second, tilt)};
}

/// Calls `work` with a std::integral_constant of each.
template <class Work>
auto with_kernel(Kernel kernel, bool oriented, const Work& work) {
    const auto with = [&]<Kernel known>(std::integral_constant<Kernel, known> constant) {
        return oriented ? work(constant, std::true_type{}) : work(constant, std::false_type{});
    };
    if (kernel == Kernel::one_spheroid) return with(std::integral_constant<Kernel, Kernel::one_spheroid>{});
    if (kernel == Kernel::two_spheroids) return with(std::integral_constant<Kernel, Kernel::two_spheroids>{});
    return with(std::integral_constant<Kernel, Kernel::cylinder>{});
}

/// They add up to the intensity at a scale of 1, with no background.
struct Terms {
    Kernel kernel = Kernel::one_spheroid;
    std::vector<Size> sizes;
    std::vector<Tilt> tilts;
    double cutoff = 0;
    double effective_radius_A = 0;  ///< for the structure factor, if there is one

    static Terms of(const Particles& model, bool oriented);

    size_t count() const { return sizes.size() * tilts.size(); }
};

}  // namespace beambroker::saxs
