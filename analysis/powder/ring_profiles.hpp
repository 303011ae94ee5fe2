#pragma once

#include "analysis/powder/arcs.hpp"
#include "analysis/powder/match.hpp"

namespace beambroker::powder {

/// What all the pixels near one ring show.
struct RingSeen {
    size_t ring;
    size_t sectors = 0;   ///< that have enough pixels
    size_t measured = 0;  ///< those in which it stands clear of the noise
    double height = 0;
    double height_error = 0;
    double miss_px = 0;  ///< the mean, outwards
};

struct Refined {
    Pose pose;
    std::vector<RingSeen> rings;  ///< those on the detector that are clear of their neighbours
    double scatter_px = 0;        ///< of the sectors about their rings
};

/// Refines a pose that is right to about `grain_px`. Each ring's profile is fitted with a Gaussian in short sectors.
Refined refine_on_pixels(const Pattern& pattern, const Rings& rings, Pose pose, double grain_px);

}  // namespace beambroker::powder
