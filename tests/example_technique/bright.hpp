#pragma once

#include "analysis/stage.hpp"

namespace beambroker {

/// The group `analysis.bright` of the settings.
struct BrightSettings : SettingsGroup {
    bool enabled = flag("enabled", true, "Whether bright pixels are counted.");
    int64_t threshold = get<int64_t>("threshold", 100, {.min = 1}, "A valid pixel of this value or more is bright.");
};

/// Counts a frame's bright pixels.
class BrightStage {
public:
    static constexpr const char* name = "bright";
    static constexpr const char* title = "the count of bright pixels";
    static constexpr bool needs_blanked_pixels = true;
    static bool wanted(const Settings& settings) { return settings.analysis.get<BrightSettings>().enabled; }

    explicit BrightStage(const StageSetup& setup)
        : threshold_{setup.inputs.settings->analysis.get<BrightSettings>().threshold},
          count_{setup.layout.add({.name = "bright_pixels",
                                   .path = "/entry/bright/pixels",
                                   .type = ValueType::int32,
                                   .unit = "",
                                   .description = "valid pixels at or above the threshold"})} {}

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    /// Written once, so that both engines agree.
    template <class Bits>
    BB_HOST_DEVICE static bool is_bright(Bits bits, const PixelRange& range, int64_t threshold) {
        return range.contains(bits) && range.value(bits) >= threshold;
    }

    int64_t threshold() const { return threshold_; }
    void report(uint32_t count, FrameResult& result) const { result.values[count_] = int64_t{count}; }

private:
    int64_t threshold_;
    ColumnId count_;
};

}  // namespace beambroker
