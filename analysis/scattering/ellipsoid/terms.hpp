#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "analysis/scattering/ellipsoid/ellipsoid.hpp"
#include "core/host_device.hpp"

/// Every form of the model is a weighted sum over sizes and tilts. For a curve, the tilts are the nodes of the average.
namespace beambroker::saxs {

struct Size {
    double weight;
    double strength;  ///< its intensity at q = 0 for a weight of 1
    double polar_squared;
    double equatorial_squared;
};

/// The part of q along the particle's axis is x·qx + y·qy.
struct Tilt {
    double weight;
    double x;
    double y;
};

/// It adds weight · Φ²(x), with x² = (a·qx + b·qy)² + (c·qy)². As a sum of squares, that loses nothing in floats.
template <class Real>
struct alignas(16) Term {
    Real weight, a, b, c;
};

template <class Real>
BB_HOST_DEVICE Term<Real> term_of(const Size& size, const Tilt& tilt, double cutoff) {
    const double weight = size.weight * tilt.weight;
    if (!(weight > cutoff)) return {};
    const double excess = size.polar_squared - size.equatorial_squared;
    const double a = sqrt(fmax(size.equatorial_squared + excess * tilt.x * tilt.x, 0.0));
    const double b = a > 0 ? excess * tilt.x * tilt.y / a : 0;
    const double c = sqrt(fmax(size.equatorial_squared + excess * tilt.y * tilt.y - b * b, 0.0));
    return {static_cast<Real>(weight * size.strength), static_cast<Real>(a), static_cast<Real>(b),
            static_cast<Real>(c)};
}

/// They add up to the intensity at a scale of 1, with no background.
struct Terms {
    std::vector<Size> sizes;
    std::vector<Tilt> tilts;
    double cutoff = 0;

    static Terms of(const Ellipsoid& model, bool oriented);

    size_t count() const { return sizes.size() * tilts.size(); }
};

}  // namespace beambroker::saxs
