#include "analysis/scattering/bodies/body.hpp"

namespace beambroker::saxs {
namespace ellipsoid {
namespace {

Spheroid outline(const Values& v) {
    return {v[radius_polar], v[radius_equatorial]};
}

Scatterer scatterer(const Values& v) {
    const Spheroid outer = outline(v);
    return {outer.volume(), outer, (v[sld] - v[sld_solvent]) * outer.volume()};
}

std::vector<Values> guesses(Values v, Spheroid outer) {
    v[radius_polar] = outer.polar;
    v[radius_equatorial] = outer.equatorial;
    return {v};
}

double effective_radius(const Values& v, int mode) {
    return outline(v).effective_radius(mode);
}

}  // namespace
}  // namespace ellipsoid

Body ellipsoid_body() {
    using enum BodyParameter::Kind;
    using namespace ellipsoid;
    return {.name = "ellipsoid",
            .kernel = Kernel::one_spheroid,
            .has_axis = true,
            .parameters = {{"sld", density, 4},
                           {"sld_solvent", density, 1},
                           {"radius_polar", length, 20, true},
                           {"radius_equatorial", length, 400, true}},
            .scatterer = scatterer,
            .outline = outline,
            .guesses = guesses,
            .effective_radius = effective_radius,
            .modes = 4};
}

}  // namespace beambroker::saxs
