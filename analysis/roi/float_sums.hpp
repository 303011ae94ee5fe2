#pragma once

#include <functional>

#include "analysis/roi/runs.hpp"

/// Sums over runs of floats. They depend on their order, so both processors add a batch in 32 lanes, which they then
/// fold.
namespace beambroker {

struct FloatSums {
    static constexpr uint32_t lanes = 32;

    double sum = 0, squares = 0, sum_times_x = 0, sum_times_y = 0;
    float least = INFINITY, greatest = -INFINITY;
    uint64_t pixels = 0;

    BB_HOST_DEVICE FloatSums operator+(const FloatSums& other) const {
        return {sum + other.sum,
                squares + other.squares,
                sum_times_x + other.sum_times_x,
                sum_times_y + other.sum_times_y,
                std::min(least, other.least),
                std::max(greatest, other.greatest),
                pixels + other.pixels};
    }

    /// The pixel so far along a run, if it is finite.
    BB_HOST_DEVICE void add(const Image& image, const Run& run, uint32_t along) {
        const float pixel = image.as<float>()[size_t{run.y} * image.width + run.x + along];
        const double value = pixel;
        if (std::isfinite(pixel))
            *this = *this + FloatSums{value, value * value, value * (run.x + along), value * run.y, pixel, pixel, 1};
    }
};

/// Gets the sums of each region.
using TakeFloatSums = std::function<void(std::span<const FloatSums>, FrameWork&)>;

std::vector<FloatSums> by_region(const RoiRuns& runs, std::span<const FloatSums> of_batches);
std::unique_ptr<Engine> cpu_float_engine(const RoiRuns& runs, TakeFloatSums take);
std::unique_ptr<Engine> gpu_float_engine(const RoiRuns& runs, TakeFloatSums take, const gpu::Stream& stream);

}  // namespace beambroker
