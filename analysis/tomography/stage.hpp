#pragma once

#include "analysis/camera_response.hpp"
#include "analysis/stage.hpp"
#include "analysis/tomography/phase.hpp"

namespace beambroker {

namespace tomography {

/// Has the stage take a frame's rows.
struct RowRequest {
    bool as_they_are = false;  ///< without noise correction, which would lift the mean of a dark
};

using RowInput = ConstantInput<RowRequest>;

/// The column that has them: [row, column], in the camera's units, and NaN where invalid.
constexpr const char* rows_column = "tomography_rows";

/// All that decides what the stage takes from a frame. Plans that agree on it share one.
struct RowChoice {
    struct Key {
        std::vector<uint32_t> rows;  ///< for phase retrieval, all that are near a chosen one, in their order
        uint32_t width = 0;
        PixelLimits limits;
        SharedArray<uint32_t> mask;                   ///< or null
        std::shared_ptr<const CameraResponse> noise;  ///< or null
        std::vector<uint32_t> chosen;
        std::optional<Paganin> paganin;
        std::tuple<Input, PixelMapPtr, PixelMapPtr, bool> normalising;  ///< if it comes before that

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
    using Input = tomography::RowInput;
    static bool wanted(const Settings& settings);

    explicit TomographyStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    const tomography::RowChoice& choice() const { return *choice_; }
    /// Both are [row, column]. `electrons` is read only if the noise is corrected.
    void report(std::span<const float> raw, std::span<const float> electrons, FrameWork& work) const;

private:
    std::shared_ptr<const tomography::RowChoice> choice_;
    ColumnId rows_;
};

}  // namespace beambroker
