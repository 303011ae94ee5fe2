#include "analysis/pixels/pixels.hpp"

#include <limits>

#include "analysis/settings.hpp"
#include "analysis/technique.hpp"

namespace beambroker {
namespace {

ColumnId add_count(ResultLayout& layout, const std::string& name, const char* description) {
    return layout.add(
        {.name = name, .path = "/entry/image/" + name, .type = ValueType::int32, .description = description});
}

ColumnId add_value(const StageSetup& setup, const std::string& name, const char* description) {
    return setup.layout.add({.name = name,
                             .path = "/entry/image/" + name,
                             .type = setup.inputs.floats ? ValueType::float64 : ValueType::int64,
                             .unit = "counts",
                             .description = description,
                             .absent = std::numeric_limits<int64_t>::min()});
}

}  // namespace

bool PixelStage::wanted(const Settings& settings) {
    const auto& shared = settings.analysis.get<SharedSettings>();
    const auto needs_it = [&](const StageKind& kind) { return kind.needs_blanked_pixels && kind.wanted(settings); };
    return shared.statistics.value_or(shared.rois.empty()) ||
           std::ranges::any_of(techniques_of(settings).stages(), needs_it);
}

PixelStage::PixelStage(const StageSetup& setup)
    : inputs_{setup.inputs},
      unmasked_{{.width = inputs_.width, .height = inputs_.height, .mask = inputs_.mask, .whole_frame = true}},
      valid_{add_count(setup.layout, "valid_pixels", "pixels that are none of masked, error and saturated")},
      masked_{add_count(setup.layout, "masked_pixels", "pixels under the mask")},
      error_{
          add_count(setup.layout, "error_pixels", "unmasked pixels with the no-data value, or below the valid range")},
      saturated_{add_count(setup.layout, "saturated_pixels", "unmasked pixels above the valid range")},
      min_{add_value(setup, "min_value", "least valid pixel")},
      max_{add_value(setup, "max_value", "greatest valid pixel")},
      sum_{add_value(setup, "pixel_sum", "sum of the valid pixels")} {}

const PixelStage::Mask& PixelStage::mask() const {
    return mask_.get([&] {
        Mask packed{std::vector<uint8_t>((inputs_.pixel_count() + 7) / 8)};
        for (size_t i = 0; inputs_.mask && i < inputs_.pixel_count(); ++i) {
            if (!is_masked((*inputs_.mask)[i])) continue;
            packed.bits[i / 8] |= static_cast<uint8_t>(1U << (i % 8));
            ++packed.count;
        }
        return packed;
    });
}

TakeFloatSums PixelStage::float_reporter() const {
    return [this](std::span<const FloatSums> totals, FrameWork& work) {
        const FloatSums& total = totals.front();
        std::vector<Value>& values = work.result.values;
        values[valid_] = static_cast<int64_t>(total.pixels);
        values[masked_] = int64_t{mask().count};
        values[saturated_] = int64_t{0};
        values[error_] = static_cast<int64_t>(inputs_.pixel_count() - mask().count - total.pixels);
        values[sum_] = total.sum;
        if (total.pixels == 0) return;
        values[min_] = double{total.least};
        values[max_] = double{total.greatest};
    };
}

void PixelStage::report(const PixelTally& tally, const PixelRange& range, FrameResult& result) const {
    const int64_t masked = mask().count;
    result.values[valid_] = int64_t{tally.valid};
    result.values[masked_] = masked;
    result.values[saturated_] = int64_t{tally.saturated};
    result.values[error_] = static_cast<int64_t>(inputs_.pixel_count()) - masked - tally.valid - tally.saturated;
    result.values[sum_] = static_cast<int64_t>(tally.sum) + range.low * tally.valid;
    if (tally.valid == 0) return;
    result.values[min_] = range.low + ~tally.lowest_inverted;
    result.values[max_] = range.low + tally.highest;
}

}  // namespace beambroker
