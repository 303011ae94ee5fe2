#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "analysis/scmos/settings.hpp"
#include "analysis/scmos/tiling.hpp"
#include "core/lazy.hpp"
#include "core/non_copyable.hpp"
#include "core/series.hpp"
#include "gpu/device.hpp"

/// NCS, the noise correction for sCMOS cameras. docs/explanation/ncs.md has the method.
namespace beambroker::ncs {

struct Camera {
    uint32_t width = 0;
    uint32_t height = 0;
    PerPixel offset = 0.0;    ///< ADU
    PerPixel gain = 1.0;      ///< ADU per electron
    PerPixel variance = 0.0;  ///< ADU², in the dark

    bool operator==(const Camera&) const = default;
};

enum class Status : uint16_t {
    converged,
    iteration_limit,  ///< the result is where the solver had come to
    stalled,          ///< it is as near as single precision comes, which is short of the tolerance
    no_data,          ///< the tile has no valid pixel
};

struct TileReport {
    uint16_t iterations = 0;
    Status status = Status::converged;
};

/// For each pixel: electrons = (ADU - offset) * electrons_per_adu. An invalid or masked pixel's offset is NaN.
struct PixelTables {
    std::vector<float> offset;
    std::vector<float> electrons_per_adu;
    std::vector<float> gamma;  ///< the readout variance in electrons²
};

struct DeviceTables;

/// All that is fixed for one camera. It is immutable, is shared by all workers, and fits SharedTables.
class Model {
public:
    static constexpr size_t bytes_per_pixel = 3 * sizeof(float);

    struct Key {
        Camera camera;
        Options options;
        SharedArray<uint32_t> mask;  ///< the series' mask of pixels, or null

        bool operator==(const Key&) const = default;
    };

    /// Throws an Error that names what is wrong. The large tables are built when they are first needed.
    explicit Model(Key key);

    const Key& key() const { return key_; }
    const Options& options() const { return key_.options; }
    const Tiling& tiling() const { return tiling_; }
    size_t pixel_count() const { return size_t{tiling_.width} * tiling_.height; }
    size_t tile_count() const { return size_t{tiling_.columns()} * tiling_.rows(); }
    bool fits_gpu() const { return options().tile_px == gpu_tile_px; }

    /// The square of the mask, with zero frequency first, and equal at opposite frequencies.
    std::span<const float> penalty() const { return penalty_; }
    const PixelTables& tables() const;
    /// Only with CUDA.
    const DeviceTables& tables_on(const gpu::Stream& stream) const;

private:
    Key key_;
    Tiling tiling_;
    std::vector<float> penalty_;
    float min_gain_ = 0;
    Lazy<PixelTables> tables_;
    gpu::PerDevice<DeviceTables> on_device_;
};

using ModelPtr = std::shared_ptr<const Model>;

/// One worker's means of correcting frames on the GPU. The CPU has `correct_tiles`.
class Corrector : public Interface {
public:
    /// `adu` and `electrons` have `pixel_count()` values [y, x], and must not overlap. A pixel that is not finite is
    /// left out, and gives NaN. `tiles` gets `tile_count()` reports, row by row, and may be null.
    /// All three are in memory that the device can reach, and the work is only queued: one kernel.
    virtual void correct(const float* adu, float* electrons, TileReport* tiles) = 0;
};

/// Only with CUDA. The stream must outlive it. Throws gpu::Error, also if the model does not `fits_gpu()`.
std::unique_ptr<Corrector> make_gpu_corrector(ModelPtr model, const gpu::Stream& stream);

/// As Model::penalty describes it. Throws if the options give no mask, or one that is 0 everywhere.
std::vector<float> penalty_of(const Options& options);

}  // namespace beambroker::ncs
