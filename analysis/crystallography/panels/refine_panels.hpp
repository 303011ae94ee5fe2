#pragma once

#include <span>
#include <vector>

#include "core/crystal.hpp"

/// Where the panels are, from how the spots of many stills lie beside their predictions.
namespace beambroker::metrology {

struct Still {
    Crystal crystal;
    std::vector<PixelPosition> spots;  ///< indexed or not
};

struct RefinedPanels {
    std::vector<Panel> panels;
    std::vector<int32_t> spots;  ///< that placed each; those of a JUNGFRAU's module count for all its chips
    size_t unmoved = 0;          ///< panels with too few
    double residual_before_px = 0;
    double residual_px = 0;
};

constexpr int32_t least_spots_on_a_panel = 20;

/// Shifts and turns each panel within its own plane, together with every crystal's lattice. Spots cannot show a turn of
/// the whole detector about the beam, so the panels' mean turn stays 0.
RefinedPanels refine_panels(Geometry geometry, uint32_t width, uint32_t height, std::vector<Still> stills);

}  // namespace beambroker::metrology
