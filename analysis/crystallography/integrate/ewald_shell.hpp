#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/crystal.hpp"
#include "core/ray_tracer.hpp"

/// Which lattice points are near the Ewald sphere, and where their rays meet the detector, for both processors.
namespace beambroker::integration {

using Miller = std::array<int, 3>;

/// What all predictions of a series share.
struct Aperture {
    uint32_t width;
    uint32_t height;
    std::optional<double> d_min_A;
    std::optional<double> polarization_factor;
};

/// A cell of any size then takes bounded memory.
constexpr size_t most_reflections = 500'000;

class Projector {
public:
    Projector() = default;
    Projector(const Aperture& aperture, const Geometry& geometry);

    double greatest_inverse_d() const { return greatest_inverse_d_; }

    /// The detector's one panel, if it is plain.
    BB_HOST_DEVICE const PanelPlane& plane() const { return plane_; }

    /// False if the ray misses the detector. `trace` is that plane, or a RayTracer.
    template <class Trace>
    BB_HOST_DEVICE bool project(const Trace& trace, const Miller& indices, double inverse_d, Vec3 ray,
                                Reflection& reflection) const {
        PixelPosition at;
        if (!trace(ray, at)) return false;
        const double polarization =
            polarised_ ? 0.5 * (1 + ray.z * ray.z - polarization_factor_ * (ray.x * ray.x - ray.y * ray.y)) : 1;
        reflection = {.h = indices[0],
                      .k = indices[1],
                      .l = indices[2],
                      .flags = Reflection::predicted,
                      .d_A = static_cast<float>(1 / inverse_d),
                      .x_px = within_its_pixel(at.x),
                      .y_px = within_its_pixel(at.y),
                      .polarization = static_cast<float>(polarization)};
        return true;
    }

private:
    /// Rounding up to a whole number could take it onto the next panel.
    BB_HOST_DEVICE static float within_its_pixel(double at_px) {
        const auto rounded = static_cast<float>(at_px);
        return floorf(rounded) > at_px ? nextafterf(rounded, 0) : rounded;
    }

    PanelPlane plane_;
    double polarization_factor_ = 0;
    bool polarised_ = false;
    double greatest_inverse_d_ = 0;
};

/// The lattice points that are at most `thickness` from the Ewald sphere, and `reach` from the origin. They are taken
/// in rows of the densest kind, along each of which two quadratic equations give them.
class EwaldShell {
public:
    EwaldShell() = default;
    EwaldShell(const Lattice& lattice, char centering, double wavelength_A, double reach, double thickness);

    BB_HOST_DEVICE double radius() const { return radius_; }
    BB_HOST_DEVICE uint64_t rows() const { return uint64_t{2U * most_first_ + 1} * (2U * most_second_ + 1); }

    /// The rows from `first` to before `end`, and of each of them one of so many parts.
    struct Piece {
        uint64_t first;
        uint64_t end;
        int part = 0;
        int parts = 1;
    };

    /// Calls `visit(indices, point, 1/d)` for its points.
    template <class Visit>
    BB_HOST_DEVICE void for_each_point(const Piece& piece, const Visit& visit) const {
        uint64_t row = piece.first;
        const uint32_t width = 2U * most_second_ + 1;
        int first = static_cast<int>(row / width) - most_first_;
        int second = static_cast<int>(row % width) - most_second_;
        for (; row < piece.end; ++row) {
            visit_row(first, second, piece, visit);
            if (second++ < most_second_) continue;
            second = -most_second_;
            ++first;
        }
    }

private:
    template <class Visit>
    BB_HOST_DEVICE void visit_row(int first, int second, const Piece& piece, const Visit& visit) const {
        const Vec3 start = first * first_step_ + second * second_step_;
        const Vec3 from_center = start + Vec3{0, 0, radius_};
        const double middle = -dot(from_center, step_) * per_squared_step_;
        const auto squared_half_chord = [&](double of_radius) {
            return middle * middle + (of_radius * of_radius - dot(from_center, from_center)) * per_squared_step_;
        };
        const double squared_outer = squared_half_chord(radius_ + thickness_);
        if (squared_outer < 0) return;
        const double outer = sqrt(squared_outer);
        const double inner = sqrt(std::max(squared_half_chord(std::max(radius_ - thickness_, 0.0)), 0.0));
        const int begin = std::max(-most_along_, static_cast<int>(ceil(middle - outer)));
        const int end = std::min(most_along_, static_cast<int>(floor(middle + outer))) + 1;
        const int first_inside = std::max(begin, static_cast<int>(floor(middle - inner)) + 1);
        const int inside = std::max(std::min(end, static_cast<int>(ceil(middle + inner))) - first_inside, 0);
        const int count = std::max(end - begin - inside, 0);
        const int end_of_part = begin + count * (piece.part + 1) / piece.parts;
        for (int place = begin + count * piece.part / piece.parts; place < end_of_part; ++place) {
            const int i = place < first_inside ? place : place + inside;
            const Miller indices = along_ == 0   ? Miller{i, first, second}
                                   : along_ == 1 ? Miller{second, i, first}
                                                 : Miller{first, second, i};
            const Vec3 point = start + i * step_;
            const double inverse_d = length(point);
            if (inverse_d == 0 || inverse_d > reach_) continue;
            if (centering_allows(centering_, indices[0], indices[1], indices[2])) visit(indices, point, inverse_d);
        }
    }

    size_t along_ = 0;  // the axis of the rows; the first and the second follow it, counting round
    Vec3 step_, first_step_, second_step_;
    int most_along_ = 0, most_first_ = 0, most_second_ = 0;
    double per_squared_step_ = 0;
    double radius_ = 0, reach_ = 0, thickness_ = 0;
    char centering_ = 'P';
};

}  // namespace beambroker::integration
