#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "core/detector.hpp"

/// Places are on the detector's plane, from the outer corner of its first pixel, and in pixel widths along both axes.
/// Scattering angles are given as tan θ, which needs no trigonometry.
namespace beambroker::powder {

struct Pose {
    struct Seen {
        double tan_theta;
        double per_px;  ///< how fast that grows
    };

    PixelPosition centre;  ///< where the beam meets the plane
    PixelPosition lean;    ///< the part of the beam's direction that lies in the plane
    double path_px = 0;    ///< from the sample to the centre

    double facing() const { return std::sqrt(1 - lean.x * lean.x - lean.y * lean.y); }

    Seen at(PixelPosition place) const {
        const double x = place.x - centre.x;
        const double y = place.y - centre.y;
        const double further = x * lean.x + y * lean.y;
        const double off_squared = std::max(x * x + y * y - further * further, 1e-12);
        const double along = path_px + further;
        const double squared = off_squared + along * along;
        const double distance = std::sqrt(squared);
        const double tan_theta = std::sqrt(off_squared) / (distance + along);
        // Only the part of a step in the angle that lies in the plane counts.
        const double out = path_px * along - squared;
        const double out_squared = (1 - lean.x * lean.x - lean.y * lean.y) * out * out / (squared * off_squared);
        return {tan_theta, (1 + tan_theta * tan_theta) / 2 * std::sqrt(std::max(1 - out_squared, 1e-6) / squared)};
    }
};

/// Points on one ring.
struct Arc {
    std::vector<PixelPosition> points;
    double weight = 1;       ///< of each point
    double tan_theta = NAN;  ///< of its ring, if that is known
    double length_px = 0;
    double strength = 0;
};

struct ArcSeen {
    Pose::Seen mean;
    double scatter_px;  ///< about that
};

ArcSeen look_at(const Pose& pose, const Arc& arc);

struct PoseFit {
    Pose pose;
    double cost;
};

/// Least squares in pixels, in which arcs that are off by much more than `tolerance_px` count for little. The path is
/// held unless an arc's ring is known.
PoseFit fit_pose(const Pose& start, std::span<const Arc> arcs, double tolerance_px, int most_steps);

}  // namespace beambroker::powder
