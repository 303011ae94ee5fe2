#include "broker/series/findings.hpp"

#include "broker/series/grid_results.hpp"

namespace beambroker {
namespace {

const AnalysisSettings& analysis_of(const Plan& plan) {
    return plan.inputs.settings->analysis;
}

}  // namespace

Findings::Findings(Parts parts, const SeriesHeader& header)
    : publisher_{parts.publisher},
      grid_{std::move(parts.grid)},
      veto_{motion_of(header) != Motion::stills || header.scan_plan || header.tomography, parts.patience,
            std::move(parts.outlets)},
      statistics_{motion_of(header) != Motion::stills} {
    if (!grid_) return;
    grid_->listen([&publisher = publisher_, key = header.key, answered = std::move(parts.grid_answered)](GridMap map) {
        if (map.report.answer) answered();
        publisher.grid(key, std::move(map));
    });
}

LayoutPtr Findings::use(const Plan& plan) {
    if (grid_) grid_->use(analysis_of(plan).grid);
    return veto_.extend(plan.layout, analysis_of(plan).veto);
}

std::optional<std::string> Findings::warning(const Plan& plan) const {
    return veto_.warning(*plan.layout, analysis_of(plan).veto);
}

void Findings::admit(const FramePtr& frame, const Plan& plan) {
    veto_.admit(frame, *plan.layout, analysis_of(plan).veto, Clock::now());
}

void Findings::take(FrameResult& result, const Plan& plan, const LiveSeriesPtr& live) {
    const auto now = Clock::now();
    veto_.judge(result, live->layout, analysis_of(plan).veto, now);
    if (result.outcome == Outcome::analysed) {
        statistics_.add(result);
        if (auto due = statistics_.report_if_due(now)) publisher_.statistics(live, std::move(*due));
    }
    if (grid_) grid_->add(result, analysis_of(plan).spots);
}

void Findings::tick() {
    veto_.tick(Clock::now());
    if (grid_) grid_->tick(Clock::now());
}

void Findings::close(const RangeSet& arrived) {
    if (grid_) grid_->close(arrived);
}

std::vector<SeriesResult> Findings::conclude() {
    if (!grid_) return {};
    grid_->conclude();
    return results_of(grid_->map());
}

void Findings::describe(SeriesReport& report) const {
    report.veto = veto_.report();
    report.statistics = statistics_.report();
    if (grid_) report.grid = grid_->report();
}

}  // namespace beambroker
