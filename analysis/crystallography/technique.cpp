#include "analysis/crystallography/technique.hpp"

#include "analysis/crystallography/grid_analysis.hpp"
#include "analysis/crystallography/index/index.hpp"
#include "analysis/crystallography/index/judge.hpp"
#include "analysis/crystallography/integrate/integrate.hpp"
#include "analysis/crystallography/merge/report.hpp"
#include "analysis/crystallography/merge/settings.hpp"
#include "analysis/crystallography/merge_analysis.hpp"
#include "analysis/crystallography/panel_analysis.hpp"
#include "analysis/crystallography/summaries.hpp"
#include "analysis/crystallography/sweep_analysis.hpp"
#include "core/json.hpp"

namespace beambroker {
namespace {

/// Keeps a series' statistics, and publishes them twice a second.
class StatisticsAnalysis final : public SeriesAnalysis {
public:
    StatisticsAnalysis(const SeriesContext& series, std::shared_ptr<CrystalStatistics> statistics)
        : series_{series}, statistics_{std::move(statistics)} {}

    void take(const FrameResult& result, const FrameRecord& /*record*/) override {
        if (result.outcome != Outcome::analysed) return;
        statistics_->add(result);
        if (const auto* too_large = result.find<int64_t>("cell_too_large")) {
            ++cells_judged_;
            cells_too_large_ += static_cast<uint64_t>(*too_large);
        }
        if (Summary due = statistics_->summary_if_due(Clock::now())) {
            series_.publish({"statistics", LivePart::Route::with_results,
                             [summary = std::move(due)](Json& fields, auto&, bool) { summary(fields); }});
        }
    }

    void describe(SeriesReport& report) const override {
        if (Summary now = statistics_->summary()) report.summaries["statistics"] = std::move(now);
        const uint64_t too_large = cells_too_large_;
        const uint64_t judged = cells_judged_;
        if (4 * too_large <= judged) return;
        report.warnings.push_back(fmt::format("{} of {} frames with a lattice are not indexed: {}", too_large, judged,
                                              indexing::too_large_warning));
    }

private:
    const SeriesContext& series_;
    const std::shared_ptr<CrystalStatistics> statistics_;
    std::atomic<uint64_t> cells_judged_ = 0;
    std::atomic<uint64_t> cells_too_large_ = 0;
};

/// Indexes, integrates and merges stills and rotation series, and finds crystals in grid scans.
class Crystallography final : public Technique {
    void read_settings(const SettingsGroup& analysis, TypeMap& into) const override {
        into.set(analysis.read<IndexSettings>("index", "Indexing of stills and of rotation series."));
        into.set(analysis.read<IntegrateSettings>("integrate", "Bragg integration of the frames that are indexed."));
        into.set(
            analysis.read<MergeSettings>("merge", "Scaling and merging of the intensities, while the series runs."));
        into.set(analysis.read<GridSettings>("grid", "How crystals are found in a grid scan."));
        SharedSettings shared = into.get<SharedSettings>();
        if (!into.get<IndexSettings>().enabled || shared.spots.given_min_pixels) return;
        // The indexer chooses the least size of a spot for each frame, so all are labelled.
        shared.spots.choose_min_pixels = true;
        shared.spots.min_pixels = 1;
        into.set(std::move(shared));
    }

    std::vector<StageKind> stages() const override {
        return {StageKind::of<IndexStage>(), StageKind::of<IntegrateStage>()};
    }

    SeriesAnalyses begin(const SeriesContext& series, const PlanPtr& plan) override {
        const Motion motion = motion_of(*series.header);
        const auto statistics = std::make_shared<CrystalStatistics>(motion != Motion::stills);
        SeriesAnalyses analyses{std::make_shared<StatisticsAnalysis>(series, statistics)};
        const auto merge = std::make_shared<MergeAnalysis>(series, plan, data_sets_);
        if (motion == Motion::rotation || motion == Motion::uneven)
            analyses.push_back(std::make_shared<SweepAnalysis>(series, plan, statistics,
                                                               std::bind_front(&MergeAnalysis::add_whole, merge)));
        analyses.push_back(merge);  // after the sweep, whose last reflections come as it finishes
        analyses.push_back(std::make_shared<PanelAnalysis>(plan));
        if (auto grid = grids_.begin(series, plan)) analyses.push_back(std::move(grid));
        return analyses;
    }

    void declare(Additions& additions) override {
        additions.summaries.insert(additions.summaries.end(), {"statistics", "sweep", "merge", "grid"});
        additions.targets.push_back({"completeness", "/merge/overall/completeness", "The merged data's completeness."});
        additions.targets.push_back({"cc_half", "/merge/overall/cc_half", "The merged data's CC1/2."});
        additions.targets.push_back({"outer_cc_half", "/merge/outer_cc_half", "The CC1/2 of their outermost shell."});
        additions.milestones.emplace_back("grid");
        additions.prepare_keys.emplace_back("grid");
        additions.arguments.push_back({"grid", R"({"type": "object", "description": "Declares a grid scan."})"});
        additions.page_parts.push_back({"grid", "A grid scan's map and crystals."});
        additions.gauges.push_back({"hit_ratio", "Over its last 1000 frames.", "/statistics/recent_hit_rate"});
        additions.gauges.push_back(
            {"indexing_ratio", "Over its last 1000 frames.", "/statistics/recent_indexing_rate"});
    }

    bool needs_fft(const Settings& settings) const override {
        const auto& index = settings.analysis.get<IndexSettings>();
        return index.enabled && !index.unit_cell;
    }

    void adjust_header(const Settings& settings, SeriesHeader& header) const override {
        if (const auto& index = settings.analysis.get<IndexSettings>(); index.unit_cell && !index.enabled)
            header.warnings.emplace_back(
                "nothing is indexed: there is a unit cell, but analysis.index.enabled is false");
    }

    void read_request(const Fields& request, Preparation& preparation,
                      nlohmann::json& /*own_settings*/) const override {
        GridScans::read_request(request, preparation);
    }

    void prepare(Preparation& preparation, const Settings& settings, const DaemonAccess& daemon) override {
        grids_.prepare(preparation, settings, daemon);
    }

    void recall(const std::string& topic, const std::string& run_id, ByteSpan state) override {
        if (topic == "grid") grids_.recall(run_id, state);
        if (topic == MergeAnalysis::topic) data_sets_.note_lost_series(std::string{text_of(state)});
    }

    void put_into_words(const Json& series, bool at_length, std::vector<std::string>& lines) const override {
        put_crystals_into_words(series, lines);
        if (const Json merge = series.value("merge", Json{}); !merge.is_null())
            merging::put_into_words(merge, at_length, lines);
    }

    GridScans grids_;
    merging::NamedDataSets data_sets_;
};

}  // namespace

TechniquePtr crystallography_technique() {
    return std::make_shared<Crystallography>();
}

}  // namespace beambroker
