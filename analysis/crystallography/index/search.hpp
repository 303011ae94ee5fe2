#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/fft_backend.hpp"
#include "core/geometry.hpp"
#include "core/host_device.hpp"
#include "core/non_copyable.hpp"
#include "gpu/device.hpp"

/// The heavy step of indexing: looking in every direction for lattice vectors, on which the spots project at whole
/// numbers. Phases are integers that wrap round, so both processors get the same ones. A request is small enough to
/// be a kernel's argument.
namespace beambroker::indexing {

enum class Fineness { coarse, fine };

/// Directions over half the sphere, in whole numbers: three faces of a cube, each cut at equal angles. Every `patch`
/// directions in a row are neighbours, and so are every `tile`, so the best of each are distinct peaks.
struct Directions {
    static constexpr int length = 1024;
    static constexpr uint32_t patch = 64;
    static constexpr uint32_t tile = 256;
    /// Of the coarse set. The fine one has four times as many, half as far apart.
    static constexpr uint32_t per_face = 112 * 112;

    static const Directions& of(Fineness fineness);

    uint32_t size() const { return static_cast<uint32_t>(x.size()); }
    Vec3 operator[](uint32_t i) const { return (1.0 / length) * Vec3{1.0 * x[i], 1.0 * y[i], 1.0 * z[i]}; }

    std::vector<int16_t> x, y, z;
};

/// The greatest index, an axis' length times 1/d, at which the nearest direction still keeps a spot in phase.
constexpr double reach_of(Fineness fineness) {
    return fineness == Fineness::coarse ? 25 : 50;
}

constexpr uint32_t most_searched_spots = 300;

/// Looks for vectors of given lengths.
struct ShellRequest {
    static constexpr uint32_t most_shells = 32;
    struct Shell {
        float length_A;
        uint32_t spots;  ///< how many of the first are used
    };

    float spots[most_searched_spots][3];
    Shell shells[most_shells];
    uint32_t shell_count;

    /// Times a direction, this is a phase of which 2^16 is one turn.
    BB_HOST_DEVICE static int32_t quantise(float component, float length_A) {
        return static_cast<int32_t>(rintf(component * length_A * (65536.0F / Directions::length)));
    }
    /// A spot scores 128 at phase 0, and less in proportion down to nothing at a quarter of a turn.
    static constexpr uint32_t quarter_turn = 1 << 14;
    static constexpr int score_shift = 7;
};

/// The best direction of a tile. Of equal ones the first is the greatest.
struct ShellPeak {
    uint32_t bits;

    BB_HOST_DEVICE static ShellPeak of(uint32_t score, uint32_t in_tile) { return {score << 8 | (255 - in_tile)}; }
    uint32_t in_tile() const { return 255 - (bits & 255); }
};

/// Looks for vectors of any length: the projections on a direction are folded into a histogram, and that is
/// transformed. Frequency k is a length of k periods.
struct SpectrumRequest {
    static constexpr uint32_t bins = 512;
    static constexpr uint32_t frequencies = bins / 2 + 1;
    /// Beyond it the bins blur the waves.
    static constexpr uint32_t highest_frequency = 205;

    int32_t spots[most_searched_spots][3];  ///< times a direction, a phase of which 2^32 is one period
    uint32_t spot_count;
    uint32_t last_frequency;
    float spread[6];  ///< their covariance in periods: xx, yy, zz, xy, xz, yz

    BB_HOST_DEVICE static uint32_t bin_of(const int32_t* spot, int32_t x, int32_t y, int32_t z) {
        const auto times = [](int32_t a, int32_t b) { return static_cast<uint32_t>(a) * static_cast<uint32_t>(b); };
        return (times(spot[0], x) + times(spot[1], y) + times(spot[2], z)) >> 23;
    }

    /// Lower ones are strong in any direction, because all spots lie within one wave. Along the beam that is many.
    BB_HOST_DEVICE uint32_t first_frequency(float x, float y, float z) const {
        const float variance = spread[0] * x * x + spread[1] * y * y + spread[2] * z * z +
                               2 * (spread[3] * x * y + spread[4] * x * z + spread[5] * y * z);
        return 1 + static_cast<uint32_t>(0.5F * Directions::length / sqrtf(fmaxf(variance, 1)));
    }
};

/// The strongest wave of a patch.
struct SpectrumPeak {
    uint64_t bits;

    BB_HOST_DEVICE static SpectrumPeak of(float power, uint32_t in_patch, uint32_t frequency) {
        return {uint64_t{static_cast<uint32_t>(power + 0.37F)} << 32 | (63 - in_patch) << 16 | (0xFFFF - frequency)};
    }
    uint32_t power() const { return static_cast<uint32_t>(bits >> 32); }
    uint32_t in_patch() const { return 63 - (bits >> 16 & 63); }
    uint32_t frequency() const { return 0xFFFF - (bits & 0xFFFF); }
};

/// One worker's search. An answer lasts until the next call.
class Search : public Interface {
public:
    /// A peak for each shell and tile.
    virtual std::span<const ShellPeak> shells(const ShellRequest& request, Fineness fineness) = 0;
    /// A peak for each patch.
    virtual std::span<const SpectrumPeak> spectra(const SpectrumRequest& request, Fineness fineness) = 0;
};

std::unique_ptr<Search> make_cpu_search();

/// A request that fails on the device is answered by the CPU. `fft` is asked when the first transform is needed.
std::unique_ptr<Search> make_gpu_search(const gpu::Stream& stream, std::function<FftBackend()> fft);
/// Only with CUDA. With a stream of its own, on the thread's device. Throws gpu::Error.
std::unique_ptr<Search> make_gpu_search(gpu::Fallbacks& fallbacks, FftBackend fft);

/// Fills in the best direction of each tile. `spots` has three quantised components for each.
void score_tiles(const Directions& directions, std::span<const int16_t> spots, ShellPeak* peaks);

}  // namespace beambroker::indexing
