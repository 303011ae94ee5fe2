#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analysis/scattering/bodies/body.hpp"

/// Models of small-angle scattering, and what a fit makes of them.
namespace beambroker::saxs {

/// Today's sasmodels, or the kernel that its ellipsoid had in 2014, with other names, units, angles and weights.
enum class Form { current, of_2014 };

struct Parameter {
    /// The width of a length or a ratio is a share of it, and that of an angle is in degrees.
    enum class Role {
        factor,
        offset,
        density,
        length,
        ratio,
        angle,
        width,
        angle_width,
        volume_fraction,
        spacing,
        mode
    };

    std::string name;
    Role role;
    const char* unit = "";
    double usual = 0;
    bool usually_free = false;
    size_t width = 0;  ///< the place of the parameter that is its spread; 0 if it has none

    bool is_about_angles() const { return role == Role::angle || role == Role::angle_width; }
    bool is_width() const { return role == Role::width || role == Role::angle_width; }
};

/// A body, alone or with a structure factor. Its parameters are scale, background, the body's, its angles, the widths,
/// and those of the structure factor. A place of 0 below means that there is no such parameter.
struct ModelKind {
    /// Such as "sphere" or "sphere@hardsphere". Throws if there is none.
    static const ModelKind& named(const std::string& name);
    static const ModelKind& ellipsoid_of_2014();

    ModelKind(const Body& its_body, bool hard_spheres);

    /// The angle that turns a pattern about the beam.
    size_t azimuth() const { return form == Form::current ? phi : theta; }
    bool is_ellipsoid() const { return body == &all_bodies().front(); }

    const Body* body;
    std::string name;
    Form form = Form::current;
    std::vector<Parameter> parameters;
    size_t theta = 0, phi = 0;
    size_t volume_fraction = 0, effective_radius = 0, effective_radius_mode = 0;
};

/// Where a Gaussian is sampled. Points beyond the limits are dropped.
struct Sampling {
    uint32_t points = 35;
    double sigmas = 3;
    double least = 0;
    double greatest = 0;
};

struct Particles {
    const ModelKind* kind = &ModelKind::named("ellipsoid");
    Values values{};
    PerParameter<Sampling> samplings{};  ///< of those that have a width
    double cutoff = 0;
    uint32_t nodes = 0;  ///< of the average over orientations

    /// With the values and limits that hold unless they are given.
    static Particles usual(const ModelKind& kind);

    const std::vector<Parameter>& parameters() const { return kind->parameters; }
    Spheroid outline() const { return kind->body->outline(values); }
    bool prolate() const { return outline().polar >= outline().equatorial; }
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
    Particles model;
    PerParameter<bool> free{};
    PerParameter<bool> at_limit{};
    PerParameter<double> uncertainty{};  ///< NaN where there is none
    double chi2 = 0;
    double reduced_chi2 = 0;

    bool prolate() const { return model.prolate(); }
    /// NaN unless they are parameters themselves.
    Spheroid outline_uncertainty() const {
        if (!model.kind->is_ellipsoid()) return {NAN, NAN};
        return {uncertainty[ellipsoid::radius_polar], uncertainty[ellipsoid::radius_equatorial]};
    }
    /// The places of the parameters that are worth showing.
    std::vector<size_t> shown(bool oriented) const;
    /// "a prolate ellipsoid"
    std::string title() const;
    /// The free ones but for scale and background, as in "radius 41.2 +- 0.1 A".
    std::string sizes_in_words() const;
};

struct Fit {
    FitStatus status = FitStatus::skipped;
    bool oriented = false;
    bool smeared = false;
    size_t points = 0;
    std::optional<Solution> best;   ///< only if it converged, or is undetermined
    std::optional<Solution> rival;  ///< oblate for a prolate one or the reverse, if it fits about as well
    bool poor = false;              ///< χ² is far above what the errors allow, so the uncertainties are too small
    double seconds = 0;
};

}  // namespace beambroker::saxs
