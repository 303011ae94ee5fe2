#include "analysis/crystallography/panel_analysis.hpp"

#include <fmt/core.h>

#include "analysis/crystallography/index/settings.hpp"

namespace beambroker {
namespace {

constexpr size_t least_stills = 10;
constexpr size_t most_stills = 2000;
constexpr size_t most_spots_of_a_still = 500;

/// Its first lattice, with the spots that no other has taken.
metrology::Still still_of(const FrameResult& result) {
    const auto& x = *result.find<std::vector<float>>("spot_x_px");
    const auto& y = *result.find<std::vector<float>>("spot_y_px");
    const auto& lattice = *result.find<std::vector<int32_t>>("spot_lattice");
    const auto* in_ice = result.find<std::vector<int32_t>>("spot_ice");
    metrology::Still still{result.crystals.front()};
    for (size_t i = 0; i < x.size(); i += x.size() / most_spots_of_a_still + 1) {
        if (lattice[i] <= 0 && (in_ice == nullptr || (*in_ice)[i] == 0))
            still.spots.push_back({x[i] + 0.5, y[i] + 0.5});
    }
    return still;
}

std::vector<SeriesResult> panel_results(const metrology::RefinedPanels& refined, const std::vector<Panel>& before) {
    const auto vectors = [&](const char* name, Vec3 Panel::* member, const char* description) {
        std::vector<double> parts;
        for (const Panel& panel : refined.panels)
            parts.insert(parts.end(), {(panel.*member).x, (panel.*member).y, (panel.*member).z});
        return SeriesResult{
            std::string{"/entry/panels/"} + name, "m", {before.size(), 3}, std::move(parts), description};
    };
    std::vector<double> moved_px(before.size());
    for (size_t i = 0; i < before.size(); ++i)
        moved_px[i] = length(refined.panels[i].middle_m() - before[i].middle_m()) / length(before[i].fast_m);
    return {vectors("origin", &Panel::origin_m, "the outer corner of each panel's first pixel"),
            vectors("fast", &Panel::fast_m, "from one column to the next"),
            vectors("slow", &Panel::slow_m, "from one row to the next"),
            {"/entry/panels/moved", "pixel", {before.size()}, std::move(moved_px), "how far its middle has moved"},
            {"/entry/panels/spots", "", {before.size()}, refined.spots, "that placed it"}};
}

}  // namespace

bool PanelAnalysis::is_wanted() const {
    return plan_->settings<IndexSettings>().refine_panels;
}

void PanelAnalysis::take(const FrameResult& result, const FrameRecord& record) {
    if (result.crystals.empty() || !record.plan->settings<IndexSettings>().refine_panels) return;
    metrology::Still still = still_of(result);
    const std::lock_guard lock{mutex_};
    if (record.plan->inputs.geometry != plan_->inputs.geometry) return;
    stills_.emplace(result.frame_id, std::move(still));
    if (stills_.size() > most_stills) stills_.erase(std::prev(stills_.end()));
}

void PanelAnalysis::change(const PlanPtr& plan) {
    const std::lock_guard lock{mutex_};
    if (plan->inputs.geometry != plan_->inputs.geometry) stills_.clear();
    plan_ = plan;
}

SeriesAnalysis::Effort PanelAnalysis::effort_to_finish() const {
    const std::lock_guard lock{mutex_};
    return is_wanted() ? Effort::seconds : Effort::none;
}

std::optional<std::string> PanelAnalysis::obstacle() const {
    if (plan_->inputs.motion != Motion::stills) return "that needs stills, and this series turns";
    if (!plan_->inputs.geometry.distortion.empty()) return "the detector has a distortion";
    if (stills_.size() >= least_stills) return std::nullopt;
    return fmt::format("that needs at least {} indexed stills, and there are {}", least_stills, stills_.size());
}

std::vector<SeriesResult> PanelAnalysis::finish() {
    std::unique_lock lock{mutex_};
    if (!is_wanted()) return {};
    if (const auto reason = obstacle()) {
        warnings_.push_back("the panels are not refined: " + *reason);
        return {};
    }
    const PlanPtr plan = plan_;
    std::vector<metrology::Still> stills;
    stills.reserve(stills_.size());
    for (auto& [frame, still] : std::exchange(stills_, {})) stills.push_back(std::move(still));
    lock.unlock();

    const StageInputs& inputs = plan->inputs;
    const auto count = static_cast<double>(stills.size());
    const metrology::RefinedPanels refined =
        metrology::refine_panels(inputs.geometry, inputs.width, inputs.height, std::move(stills));
    lock.lock();
    values_ = {SeriesResult::number("/entry/panels/stills", count, "", "that the panels were refined from"),
               SeriesResult::number("/entry/panels/residual_before", refined.residual_before_px, "pixel",
                                    "rms error of the predictions before"),
               SeriesResult::number("/entry/panels/residual", refined.residual_px, "pixel", "and after")};
    if (refined.unmoved > 0) {
        warnings_.push_back(
            fmt::format("{} of the {} panels have fewer than {} indexed spots, and stay where they were",
                        refined.unmoved, refined.panels.size(), metrology::least_spots_on_a_panel));
    }
    return panel_results(refined, inputs.geometry.placed_panels(inputs.width, inputs.height));
}

void PanelAnalysis::describe(SeriesReport& report) const {
    const std::lock_guard lock{mutex_};
    std::ranges::copy(warnings_, std::back_inserter(report.warnings));
    std::ranges::copy(values_, std::back_inserter(report.values));
}

}  // namespace beambroker
