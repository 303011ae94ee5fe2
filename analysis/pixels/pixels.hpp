#pragma once

#include <vector>

#include "analysis/stage.hpp"
#include "core/lazy.hpp"
#include "core/pixel_tally.hpp"

namespace beambroker {

/// Classifies every pixel as valid, masked, error or saturated. It overwrites masked and no-data pixels with the
/// blank value, so that later stages need only the image to know which are valid.
class PixelStage {
public:
    static constexpr const char* name = "pixels";
    static constexpr const char* title = "pixel statistics";
    static constexpr bool counts_masked_pixels = true;
    static bool wanted(const Settings& settings);

    explicit PixelStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    struct Mask {
        std::vector<uint8_t> bits;  ///< pixel i is bit i % 8 of byte i / 8
        uint32_t count = 0;
    };
    struct DeviceMask;

    const Mask& mask() const;
    void report(const PixelTally& tally, const PixelRange& range, FrameResult& result) const;

private:
    StageInputs inputs_;
    Lazy<Mask> mask_;
    gpu::PerDevice<DeviceMask> device_mask_;
    ColumnId valid_, masked_, error_, saturated_, min_, max_, sum_;
};

/// Does what `tally.add` does, for the pixels from `first` up to `end`.
void tally_pixels(const Image& image, uint32_t first, uint32_t end, PixelTally& tally);

}  // namespace beambroker
