#pragma once

#include "analysis/ncs/stage.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

namespace tomography {

/// Where the stage leaves one frame's rows.
struct TakenRows {
    bool as_they_are = false;   ///< without noise correction, which would lift the mean of a dark
    std::vector<float> pixels;  ///< [row, column], in the camera's units; NaN where invalid
};

/// All that decides what the stage takes from a frame. Plans that agree on it share one.
struct RowChoice {
    struct Key {
        std::vector<uint32_t> rows;
        uint32_t width = 0;
        PixelLimits limits;
        SharedArray<uint32_t> mask;                     ///< or null
        std::shared_ptr<const ncs::MaskedModel> noise;  ///< or null

        bool operator==(const Key&) const = default;
    };

    explicit RowChoice(Key chosen) : key_{std::move(chosen)} {}
    const Key& key() const { return key_; }
    size_t pixel_count() const { return key_.rows.size() * key_.width; }

private:
    Key key_;
};

}  // namespace tomography

/// Takes the rows that are to be reconstructed out of each frame. The series does the rest.
class TomographyStage {
public:
    static constexpr const char* name = "tomography";
    static constexpr const char* title = "tomography";
    static constexpr bool takes_floats = true;
    static bool wanted(const AnalysisSettings& settings);

    explicit TomographyStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    const tomography::RowChoice& choice() const { return *choice_; }
    /// Both are [row, column]. `electrons` is read only if the noise is corrected.
    void report(std::span<const float> raw, std::span<const float> electrons, const FrameWork& work) const;

private:
    std::shared_ptr<const tomography::RowChoice> choice_;
};

}  // namespace beambroker
