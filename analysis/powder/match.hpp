#pragma once

#include <optional>
#include <string>

#include "analysis/powder/pose.hpp"

namespace beambroker::powder {

/// The rings that a calibrant gives at one wavelength, as rising tan θ.
struct Rings {
    std::vector<double> tan_theta;

    size_t nearest(double value) const;
    /// From that ring to the next on either side.
    double gap_at(size_t ring) const;
};

/// A pose in which arcs lie on rings.
struct Match {
    Pose pose;
    double score = 0;
    double explained = 0;  ///< the share of the concentric arcs that do
    double miss_px = 0;    ///< how far those are from their rings
};

/// The best first, and no two alike. `grain_px` is the binning with which the arcs were found.
std::vector<Match> match_rings(std::span<const Arc> arcs, const Rings& rings, double grain_px);

}  // namespace beambroker::powder
