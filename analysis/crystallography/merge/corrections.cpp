#include "analysis/crystallography/merge/corrections.hpp"

#include <algorithm>

#include "analysis/crystallography/integrate/profile_fit.hpp"
#include "analysis/crystallography/sweep/wedges.hpp"

namespace beambroker::merging {
namespace {

/// Only the reflections that a centring allows are predicted, so they tell it.
char centering_shown_by(std::span<const Reflection> reflections) {
    for (const char centering : {'F', 'I', 'C', 'A', 'B', 'R'}) {
        const auto allowed = [&](const Reflection& one) { return centering_allows(centering, one.h, one.k, one.l); };
        if (std::ranges::all_of(reflections, allowed)) return centering;
    }
    return 'P';
}

/// The widths that the partialities were worked out with. Nothing if the lattice does not account for them, as after a
/// change of the wavelength.
std::optional<Mosaic> mosaic_behind(const Lattice& lattice, double wavelength_A,
                                    std::span<const Measurement> measurements) {
    constexpr size_t enough = 50;
    const Lattice reciprocal = lattice.reciprocal();
    double count = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < measurements.size(); i += measurements.size() / enough + 1) {
        const auto& [indices, label, intensity, sigma, per_photon, place] = measurements[i];
        if (place < 0.25) continue;
        const Vec3 point = reciprocal.at({1.0 * indices[0], 1.0 * indices[1], 1.0 * indices[2]});
        const double inverse_d = length(point);
        const double width =
            std::abs(length(point + Vec3{0, 0, 1 / wavelength_A}) - 1 / wavelength_A) / std::sqrt(double{place});
        ++count;
        x += inverse_d, y += width, xx += inverse_d * inverse_d, xy += inverse_d * width, yy += width * width;
    }
    const double spread = (count * xy - x * y) / (count * xx - x * x);
    const double size = (y - spread * x) / count;
    if (!(count >= 4 && size > 0 && yy - size * y - spread * xy < 1e-3 * yy)) return std::nullopt;
    return Mosaic{size, std::max(spread, 0.0)};
}

}  // namespace

Corrections::Corrections(const SeriesHeader& header, uint32_t series, double gain)
    : efficiency_{header},
      wavelength_A_{header.geometry.wavelength_A},
      step_deg_{degrees(std::abs(scan_of(header).increment_rad))},
      series_{series},
      gain_{gain} {
    // Wedges are scaled apart, unless they are too short to show on their own how they are indexed.
    constexpr double least_wedge_deg = 2;
    constexpr size_t most_wedges = 200;
    const sweep::Wedges wedges{header};
    const std::vector<sweep::Wedge>& list = wedges.list();
    const double usual_deg = static_cast<double>(list.back().first_frame) * step_deg_ /
                             static_cast<double>(std::max<size_t>(list.size() - 1, 1));
    if (usual_deg < least_wedge_deg || list.size() > most_wedges) return;
    for (const sweep::Wedge& wedge : std::span{list}.subspan(1))
        wedge_starts_.push_back(static_cast<uint32_t>(wedge.first_frame));
}

std::optional<Measurement> Corrections::corrected(const Reflection& reflection, double partiality, double place) const {
    if ((reflection.flags & Reflection::overloaded) != 0) return std::nullopt;
    const double factor = 1 / (partiality * reflection.lorentz * reflection.polarization *
                               efficiency_.at(reflection.x_px, reflection.y_px));
    const double intensity = factor * reflection.fitted;
    std::optional<Measurement> measurement = measurement_of(
        {reflection.h, reflection.k, reflection.l}, intensity,
        factor * factor * reflection.fitted_variance + variance_of_partial(intensity, partiality), place);
    if (measurement)
        measurement->per_photon = static_cast<float>(factor * gain_ * integration::growth_of_fit(reflection));
    return measurement;
}

Piece Corrections::of_still(const Lattice& lattice, std::span<const Reflection> reflections, uint8_t label) const {
    Piece piece{{.key = {series_, reflections.front().first_frame, reflections.front().crystal},
                 .cell = lattice.cell(),
                 .centering = centering_shown_by(reflections),
                 .wavelength_A = wavelength_A_}};
    piece.measurements.reserve(reflections.size());
    for (const Reflection& reflection : reflections) {
        if (const auto measurement = corrected(reflection, 1, -2 * std::log(reflection.partiality)))
            piece.measurements.emplace_back(*measurement).label = label;
    }
    if (const auto mosaic = mosaic_behind(lattice, wavelength_A_, piece.measurements))
        piece.source.exposure = {lattice, *mosaic};
    return piece;
}

std::vector<Piece> Corrections::of_sweep(const UnitCell& cell, char centering, std::span<const Reflection> reflections,
                                         const Labels& labels) const {
    constexpr float least_partiality = 0.5F;
    std::vector<Piece> pieces;
    pieces.reserve(wedge_starts_.size());
    for (const uint32_t first : wedge_starts_)
        pieces.push_back({{{series_, first}, cell, centering, wavelength_A_, step_deg_}});
    for (const Reflection& reflection : reflections) {
        if (!(reflection.partiality >= least_partiality && reflection.first_frame <= reflection.last_frame)) continue;
        const double frame = std::clamp<double>(reflection.frame, reflection.first_frame, reflection.last_frame + 0.99);
        Piece& piece = pieces[static_cast<size_t>(std::ranges::upper_bound(wedge_starts_, reflection.first_frame) -
                                                  wedge_starts_.begin() - 1)];
        if (const auto measurement =
                corrected(reflection, reflection.partiality, (frame - piece.source.key.frame) * step_deg_))
            piece.measurements.emplace_back(*measurement).label = labels(static_cast<uint64_t>(frame));
    }
    std::erase_if(pieces, [](const Piece& piece) { return piece.measurements.empty(); });
    for (Piece& piece : pieces) piece.measurements.shrink_to_fit();
    return pieces;
}

}  // namespace beambroker::merging
