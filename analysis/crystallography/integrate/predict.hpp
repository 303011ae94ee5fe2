#pragma once

#include <vector>

#include "analysis/crystallography/index/sweep_model.hpp"
#include "analysis/crystallography/integrate/ewald_shell.hpp"

/// Predictions are the reflections whose centres fall on the detector, with all but their sums filled in.
namespace beambroker::integration {

/// Of one lattice on a still, for both processors.
class StillPrediction {
public:
    StillPrediction() = default;
    StillPrediction(const Aperture& aperture, const Geometry& geometry, const Crystal& crystal, int32_t crystal_number,
                    uint32_t frame);

    BB_HOST_DEVICE uint64_t rows() const { return shell_.rows(); }

    /// On a plain detector.
    template <class Take>
    BB_HOST_DEVICE void for_each_reflection(const EwaldShell::Piece& piece, const Take& take) const {
        for_each_reflection(piece, projector_.plane(), take);
    }

    template <class Trace, class Take>
    BB_HOST_DEVICE void for_each_reflection(const EwaldShell::Piece& piece, const Trace& trace,
                                            const Take& take) const {
        shell_.for_each_point(piece, [&](const Miller& indices, Vec3 point, double inverse_d) {
            const Vec3 from_center = point + Vec3{0, 0, shell_.radius()};
            const double distance = length(from_center);
            const double sigmas = (distance - shell_.radius()) / mosaic_.sigma_inv_A(inverse_d);
            Reflection reflection;
            if (fabs(sigmas) > most_sigmas) return;
            if (!projector_.project(trace, indices, inverse_d, (1 / distance) * from_center, reflection)) return;
            reflection.crystal = crystal_number_;
            reflection.frame = reflection.first_frame = reflection.last_frame = frame_;
            reflection.partiality = static_cast<float>(gaussian(sigmas));
            take(reflection);
        });
    }

private:
    /// A still's mosaic is the scatter of the spots that were seen, which already reaches into the reflections' tails.
    static constexpr double most_sigmas = 2.5;

    /// To 14 digits, up to `most_sigmas`. The two processors' own `exp` round differently.
    BB_HOST_DEVICE static double gaussian(double sigmas) {
        const double x = sigmas * sigmas / -32;
        double value = 1;
        for (int power = 11; power > 0; --power) value = 1 + value * (x * (1.0 / power));
        for (int squaring = 0; squaring < 4; ++squaring) value *= value;
        return value;
    }

    Projector projector_;
    EwaldShell shell_;
    Mosaic mosaic_;
    int32_t crystal_number_ = 0;
    uint32_t frame_ = 0;
};

/// Those of which a part lies in the frame. Their first and last frames are those of the whole, and their partiality is
/// that of this part.
std::vector<Reflection> predict_in_sweep(const Aperture& aperture, const SweepModel& sweep, uint32_t frame);

/// Where a lattice point meets the Ewald sphere.
struct Crossing {
    double turn_rad;  ///< the smaller of the two turns that take it there
    Vec3 ray;
    double rate_inv_A;  ///< how far from the sphere a turn by one radian would take it, at that speed
};

std::optional<Crossing> crossing_of(Vec3 point, Vec3 axis, double wavelength_A);

}  // namespace beambroker::integration
