#pragma once

#include "analysis/crystallography/panels/refine_panels.hpp"
#include "analysis/series_analysis.hpp"

namespace beambroker {

/// Keeps a series' first indexed stills, and at its end refines the panels' positions from them.
class PanelAnalysis final : public SeriesAnalysis {
public:
    explicit PanelAnalysis(PlanPtr plan) : plan_{std::move(plan)} {}

    void take(const FrameResult& result, const FrameRecord& record) override;
    void change(const PlanPtr& plan) override;
    Effort effort_to_finish() const override;
    std::vector<SeriesResult> finish() override;
    void describe(SeriesReport& report) const override;

private:
    bool is_wanted() const;
    std::optional<std::string> obstacle() const;

    mutable std::mutex mutex_;
    PlanPtr plan_;
    std::map<uint64_t, metrology::Still> stills_;  // by frame
    std::vector<std::string> warnings_;
    std::vector<SeriesResult> values_;
};

}  // namespace beambroker
