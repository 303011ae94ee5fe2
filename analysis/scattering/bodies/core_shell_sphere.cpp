#include "analysis/scattering/bodies/body.hpp"

namespace beambroker::saxs {
namespace core_shell_sphere {
namespace {

enum Place : size_t { radius = first_of_body, thickness, sld_core, sld_shell, sld_solvent };

Spheroid outline(const Values& v) {
    return {v[radius] + v[thickness], v[radius] + v[thickness]};
}

Scatterer scatterer(const Values& v) {
    const Spheroid core{v[radius], v[radius]};
    const Spheroid outer = outline(v);
    return {outer.volume(), outer, (v[sld_shell] - v[sld_solvent]) * outer.volume(), core,
            (v[sld_core] - v[sld_shell]) * core.volume()};
}

std::vector<Values> guesses(Values v, Spheroid outer) {
    std::vector<Values> all;
    for (const double shell_share : {0.1, 0.2, 0.35, 0.6}) {
        for (const double core_contrast : {-1.0, 0.0, 0.5, 2.0, 5.0}) {
            v[thickness] = shell_share * outer.equatorial;
            v[radius] = outer.equatorial - v[thickness];
            v[sld_core] = std::lerp(v[sld_solvent], v[sld_shell], core_contrast);
            all.push_back(v);
        }
    }
    return all;
}

/// The outer radius, or the core's.
double effective_radius(const Values& v, int mode) {
    return mode == 1 ? outline(v).polar : v[radius];
}

}  // namespace
}  // namespace core_shell_sphere

Body core_shell_sphere_body() {
    using enum BodyParameter::Kind;
    using namespace core_shell_sphere;
    return {.name = "core_shell_sphere",
            .kernel = Kernel::two_spheroids,
            .has_axis = false,
            .parameters = {{"radius", length, 60, true},
                           {"thickness", length, 10, true},
                           {"sld_core", density, 1, true},
                           {"sld_shell", density, 2},
                           {"sld_solvent", density, 3}},
            .scatterer = scatterer,
            .outline = outline,
            .guesses = guesses,
            .effective_radius = effective_radius,
            .modes = 2};
}

}  // namespace beambroker::saxs
