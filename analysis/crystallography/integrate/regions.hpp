#pragma once

#include <span>
#include <vector>

#include "analysis/crystallography/integrate/region_sums.hpp"
#include "core/crystal.hpp"

namespace beambroker::integration {

/// The part of an engine that reads the image. Its answers last until the next.
class Summer {
public:
    /// The first `reflections` regions are summed. `levels` has one for each cell, or none.
    virtual std::span<const RegionSums> sum(RegionTask task, std::span<const Ellipse> regions, size_t reflections,
                                            std::span<const uint32_t> levels) = 0;
    /// The first `measured` are measured, over a flat background.
    virtual std::span<const RegionMoments> measure(RegionTask task, std::span<const Ellipse> regions,
                                                   size_t measured) = 0;

protected:
    Summer() = default;
    ~Summer() = default;
};

struct FoundSpot {
    PixelPosition place;  ///< from the outer corner of the first pixel
    bool in_ice_ring = false;
};

/// A region for each reflection, sized and placed as the frame's own spots are; and after those one for each spot,
/// which keeps it out of the backgrounds.
std::vector<Ellipse> regions_for(std::span<const Reflection> reflections, std::span<const FoundSpot> spots,
                                 PixelPosition beam_center, const RegionTask& task, Summer& summer);

}  // namespace beambroker::integration
