#include "analysis/crystallography/integrate/predict.hpp"

#include <algorithm>

namespace beambroker::integration {
namespace {

/// A still's mosaic is the scatter of the spots that were seen, which already reaches into the reflections' tails.
constexpr double still_sigmas = 2.5;
constexpr double sweep_sigmas = 4;
/// Reflections near the axis cross the sphere so slowly that their angles cannot be told.
constexpr double slowest_crossing = 0.05;

class Projector {
public:
    Projector(const Aperture& aperture, const Geometry& geometry)
        : aperture_{aperture}, geometry_{geometry}, normal_{cross(geometry.fast, geometry.slow)} {}

    /// The angle is greatest at a corner, or if the detector reaches behind the sample, perhaps along an edge.
    double greatest_inverse_d() const {
        constexpr int steps = 8;
        double q = 0;
        for (int y = 0; y <= steps; ++y) {
            for (int x = 0; x <= steps; ++x) {
                q = std::max(
                    q, geometry_.ray_to(1.0 * aperture_.width * x / steps, 1.0 * aperture_.height * y / steps).q_inv_A);
            }
        }
        const double on_detector = q / (2 * std::numbers::pi);
        return aperture_.d_min_A ? std::min(on_detector, 1 / *aperture_.d_min_A) : on_detector;
    }

