#pragma once

#include <array>
#include <cstdint>
#include <optional>

/// The ellipsoid of revolution as a model of small-angle scattering, and what a fit makes of it.
namespace beambroker::saxs {

/// Today's sasmodels, or its kernel of 2014, which has other names, units, angles and weights.
enum class Form { current, of_2014 };

/// The width of a radius is a share of it, and that of an angle is in degrees.
enum Parameter : uint8_t {
    scale,
    background,
    sld,
    sld_solvent,
    radius_polar,
    radius_equatorial,
    theta,
    phi,
    radius_polar_pd,
    radius_equatorial_pd,
    theta_pd,
    phi_pd
};
constexpr size_t parameter_count = phi_pd + 1;

template <class T>
using PerParameter = std::array<T, parameter_count>;

/// Of a radius or an angle.
constexpr Parameter width_of(Parameter parameter) {
    return static_cast<Parameter>(parameter + radius_polar_pd - radius_polar);
}
constexpr bool is_about_angles(size_t parameter) {
    return parameter == theta || parameter == phi || parameter >= theta_pd;
}
/// The angle that turns a pattern about the beam.
constexpr Parameter azimuth_in(Form form) {
    return form == Form::current ? phi : theta;
}

const char* name_of(size_t parameter, Form form);
const char* unit_of(size_t parameter, Form form);

/// Where a Gaussian is sampled. Points beyond the limits are dropped.
struct Sampling {
    uint32_t points = 35;
    double sigmas = 3;
    double least = 0;
    double greatest = 0;
};

struct Ellipsoid {
    Form form = Form::current;
    PerParameter<double> values{};
    std::array<Sampling, 4> samplings;  ///< of the radii and the angles
    double cutoff = 0;
    uint32_t nodes = 0;  ///< of the average over orientations

    /// With the values and limits that hold unless they are given.
    static Ellipsoid usual(Form form);

    Sampling& sampling(size_t parameter) { return samplings.at(parameter - radius_polar); }
    const Sampling& sampling(size_t parameter) const { return samplings.at(parameter - radius_polar); }
};

enum class Precision { single, full };

/// The numbers are stored in files.
enum class FitStatus {
    converged = 0,
    undetermined = 1,  ///< it has values, but the data do not tell the free ones apart
    too_few_points = 2,
    no_signal = 3,
    not_converged = 4,
    time_limit = 5,
    skipped = 6,
    no_buffer = 7,
};

/// "too_few_points"
const char* name_of(FitStatus status);
const char* explain(FitStatus status);

struct Solution {
    Ellipsoid model;
    PerParameter<bool> free{};
    PerParameter<bool> at_limit{};
    PerParameter<double> uncertainty{};  ///< NaN where there is none
    double chi2 = 0;
    double reduced_chi2 = 0;

    bool prolate() const { return model.values[radius_polar] >= model.values[radius_equatorial]; }
};

struct Fit {
    FitStatus status = FitStatus::skipped;
    bool oriented = false;
    size_t points = 0;
    std::optional<Solution> best;   ///< only if it converged, or is undetermined
    std::optional<Solution> rival;  ///< oblate for a prolate one or the reverse, if it fits about as well
    bool poor = false;              ///< χ² is far above what the errors allow, so the uncertainties are too small
    double seconds = 0;
};

}  // namespace beambroker::saxs
