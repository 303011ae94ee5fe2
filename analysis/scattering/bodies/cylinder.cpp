#include "analysis/scattering/bodies/body.hpp"

namespace beambroker::saxs {
namespace cylinder {
namespace {

enum Place : size_t { sld = first_of_body, sld_solvent, radius, full_length };

Spheroid outline(const Values& v) {
    return {v[full_length] / 2, v[radius]};
}

Scatterer scatterer(const Values& v) {
    const double volume = std::numbers::pi * v[radius] * v[radius] * v[full_length];
    return {volume, {0, v[radius]}, (v[sld] - v[sld_solvent]) * volume, {v[full_length] / 2, 0}};
}

std::vector<Values> guesses(Values v, Spheroid outer) {
    // With the ellipsoid's radius of gyration.
    v[radius] = outer.equatorial * std::sqrt(4 / 5.0);
    v[full_length] = outer.polar * std::sqrt(12 / 5.0);
    return {v};
}

/// By excluded volume, by volume, the radius, half the length, the lesser and the greater of those, or half the
/// diagonal.
double effective_radius(const Values& v, int mode) {
    const auto [half, r] = outline(v);
    const double excluded = r * (4 * r * half + (r + 2 * half) * (std::numbers::pi * r + 2 * half));
    const std::array radii{
        std::cbrt(3 * excluded / 32), std::cbrt(1.5 * r * r * half), r, half, std::min(r, half), std::max(r, half),
        std::hypot(r, half)};
    return radii.at(static_cast<size_t>(mode - 1));
}

}  // namespace
}  // namespace cylinder

Body cylinder_body() {
    using enum BodyParameter::Kind;
    using namespace cylinder;
    return {.name = "cylinder",
            .kernel = Kernel::cylinder,
            .has_axis = true,
            .parameters = {{"sld", density, 4},
                           {"sld_solvent", density, 1},
                           {"radius", length, 20, true},
                           {"length", length, 400, true}},
            .scatterer = scatterer,
            .outline = outline,
            .guesses = guesses,
            .effective_radius = effective_radius,
            .modes = 7};
}

}  // namespace beambroker::saxs
