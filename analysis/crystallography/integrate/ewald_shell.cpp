#include "analysis/crystallography/integrate/ewald_shell.hpp"

namespace beambroker::integration {

Projector::Projector(const Aperture& aperture, const Geometry& geometry)
    : corner_m_{geometry.corner_m},
      fast_{geometry.fast},
      slow_{geometry.slow},
      normal_{cross(geometry.fast, geometry.slow)},
      pixel_x_m_{geometry.pixel_x_m},
      pixel_y_m_{geometry.pixel_y_m},
      width_{1.0 * aperture.width},
      height_{1.0 * aperture.height},
      polarization_factor_{aperture.polarization_factor.value_or(0)},
      polarised_{aperture.polarization_factor.has_value()} {
    // The angle is greatest at a corner, or if the detector reaches behind the sample, perhaps along an edge.
    constexpr int steps = 8;
    double q = 0;
    for (int y = 0; y <= steps; ++y) {
        for (int x = 0; x <= steps; ++x)
            q = std::max(q, geometry.ray_to(width_ * x / steps, height_ * y / steps).q_inv_A);
    }
    const double on_detector = q / (2 * std::numbers::pi);
    greatest_inverse_d_ = aperture.d_min_A ? std::min(on_detector, 1 / *aperture.d_min_A) : on_detector;
}

EwaldShell::EwaldShell(const Lattice& lattice, char centering, double wavelength_A, double reach, double thickness)
    : radius_{1 / wavelength_A}, reach_{reach}, thickness_{thickness}, centering_{centering} {
    const std::array lengths_A = lattice.cell().lengths_A;
    along_ = static_cast<size_t>(std::ranges::max_element(lengths_A) - lengths_A.begin());
    const Lattice reciprocal = lattice.reciprocal();
    const auto axis = [&](size_t after) {
        const size_t i = (along_ + after) % 3;
        return std::pair{reciprocal.axes[i], static_cast<int>(reach * lengths_A[i])};
    };
    std::tie(step_, most_along_) = axis(0);
    std::tie(first_step_, most_first_) = axis(1);
    std::tie(second_step_, most_second_) = axis(2);
    per_squared_step_ = 1 / dot(step_, step_);
}

}  // namespace beambroker::integration
