#include "analysis/shared/technique.hpp"

#include "analysis/azint/azint.hpp"
#include "analysis/conversion/conversion.hpp"
#include "analysis/figures/figures.hpp"
#include "analysis/pixels/pixels.hpp"
#include "analysis/roi/roi.hpp"
#include "analysis/spots/spots.hpp"
#include "core/error.hpp"

namespace beambroker {
namespace {

/// Counts the frames that have each flag, and warns of overloads.
class FlagCounts final : public SeriesAnalysis {
    void take(const FrameResult& result, const FrameRecord& /*record*/) override {
        const std::lock_guard lock{mutex_};
        for (const char* flag : {"hit", "ice", "overload", "spot_overflow"}) {
            if (const auto* value = result.find<int64_t>(flag)) flagged_[flag] += static_cast<uint64_t>(*value);
        }
        if (const auto* factor = result.find<float>("suggested_transmission")) {
            least_transmission_ = std::min(least_transmission_, *factor);
            saturated_ = saturated_ || (*factor < 1 && *result.find<int64_t>("saturated_pixels") > 0);
        }
    }

    void describe(SeriesReport& report) const override {
        const std::lock_guard lock{mutex_};
        report.flagged = flagged_;
        const auto overloads = flagged_.find("overload");
        if (overloads == flagged_.end() || overloads->second == 0) return;
        report.warnings.push_back(fmt::format(
            "overload on {} frame{}: {}lower the transmission to {}{:.3g}% of what it is", overloads->second,
            overloads->second == 1 ? "" : "s", saturated_ ? "pixels are saturated; mask faulty ones, or " : "",
            saturated_ ? "less than " : "", 100 * least_transmission_));
    }

    mutable std::mutex mutex_;
    std::map<std::string, uint64_t> flagged_;
    float least_transmission_ = 1;
    bool saturated_ = false;
};

/// The stages that the other techniques build on.
class SharedStages final : public Technique {
    void read_settings(const SettingsGroup& analysis, TypeMap& into) const override {
        const SharedSettings shared{analysis};
        shared.check();
        into.set(shared);
    }

    std::vector<StageKind> stages() const override {
        return {StageKind::of<ConversionStage>(), StageKind::of<PixelStage>(), StageKind::of<AzintStage>(),
                StageKind::of<SpotStage>(),       StageKind::of<RoiStage>(),   StageKind::of<FigureStage>()};
    }

    SeriesAnalyses begin(const SeriesContext& /*series*/, const PlanPtr& /*plan*/) override {
        return {std::make_shared<FlagCounts>()};
    }
};

}  // namespace

TechniquePtr shared_stages() {
    return std::make_shared<SharedStages>();
}

}  // namespace beambroker
