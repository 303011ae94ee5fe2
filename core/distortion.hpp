#pragma once

#include <vector>

#include "core/vectors.hpp"

namespace beambroker {

/// A bicubic B-spline, as FITPACK and Fit2D give it.
struct Spline {
    std::vector<double> knots_x;
    std::vector<double> knots_y;
    std::vector<double> coefficients;  ///< [x, y]

    /// Throws unless the numbers make one.
    void check() const;
    /// Beyond the knots it has the value of their edge.
    double at(double x, double y) const;

    bool operator==(const Spline&) const = default;
};

/// How far each pixel of a detector with optics or a fibre taper sees from its regular place, in pixels.
struct Distortion {
    Spline along_x;
    Spline along_y;

    bool empty() const { return along_x.coefficients.empty(); }
    PixelPosition undistorted(PixelPosition pixel) const {
        return {pixel.x + along_x.at(pixel.x, pixel.y), pixel.y + along_y.at(pixel.x, pixel.y)};
    }
    /// The reverse.
    PixelPosition pixel_at(PixelPosition place) const;
    /// For pixels that are each so many of these.
    Distortion binned(double across, double down) const;

    bool operator==(const Distortion&) const = default;
};

}  // namespace beambroker
