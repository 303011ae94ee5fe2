#include "analysis/scattering/bodies/body.hpp"

namespace beambroker::saxs {
namespace core_shell_ellipsoid {
namespace {

enum Place : size_t {
    radius_equat_core = first_of_body,
    x_core,
    thick_shell,
    x_polar_shell,
    sld_core,
    sld_shell,
    sld_solvent
};

Spheroid outline(const Values& v) {
    return {v[radius_equat_core] * v[x_core] + v[thick_shell] * v[x_polar_shell],
            v[radius_equat_core] + v[thick_shell]};
}

Scatterer scatterer(const Values& v) {
    const Spheroid core{v[radius_equat_core] * v[x_core], v[radius_equat_core]};
    const Spheroid outer = outline(v);
    return {outer.volume(), outer, (v[sld_shell] - v[sld_solvent]) * outer.volume(), core,
            (v[sld_core] - v[sld_shell]) * core.volume()};
}

std::vector<Values> guesses(Values v, Spheroid outer) {
    std::vector<Values> all;
    for (const double shell_share : {0.25, 0.55}) {
        for (const double core_contrast : {-0.7, 0.4, 2.5}) {
            v[thick_shell] = shell_share * std::min(outer.equatorial, outer.polar / std::max(v[x_polar_shell], 1.0));
            v[radius_equat_core] = outer.equatorial - v[thick_shell];
            v[x_core] = (outer.polar - v[thick_shell] * v[x_polar_shell]) / v[radius_equat_core];
            v[sld_core] = std::lerp(v[sld_solvent], v[sld_shell], core_contrast);
            all.push_back(v);
        }
    }
    return all;
}

double effective_radius(const Values& v, int mode) {
    return outline(v).effective_radius(mode);
}

}  // namespace
}  // namespace core_shell_ellipsoid

Body core_shell_ellipsoid_body() {
    using enum BodyParameter::Kind;
    using namespace core_shell_ellipsoid;
    return {.name = "core_shell_ellipsoid",
            .kernel = Kernel::two_spheroids,
            .has_axis = true,
            .parameters = {{"radius_equat_core", length, 20, true},
                           {"x_core", ratio, 3, true},
                           {"thick_shell", length, 30, true},
                           {"x_polar_shell", ratio, 1},
                           {"sld_core", density, 2, true},
                           {"sld_shell", density, 1},
                           {"sld_solvent", density, 6.3}},
            .scatterer = scatterer,
            .outline = outline,
            .guesses = guesses,
            .effective_radius = effective_radius,
            .modes = 4};
}

}  // namespace beambroker::saxs
