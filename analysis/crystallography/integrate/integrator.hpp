#pragma once

#include <span>

#include "analysis/crystallography/integrate/predict.hpp"
#include "analysis/crystallography/integrate/region_sums.hpp"
#include "analysis/crystallography/integrate/shadows.hpp"
#include "analysis/crystallography/integrate/spot_shape.hpp"

namespace beambroker::integration {

struct FoundSpot {
    PixelPosition place;  ///< from the outer corner of the first pixel
    bool to_measure = false;

    /// A reflection accounts for the spot if it is the nearest, and no further than this.
    BB_HOST_DEVICE static double reach_px(float window_px) { return 0.9F * window_px; }

    BB_HOST_DEVICE double squared_distance_px(float x_px, float y_px) const {
        const double across = x_px - place.x;
        const double down = y_px - place.y;
        return across * across + down * down;
    }

    BB_HOST_DEVICE Ellipse window(float radius_px) const { return disc(radius_px, Ellipse::Rank::seen); }

    /// It keeps the spot out of the backgrounds, and if no reflection accounts for it, out of their sums too.
    BB_HOST_DEVICE Ellipse guard(float radius_px, bool has_reflection) const {
        return disc(radius_px, has_reflection ? Ellipse::Rank::none : Ellipse::Rank::seen);
    }

private:
    BB_HOST_DEVICE Ellipse disc(float radius_px, Ellipse::Rank rank) const {
        return {static_cast<float>(place.x), static_cast<float>(place.y), radius_px, radius_px, 1, 0, rank};
    }
};

/// All that were predicted.
struct SummedReflections {
    std::span<const Reflection> reflections;
    std::span<const Outline> outlines;
};

/// The part of an engine that holds a frame's reflections and reads its image. For each frame, one of the first two is
/// called, then `measure` with ever larger windows, and then `sum`. An answer lasts until the next call.
class Integrator {
public:
    virtual void predict(std::span<const StillPrediction> lattices) = 0;
    virtual void adopt(std::span<const Reflection> predicted) = 0;
    /// For each spot, how it lies round its reflection, in a disc of that radius and over a flat background.
    virtual std::span<const Spread> measure(RegionTask task, std::span<const FoundSpot> spots, float window_px) = 0;
    /// `levels` has one for each cell, or none.
    virtual SummedReflections sum(RegionTask task, const SpotShape& shape, std::span<const uint32_t> levels) = 0;

protected:
    Integrator() = default;
    ~Integrator() = default;
};

}  // namespace beambroker::integration
