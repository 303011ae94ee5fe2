#pragma once

#include <vector>

#include "analysis/roi/float_sums.hpp"
#include "analysis/stage.hpp"
#include "core/lazy.hpp"

namespace beambroker {

/// Sums over pixels. Values are counted from the least valid one, so they are unsigned whatever the pixel type.
struct PixelTally {
    uint64_t sum = 0;
    uint32_t valid = 0;
    uint32_t saturated = 0;
    uint32_t highest = 0;
    uint32_t lowest_inverted = 0;  ///< so that an empty tally is all zeros

    template <class Bits>
    BB_HOST_DEVICE void add(Bits bits, const PixelRange& range) {
        const auto above_low = static_cast<Bits>(bits - static_cast<Bits>(range.low));
        const uint32_t if_valid = range.contains(bits) ? ~0U : 0U;
        const bool above_high =
            static_cast<Bits>(bits - static_cast<Bits>(range.least)) > static_cast<Bits>(range.high - range.least);
        const uint32_t up = above_low & if_valid;
        const uint32_t down = ~uint32_t{above_low} & if_valid;
        sum += up;
        valid += if_valid & 1;
        saturated += static_cast<uint32_t>(above_high) & static_cast<uint32_t>(bits != static_cast<Bits>(range.blank));
        highest = up > highest ? up : highest;
        lowest_inverted = down > lowest_inverted ? down : lowest_inverted;
    }
};

/// Whether pixels with the no-data value would pass for valid or saturated ones, unless they are overwritten.
BB_HOST_DEVICE inline bool no_data_needs_blanking(const PixelRange& range) {
    return range.no_data >= range.low && range.no_data != range.blank;
}

/// Classifies every pixel as valid, masked, error or saturated. It overwrites masked and no-data pixels with the
/// blank value, so that later stages need only the image to know which are valid. Floats are left as they are.
class PixelStage {
public:
    static constexpr const char* name = "pixels";
    static constexpr const char* title = "pixel statistics";
    static constexpr bool takes_floats = true;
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
    TakeFloatSums float_reporter() const;

    StageInputs inputs_;
    RoiRuns unmasked_;  // for floats
    Lazy<Mask> mask_;
    gpu::PerDevice<DeviceMask> device_mask_;
    ColumnId valid_, masked_, error_, saturated_, min_, max_, sum_;
};

/// Does what `tally.add` does, for the pixels from `first` up to `end`.
void tally_pixels(const Image& image, uint32_t first, uint32_t end, PixelTally& tally);

}  // namespace beambroker