    std::optional<Reflection> project(const std::array<int, 3>& indices, double inverse_d, Vec3 ray) const {
        const double path_m = dot(geometry_.corner_m, normal_) / dot(ray, normal_);
        const Vec3 in_plane = path_m * ray - geometry_.corner_m;
        const double x = dot(in_plane, geometry_.fast) / geometry_.pixel_x_m;
        const double y = dot(in_plane, geometry_.slow) / geometry_.pixel_y_m;
        const bool hits = path_m > 0 && x >= 0 && x < aperture_.width && y >= 0 && y < aperture_.height;
        if (!hits) return std::nullopt;
        const std::optional<double>& factor = aperture_.polarization_factor;
        const double polarization = factor ? 0.5 * (1 + ray.z * ray.z - *factor * (ray.x * ray.x - ray.y * ray.y)) : 1;
        return Reflection{.h = indices[0],
                          .k = indices[1],
                          .l = indices[2],
                          .flags = Reflection::predicted,
                          .d_A = static_cast<float>(1 / inverse_d),
                          .x_px = static_cast<float>(x),
                          .y_px = static_cast<float>(y),
                          .polarization = static_cast<float>(polarization)};
    }

private:
    const Aperture& aperture_;
    const Geometry& geometry_;
    Vec3 normal_;
};

/// The lattice points that are at most `thickness` from the Ewald sphere, and `reach` from the origin.
struct Shell {
    double wavelength_A;
    double reach;
    double thickness;
};

/// Along each row of the densest kind, two quadratic equations give the points that lie in the shell.
template <class Visit>
void for_each_point(const Lattice& lattice, char centering, const Shell& shell, const Visit& visit) {
    const std::array lengths_A = lattice.cell().lengths_A;
    const auto along = static_cast<size_t>(std::ranges::max_element(lengths_A) - lengths_A.begin());
    const size_t first = (along + 1) % 3;
    const size_t second = (along + 2) % 3;
    const Lattice reciprocal = lattice.reciprocal();
    const Vec3 step = reciprocal.axes[along];
    const double per_squared_step = 1 / dot(step, step);
    const double radius = 1 / shell.wavelength_A;
    const auto most = [&](size_t axis) { return static_cast<int>(shell.reach * lengths_A[axis]); };

    std::array<int, 3> indices{};
    for (indices[first] = -most(first); indices[first] <= most(first); ++indices[first]) {
        for (indices[second] = -most(second); indices[second] <= most(second); ++indices[second]) {
            const Vec3 start = indices[first] * reciprocal.axes[first] + indices[second] * reciprocal.axes[second];
            const Vec3 from_center = start + Vec3{0, 0, radius};
            const double middle = -dot(from_center, step) * per_squared_step;
            const auto squared_half_chord = [&](double of_radius) {
                return middle * middle + (of_radius * of_radius - dot(from_center, from_center)) * per_squared_step;
            };
            const double squared_outer = squared_half_chord(radius + shell.thickness);
            if (squared_outer < 0) continue;
            const double outer = std::sqrt(squared_outer);
            const double inner = std::sqrt(std::max(squared_half_chord(std::max(radius - shell.thickness, 0.0)), 0.0));
            const int last = std::min(most(along), static_cast<int>(std::floor(middle + outer)));
            const auto beyond_inside = static_cast<int>(std::ceil(middle + inner));
            for (int i = std::max(-most(along), static_cast<int>(std::ceil(middle - outer))); i <= last; ++i) {
                if (i > middle - inner && i < beyond_inside) {
                    i = beyond_inside - 1;
                    continue;
                }
                indices[along] = i;
                const Vec3 point = start + i * step;
                const double inverse_d = length(point);
                if (inverse_d == 0 || inverse_d > shell.reach) continue;
                if (centering_allows(centering, indices[0], indices[1], indices[2])) visit(indices, point, inverse_d);
            }
        }
    }
}

uint32_t frame_at(double place) {
    return static_cast<uint32_t>(std::clamp(place, 0.0, 1.0 * max_frames_per_series));
}

}  // namespace

void predict_still(const Aperture& aperture, const Geometry& geometry, const Crystal& crystal, uint32_t frame,
                   std::vector<Reflection>& reflections) {
    const Projector projector{aperture, geometry};
    const double reach = projector.greatest_inverse_d();
    const Shell shell{geometry.wavelength_A, reach, still_sigmas * crystal.mosaic.sigma_inv_A(reach)};
    const double radius = 1 / geometry.wavelength_A;
    const auto visit = [&](const std::array<int, 3>& indices, Vec3 point, double inverse_d) {
        const Vec3 from_center = point + Vec3{0, 0, radius};
        const double distance = length(from_center);
        const double sigmas = (distance - radius) / crystal.mosaic.sigma_inv_A(inverse_d);
        if (std::abs(sigmas) > still_sigmas || reflections.size() >= most_reflections) return;
        std::optional<Reflection> reflection = projector.project(indices, inverse_d, (1 / distance) * from_center);
        if (!reflection) return;
        reflection->frame = reflection->first_frame = reflection->last_frame = frame;
        reflection->partiality = static_cast<float>(std::exp(-0.5 * sigmas * sigmas));
        reflections.push_back(*reflection);
    };
    for_each_point(crystal.lattice, crystal.bravais.centering, shell, visit);
}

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

void predict_in_sweep(const Aperture& aperture, const SweepModel& sweep, uint32_t frame,
                      std::vector<Reflection>& reflections) {
    const auto& [scan, crystal, geometry] = sweep;
    const Projector projector{aperture, geometry};
    const double reach = projector.greatest_inverse_d();
    const double frame_rad = std::abs(scan.increment_rad);
    // A point that crosses slowly follows a curve, which takes it a little further off.
    const Shell shell{geometry.wavelength_A, reach,
                      1.2 * (sweep_sigmas * crystal.mosaic.sigma_inv_A(reach) + reach * frame_rad / 2)};
    const double middle = frame + 0.5;
    const auto visit = [&](const std::array<int, 3>& indices, Vec3 point, double inverse_d) {
        const std::optional<Crossing> crossing = crossing_of(point, scan.axis, geometry.wavelength_A);
        if (!crossing || crossing->rate_inv_A < slowest_crossing * inverse_d) return;
        const double away = crossing->turn_rad / scan.increment_rad;
        const double sigma = crystal.mosaic.sigma_inv_A(inverse_d) / (crossing->rate_inv_A * frame_rad);
        if (std::abs(away) > 0.5 + sweep_sigmas * sigma || reflections.size() >= most_reflections) return;
        std::optional<Reflection> reflection = projector.project(indices, inverse_d, crossing->ray);
        if (!reflection) return;
        const double scale = 1 / (sigma * std::numbers::sqrt2);
        reflection->frame = middle + away;
        reflection->first_frame = std::min(frame, frame_at(reflection->frame - sweep_sigmas * sigma));
        reflection->last_frame = std::max(frame, frame_at(reflection->frame + sweep_sigmas * sigma));
        reflection->partiality =
            static_cast<float>((std::erf((0.5 - away) * scale) + std::erf((0.5 + away) * scale)) / 2);
        reflection->lorentz = static_cast<float>(1 / (geometry.wavelength_A * crossing->rate_inv_A));
        reflections.push_back(*reflection);
    };
    for_each_point(crystal.lattice.turned(scan.axis, scan.angle_rad(middle)), crystal.bravais.centering, shell, visit);
}

}  // namespace beambroker::integration
