#pragma once

#include <span>

#include "analysis/scattering/ellipsoid/fit_settings.hpp"
#include "core/curve.hpp"

namespace beambroker::saxs {

/// The models from which a fit may begin. They differ only in the free parameters that were given no start.
class Starts {
public:
    /// Every one of `freedoms` says whether it is free.
    Starts(const Curve& data, const Ellipsoid& given, const PerParameter<Freedom>& freedoms);

    bool chooses_radii() const { return chooses(radius_polar) || chooses(radius_equatorial); }

    // These two sample the spreads sparsely.
    std::vector<Ellipsoid> near(double rg_A) const;
    /// From too small for the range of q to far too large for it.
    std::vector<Ellipsoid> of_all_sizes() const;
    /// Three lines of small steps through `model`: along each radius, and along both.
    std::vector<std::vector<Ellipsoid>> lines_through(const Ellipsoid& model) const;

    /// With the spreads sampled as they were given, if that changes anything.
    std::optional<Ellipsoid> fully_sampled(Ellipsoid model) const;

private:
    bool chooses(Parameter parameter) const;
    void set(Ellipsoid& model, Parameter parameter, double value) const;
    void add(std::vector<Ellipsoid>& models, double rg_A, std::span<const double> shapes) const;

    const Curve& data_;
    const Ellipsoid& given_;
    const PerParameter<Freedom>& freedoms_;
    std::vector<Ellipsoid> turned_;
};

}  // namespace beambroker::saxs
