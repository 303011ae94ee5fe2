#include "analysis/scattering/bodies/body.hpp"

namespace beambroker::saxs {
namespace sphere {
namespace {

enum Place : size_t { sld = first_of_body, sld_solvent, radius };

Spheroid outline(const Values& v) {
    return {v[radius], v[radius]};
}

Scatterer scatterer(const Values& v) {
    const Spheroid outer = outline(v);
    return {outer.volume(), outer, (v[sld] - v[sld_solvent]) * outer.volume()};
}

std::vector<Values> guesses(Values v, Spheroid outer) {
    v[radius] = outer.equatorial;
    return {v};
}

double effective_radius(const Values& v, int mode) {
    return outline(v).effective_radius(mode);
}

}  // namespace
}  // namespace sphere

Body sphere_body() {
    using enum BodyParameter::Kind;
    using namespace sphere;
    return {.name = "sphere",
            .kernel = Kernel::one_spheroid,
            .has_axis = false,
            .parameters = {{"sld", density, 1}, {"sld_solvent", density, 6}, {"radius", length, 50, true}},
            .scatterer = scatterer,
            .outline = outline,
            .guesses = guesses,
            .effective_radius = effective_radius,
            .modes = 1};
}

}  // namespace beambroker::saxs
