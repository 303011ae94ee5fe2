#pragma once

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

/// The shapes that particles can have. Each is one file here, and one line in bodies.cpp. Their parameters have the
/// names, units and defaults that sasmodels gives them.
namespace beambroker::saxs {

constexpr size_t most_parameters = 20;
template <class T>
using PerParameter = std::array<T, most_parameters>;
using Values = PerParameter<double>;

// The places of a model's first parameters.
constexpr size_t scale = 0;
constexpr size_t background = 1;
constexpr size_t first_of_body = 2;

struct BodyParameter {
    /// Lengths and ratios can have a spread.
    enum class Kind { density, length, ratio };

    const char* name;
    Kind kind;
    double usual;
    bool usually_free = false;
};

/// Half axes, along the particle's own axis and across it.
struct Spheroid {
    double polar = 0;
    double equatorial = 0;

    double volume() const { return 4 * std::numbers::pi / 3 * polar * equatorial * equatorial; }
    /// Of the hard sphere with the same second virial coefficient, or the same volume; or the least or the greatest.
    double effective_radius(int mode) const;
};

/// How two spheroids give an amplitude. Each makes an x from q, as the half width that it has in that direction times
/// q.
enum class Kernel {
    one_spheroid,   ///< Φ(x₁)
    two_spheroids,  ///< a sum of Φ(x₁) and Φ(x₂)
    cylinder,       ///< 2 J₁(x₁) / x₁ · sin(x₂) / x₂
};

/// One particle.
struct Scatterer {
    double volume;
    Spheroid first;
    double first_amplitude;  ///< at q = 0: contrast times volume
    Spheroid second{};
    double second_amplitude = 0;
};

struct Body {
    const char* name;
    Kernel kernel;
    bool has_axis;
    std::vector<BodyParameter> parameters;  ///< from `first_of_body` on
    Scatterer (*scatterer)(const Values&);
    /// Its outer size.
    Spheroid (*outline)(const Values&);
    /// Values with about that outline, from which a fit may start.
    std::vector<Values> (*guesses)(Values, Spheroid);
    /// For each `radius_effective_mode` from 1 to `modes`.
    double (*effective_radius)(const Values&, int mode);
    int modes;
};

/// The first is the usual one.
const std::vector<Body>& all_bodies();

Body ellipsoid_body();
Body sphere_body();
Body cylinder_body();
Body core_shell_sphere_body();
Body core_shell_ellipsoid_body();

namespace ellipsoid {
/// The places of its parameters, some of which results show by name.
enum Place : size_t {
    sld = first_of_body,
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
}  // namespace ellipsoid

}  // namespace beambroker::saxs
