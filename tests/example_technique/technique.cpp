#include "tests/example_technique/technique.hpp"

#include "tests/example_technique/bright.hpp"

namespace beambroker {
namespace {

/// Adds up the counts of a series' frames. Workers bring results at the same time, so the sum is atomic.
class BrightTotal final : public SeriesAnalysis {
    void take(const FrameResult& result, const FrameRecord& /*record*/) override {
        if (const auto* count = result.find<int64_t>("bright_pixels")) total_ += *count;
    }

    void describe(SeriesReport& report) const override {
        report.values.push_back(SeriesResult::number("/entry/bright/total", static_cast<double>(total_), "pixel",
                                                     "bright pixels in all frames"));
    }

    std::atomic<int64_t> total_ = 0;
};

/// The contributor's example: a setting, a stage and a value of the whole series.
class Bright final : public Technique {
    void read_settings(const SettingsGroup& analysis, TypeMap& into) const override {
        into.set(analysis.read<BrightSettings>("bright", "The count of bright pixels."));
    }

    std::vector<StageKind> stages() const override { return {StageKind::of<BrightStage>()}; }

    SeriesAnalyses begin(const SeriesContext& /*series*/, const PlanPtr& plan) override {
        if (!plan->has<BrightStage>()) return {};
        return {std::make_shared<BrightTotal>()};
    }
};

}  // namespace

TechniquePtr bright_technique() {
    return std::make_shared<Bright>();
}

}  // namespace beambroker
