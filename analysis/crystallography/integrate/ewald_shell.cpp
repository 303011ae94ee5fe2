#include "analysis/crystallography/integrate/ewald_shell.hpp"

namespace beambroker::integration {

Projector::Projector(const Aperture& aperture, const Geometry& geometry)
    : polarization_factor_{aperture.polarization_factor.value_or(0)},
      polarised_{aperture.polarization_factor.has_value()} {
    const std::vector<Panel> panels = geometry.placed_panels(aperture.width, aperture.height);
    plane_ = {panels.front(), geometry.parallax};
    // The angle is greatest at a corner, or if the detector reaches behind the sample, perhaps along an edge.
    const int steps = panels.size() > 1 ? 2 : 8;
    double q = 0;
    for (const Panel& panel : panels) {
        for (int y = 0; y <= steps; ++y) {
            for (int x = 0; x <= steps; ++x) {
                const PixelPosition at{panel.window.x + 1.0 * panel.window.width * x / steps,
                                       panel.window.y + 1.0 * panel.window.height * y / steps};
                const Vec3 position =
                    geometry.panels.empty() ? geometry.position_m(at.x, at.y) : panel.position_m(at.x, at.y);
                q = std::max(q, reciprocal_of(geometry.wavelength_A) * length(unit(position) - Vec3{0, 0, 1}));
            }
        }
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
