#include "analysis/roi/roi.hpp"

#include <limits>

#include <fmt/core.h>

namespace beambroker {

RoiStage::RoiStage(const StageSetup& setup) : floats_{setup.inputs.floats} {
    const StageInputs& inputs = setup.inputs;
    RoiRuns::Key key{inputs.width, inputs.height, {}, inputs.mask};
    for (const auto& [roi, region] : inputs.settings->analysis.get<SharedSettings>().rois) {
        if (const auto defect = inputs.geometry.defect(); defect && region.needs_geometry()) {
            setup.warnings.push_back(fmt::format("the region of interest {} is off: {}", roi, *defect));
            continue;
        }
        if (region.needs_geometry()) key.geometry = inputs.geometry;
        key.regions.push_back(region);

        const auto add = [&, &label = roi](const char* field, ValueType type, const char* unit,
                                           const char* description) {
            return setup.layout.add({.name = fmt::format("roi_{}_{}", label, field),
                                     .path = fmt::format("/entry/roi/{}/{}", label, field),
                                     .type = type,
                                     .unit = unit,
                                     .description = description,
                                     .absent = type == ValueType::int64 ? std::numeric_limits<int64_t>::min() : -1});
        };
        using enum ValueType;
        columns_.push_back({add("sum", floats_ ? float64 : int64, "counts", "sum of the valid pixels"),
                            add("sum_squares", float64, "", "sum of their squares"),
                            add("max", floats_ ? float32 : int64, "counts", "greatest valid pixel"),
                            add("pixels", int32, "", "valid pixels"),
                            add("x_px", float32, "pixel", "centroid; the first pixel's centre is 0"),
                            add("y_px", float32, "pixel", "centroid; the first pixel's centre is 0")});
    }
    runs_ = setup.share<RoiRuns>(key);
}

TakeFloatSums RoiStage::float_reporter() const {
    return [this](std::span<const FloatSums> totals, FrameWork& work) {
        std::vector<Value>& values = work.result.values;
        for (size_t region = 0; const Columns& columns : columns_) {
            const FloatSums& total = totals[region++];
            values[columns.sum] = total.sum;
            values[columns.squares] = total.squares;
            values[columns.pixels] = static_cast<int64_t>(total.pixels);
            if (total.pixels > 0) values[columns.max] = total.greatest;
            if (total.sum <= 0) continue;
            values[columns.x] = static_cast<float>(total.sum_times_x / total.sum);
            values[columns.y] = static_cast<float>(total.sum_times_y / total.sum);
        }
    };
}

void RoiStage::report(std::span<const RoiSums> sums, FrameWork& work) const {
    const std::vector<RoiRuns::Batch>& batches = runs_->on_host().batches;
    std::vector<Value>& values = work.result.values;
    size_t batch = 0;
    for (size_t region = 0; region < columns_.size(); ++region) {
        RoiSums total{};
        for (; batch < batches.size() && batches[batch].region == region; ++batch) total = total + sums[batch];
        const Columns& columns = columns_[region];
        values[columns.sum] = total.sum;
        values[columns.squares] = static_cast<double>(total.squares);
        values[columns.pixels] = int64_t{total.pixels};
        if (total.pixels > 0) values[columns.max] = work.image.range.low + total.highest;
        if (total.sum <= 0) continue;
        const auto sum = static_cast<double>(total.sum);
        values[columns.x] = static_cast<float>(static_cast<double>(total.sum_times_x) / sum);
        values[columns.y] = static_cast<float>(static_cast<double>(total.sum_times_y) / sum);
    }
}

}  // namespace beambroker
