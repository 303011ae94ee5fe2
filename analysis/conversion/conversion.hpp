#pragma once

#include "analysis/stage.hpp"

namespace beambroker {

/// Turns a JUNGFRAU's raw words into photons, in place. It is the first stage, and has no results of its own.
class ConversionStage {
public:
    static constexpr const char* name = "convert";
    static constexpr const char* title = "conversion to photons";
    static constexpr bool counts_masked_pixels = true;
    static bool wanted(const Settings& /*settings*/) { return true; }
    static bool applies(const StageInputs& inputs) { return inputs.calibration.has_value(); }

    /// One of a calibration's two arrays. They change at different times, so each is a table of its own.
    template <int which>
    class Planes {
    public:
        using Key = SharedArray<float>;

        explicit Planes(Key key) : key_{std::move(key)} {}
        const Key& key() const { return key_; }
        const float* on_device(const gpu::Stream& stream) const;

    private:
        Key key_;
        gpu::PerDevice<std::shared_ptr<const float>> device_;
    };

    explicit ConversionStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    uint32_t chip_rows() const { return chip_rows_; }
    /// The drift of the pedestal, for each row of chips.
    void read_drifts(const Frame& frame, std::span<float> drifts_ADU) const;

private:
    jungfrau::Calibration calibration_;
    uint32_t chip_rows_;
    std::shared_ptr<const Planes<0>> gains_;
    std::shared_ptr<const Planes<1>> pedestals_;
};

}  // namespace beambroker
