#include "analysis/roi/roi.hpp"

#include <limits>

#include <fmt/core.h>

namespace beambroker {
namespace {

/// Within it, a run's values times their columns fit in 64 bits.
constexpr uint32_t longest_run = 1024;
constexpr uint32_t batch_pixels = 16384;
/// A short run costs a warp as much as this many pixels.
constexpr uint32_t least_run_cost = 128;

}  // namespace

void RoiRuns::add_unmasked(const Run& run, std::vector<Run>& runs) const {
    bool open = false;
    for (uint32_t x = run.x; x < run.x + run.length; ++x) {
        const bool masked = key_.mask && is_masked((*key_.mask)[size_t{run.y} * key_.width + x]);
        if (!masked && !open) runs.push_back({run.y, x, 0});
        open = !masked && ++runs.back().length < longest_run;
    }
}

const RoiRuns::Lists& RoiRuns::on_host() const {
    return lists_.get([&] {
        Lists lists;
        for (uint32_t index = 0; const auto& runs : runs_of(key_.regions, key_.width, key_.height, key_.geometry)) {
            auto next = static_cast<uint32_t>(lists.runs.size());
            for (const Run& run : runs) add_unmasked(run, lists.runs);
            while (next < lists.runs.size()) {
                const uint32_t first = next;
                for (uint32_t cost = 0; next < lists.runs.size() && cost < batch_pixels; ++next) {
                    cost += std::max(lists.runs[next].length, least_run_cost);
                }
                lists.batches.push_back({index, first, next});
            }
            ++index;
        }
        return lists;
    });
}

RoiStage::RoiStage(const StageSetup& setup) {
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
        columns_.push_back({add("sum", int64, "counts", "sum of the valid pixels"),
                            add("sum_squares", float64, "", "sum of their squares"),
                            add("max", int64, "counts", "greatest valid pixel"),
                            add("pixels", int32, "", "valid pixels"),
                            add("x_px", float32, "pixel", "centroid; the first pixel's centre is 0"),
                            add("y_px", float32, "pixel", "centroid; the first pixel's centre is 0")});
    }
    runs_ = setup.share<RoiRuns>(key);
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
