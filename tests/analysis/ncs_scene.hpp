#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "analysis/scmos/frame_corrector.hpp"
#include "core/problems.hpp"
#include "gpu/fallback.hpp"
#include "tests/analysis/ncs_reference.hpp"
#include "tests/support/session.hpp"

namespace beambroker::test {

inline PixelMapPtr map_of(uint32_t width, uint32_t height, std::vector<float> values) {
    return std::make_shared<const PixelMap>(PixelMap{"made.h5", width, height, std::move(values)});
}

/// The microscope of the real frames.
inline ncs::Options optics(ncs::MaskKind mask = ncs::MaskKind::otf_weighted, double alpha = 0.2) {
    return {.mask = mask, .pixel_um = 0.091, .numerical_aperture = 1.35, .wavelength_um = 0.54, .alpha = alpha};
}

/// A mask of random numbers, which has no symmetry at all.
inline ncs::Options lopsided(uint32_t side) {
    std::mt19937 random{side};
    std::vector<float> mask(size_t{side} * side);
    for (float& value : mask) value = std::uniform_real_distribution{0.0F, 1.0F}(random);
    mask[size_t{side} * (side + 1) / 2] = 0;
    return {.tile_px = side, .mask = ncs::MaskKind::custom, .custom_mask = map_of(side, side, mask)};
}

/// A frame, and the maps of its camera.
struct NcsScene {
    using Field = std::function<double(double x, double y)>;

    uint32_t width = 0;
    uint32_t height = 0;
    std::vector<float> adu;
    std::vector<float> offset;
    std::vector<float> gain;
    std::vector<float> variance;
    std::vector<float> truth;

    /// `light` and `gamma` are in electrons. Without `noisy`, the light is what the camera records.
    static NcsScene simulate(uint32_t width, uint32_t height, const Field& light, const Field& gamma,
                             bool noisy = true) {
        std::mt19937 random{7};
        NcsScene scene{width, height};
        for (uint32_t y = 0; y < height; ++y) {
            for (uint32_t x = 0; x < width; ++x) {
                const double gain = std::uniform_real_distribution{1.8, 2.4}(random);
                const double readout = gamma(x, y);
                double electrons = light(x, y);
                scene.truth.push_back(static_cast<float>(electrons));
                if (noisy) {
                    electrons = std::poisson_distribution{electrons}(random);
                    electrons += std::sqrt(readout) * std::normal_distribution{}(random);
                }
                scene.offset.push_back(std::uniform_real_distribution{95.0F, 105.0F}(random));
                scene.adu.push_back(static_cast<float>(scene.offset.back() + gain * electrons));
                scene.gain.push_back(static_cast<float>(gain));
                scene.variance.push_back(static_cast<float>(readout * gain * gain));
            }
        }
        return scene;
    }

    /// Data from 10 to 20, and γ from 2 to 4.
    static NcsScene uniform(uint32_t width, uint32_t height) {
        std::mt19937 random{3};
        const auto between = [&](double low, double high) {
            return [=, &random](double, double) { return std::uniform_real_distribution{low, high}(random); };
        };
        return simulate(width, height, between(10, 20), between(2, 4), false);
    }

    ncs::ModelPtr model(const ncs::Options& options) const {
        const auto map = [&](const std::vector<float>& values) { return map_of(width, height, values); };
        return std::make_shared<const ncs::Model>(
            ncs::Model::Key{{width, height, map(offset), map(gain), map(variance)}, options});
    }

    /// The tile whose first kept pixel is at (left, top), with gains raised to 1.
    ncs_reference::Tile tile(int left, int top, int side) const {
        ncs_reference::Tile cut;
        for (int y = top - 1; y < top - 1 + side; ++y) {
            for (int x = left - 1; x < left - 1 + side; ++x) {
                const auto i = static_cast<size_t>(std::clamp<int64_t>(y, 0, height - 1) * width +
                                                   std::clamp<int64_t>(x, 0, width - 1));
                const double raised = std::max(gain[i], 1.0F);
                const double signal = (double{adu[i]} - offset[i]) / raised;
                cut.invalid.push_back(!std::isfinite(signal + variance[i]));
                cut.signal.push_back(cut.invalid.back() ? 1 : std::max(signal, 1e-6));
                cut.gamma.push_back(cut.invalid.back() ? 1 : std::max(variance[i] / (raised * raised), 0.01));
            }
        }
        return cut;
    }
};

/// On the processor that this test program is for, or on the CPU for a size of tile that the GPU lacks.
inline ncs::CorrectedFrame corrected(const ncs::ModelPtr& model, std::span<const float> adu) {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    const bool on_gpu = engines_on_gpu() && model->fits_gpu();
    ncs::CorrectedFrame frame;
    const auto corrector = on_gpu ? gpu::only_with_cuda([&] { return make_gpu_frame_corrector(model, fallbacks); })
                                  : make_cpu_frame_corrector(model);
    corrector->correct(adu, frame);
    return frame;
}

}  // namespace beambroker::test
