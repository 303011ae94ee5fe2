#include <algorithm>

#include "analysis/scattering/bodies/body.hpp"

namespace beambroker::saxs {

const std::vector<Body>& all_bodies() {
    static const std::vector<Body> bodies{
        ellipsoid_body(), sphere_body(), cylinder_body(), core_shell_sphere_body(), core_shell_ellipsoid_body(),
    };
    return bodies;
}

double Spheroid::effective_radius(int mode) const {
    const auto [least, greatest] = std::minmax(polar, equatorial);
    if (mode == 3 || least == greatest) return least;
    if (mode == 4) return greatest;
    const double of_same_volume = std::cbrt(polar * equatorial * equatorial);
    if (mode == 2 || least == 0) return of_same_volume;
    // Isihara, J. Chem. Phys. 18 (1950) 1446.
    const double flatness = least / greatest;
    const double eccentricity = std::sqrt(1 - flatness * flatness);
    const double by_surface = 1 + std::asin(eccentricity) / (eccentricity * flatness);
    const double by_curvature = 1 + flatness * flatness * std::atanh(eccentricity) / eccentricity;
    return of_same_volume * std::cbrt((1 + 0.75 * by_surface * by_curvature) / 4);
}

}  // namespace beambroker::saxs
