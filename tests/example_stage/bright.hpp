#pragma once

#include "analysis/stage.hpp"

namespace beambroker {

/// The contributor's example: it counts the valid pixels of 100 or more.
class BrightStage {
public:
    static constexpr const char* name = "bright";
    static constexpr const char* title = "the count of bright pixels";
    /// Only the pixel stage blanks what is masked, and the spots always have it run.
    static bool wanted(const AnalysisSettings& settings) { return settings.spots.enabled; }

    explicit BrightStage(const StageSetup& setup)
        : count_{setup.layout.add({.name = "bright_pixels",
                                   .path = "/entry/bright/pixels",
                                   .type = ValueType::int32,
                                   .unit = "",
                                   .description = "valid pixels of 100 or more"})} {}

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    /// Written once, so that both engines agree.
    template <class Bits>
    BB_HOST_DEVICE static bool is_bright(Bits bits, const PixelRange& range) {
        return range.contains(bits) && range.value(bits) >= 100;
    }

    void report(uint32_t count, FrameResult& result) const { result.values[count_] = int64_t{count}; }

private:
    ColumnId count_;
};

}  // namespace beambroker
