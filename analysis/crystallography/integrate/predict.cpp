#include "analysis/crystallography/integrate/predict.hpp"

#include <algorithm>

namespace beambroker::integration {
namespace {

constexpr double sweep_sigmas = 4;
/// Reflections near the axis cross the sphere so slowly that their angles cannot be told.
constexpr double slowest_crossing = 0.05;

uint32_t frame_at(double place) {
    return static_cast<uint32_t>(std::clamp(place, 0.0, 1.0 * max_frames_per_series));
}

}  // namespace

StillPrediction::StillPrediction(const Aperture& aperture, const Geometry& geometry, const Crystal& crystal,
                                 int32_t crystal_number, uint32_t frame)
    : projector_{aperture, geometry},
      shell_{crystal.lattice, crystal.bravais.centering, geometry.wavelength_A, projector_.greatest_inverse_d(),
             most_sigmas * crystal.mosaic.sigma_inv_A(projector_.greatest_inverse_d())},
      mosaic_{crystal.mosaic},
      crystal_number_{crystal_number},
      frame_{frame} {}

std::optional<Crossing> crossing_of(Vec3 point, Vec3 axis, double wavelength_A) {
    // On the sphere a point's z is -λ/2d², and it goes with the cosine of the turn.
    const Vec3 fixed = dot(point, axis) * axis;
    const Vec3 radial = point - fixed;
    const Vec3 onward = cross(axis, point);
    const double wanted = -wavelength_A * dot(point, point) / 2 - fixed.z;
    const double squared_amplitude = radial.z * radial.z + onward.z * onward.z;
    const double room = squared_amplitude - wanted * wanted;
    if (!(room > 0)) return std::nullopt;
    const double root = std::copysign(std::sqrt(room), onward.z);
    const double cosine = (radial.z * wanted + onward.z * root) / squared_amplitude;
    const double sine = (onward.z * wanted - radial.z * root) / squared_amplitude;
    const Vec3 ray = wavelength_A * (fixed + cosine * radial + sine * onward) + Vec3{0, 0, 1};
    return Crossing{std::atan2(sine, cosine), ray, std::abs(root)};
}

std::vector<Reflection> predict_in_sweep(const Aperture& aperture, const SweepModel& sweep, uint32_t frame) {
    const auto& [scan, crystal, geometry, slip_rad] = sweep;
    const Projector projector{aperture, geometry};
    const RayTracer tracer{geometry, aperture.width, aperture.height};
    const double reach = projector.greatest_inverse_d();
    const double frame_rad = std::abs(scan.increment_rad);
    const double middle = frame + 0.5;
    // A point that crosses slowly follows a curve, which takes it a little further off.
    const EwaldShell shell{crystal.lattice.turned(scan.axis, scan.angle_rad(middle)), crystal.bravais.centering,
                           geometry.wavelength_A, reach,
                           1.2 * (sweep_sigmas * crystal.mosaic.sigma_inv_A(reach) + reach * frame_rad / 2)};
    // A slip of 1° in 100° changes the time that a reflection near the axis stays on the sphere by a tenth.
    const Vec3 spin_rad = scan.increment_rad * scan.axis + rotate(slip_rad, scan.axis, scan.angle_rad(middle));
    const double turn_rad = length(spin_rad);
    std::vector<Reflection> reflections;
    shell.for_each_point({0, shell.rows()}, [&](const Miller& indices, Vec3 point, double inverse_d) {
        const std::optional<Crossing> crossing = crossing_of(point, (1 / turn_rad) * spin_rad, geometry.wavelength_A);
        if (!crossing || crossing->rate_inv_A < slowest_crossing * inverse_d) return;
        const double away = crossing->turn_rad / turn_rad;
        const double sigma = crystal.mosaic.sigma_inv_A(inverse_d) / (crossing->rate_inv_A * turn_rad);
        if (std::abs(away) > 0.5 + sweep_sigmas * sigma || reflections.size() >= most_reflections) return;
        Reflection reflection;
        if (!projector.project(tracer, indices, inverse_d, crossing->ray, reflection)) return;
        const double scale = 1 / (sigma * std::numbers::sqrt2);
        reflection.frame = middle + away;
        reflection.first_frame = std::min(frame, frame_at(reflection.frame - sweep_sigmas * sigma));
        reflection.last_frame = std::max(frame, frame_at(reflection.frame + sweep_sigmas * sigma));
        reflection.partiality =
            static_cast<float>((std::erf((0.5 - away) * scale) + std::erf((0.5 + away) * scale)) / 2);
        reflection.lorentz = static_cast<float>(frame_rad / (turn_rad * geometry.wavelength_A * crossing->rate_inv_A));
        reflections.push_back(reflection);
    });
    return reflections;
}

}  // namespace beambroker::integration
