#pragma once

#include <functional>

#include "analysis/crystallography/merge/measurements.hpp"
#include "core/sensor.hpp"

namespace beambroker::merging {

/// Turns a series' integrated reflections into measurements. Those with an overload are left out.
class Corrections {
public:
    /// Gives a frame's label.
    using Labels = std::function<uint8_t(uint64_t frame)>;

    Corrections(const SeriesHeader& header, uint32_t series, double gain);

    /// `reflections` are those of that lattice on one frame. There is at least one.
    Piece of_still(const Lattice& lattice, std::span<const Reflection> reflections, uint8_t label) const;
    /// Gives a piece for each wedge that has any of them.
    std::vector<Piece> of_sweep(const UnitCell& cell, char centering, std::span<const Reflection> reflections,
                                const Labels& labels) const;

private:
    std::optional<Measurement> corrected(const Reflection& reflection, double partiality, double place) const;

    SensorEfficiency efficiency_;
    double wavelength_A_;
    double step_deg_;
    uint32_t series_;
    double gain_;
    std::vector<uint32_t> wedge_starts_{0};
};

}  // namespace beambroker::merging
