#include "analysis/crystallography/grid_analysis.hpp"

#include "analysis/crystallography/grid/request.hpp"
#include "analysis/crystallography/summaries.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/serial.hpp"
#include "core/stills.hpp"

namespace beambroker {
namespace {

/// As many as the daemon's history has series.
constexpr size_t most_finished = 1000;

struct PreparedGrid {
    std::optional<Grid> grid;
    GridScanPtr scan;
};

LivePart live_part_of(GridMap map) {
    return {"grid", LivePart::Route::own_message,
            [kept = std::move(map)](Json& fields, std::vector<SeriesResult>& arrays, bool) {
                fields = to_json(kept.report);
                arrays.push_back({.path = "scores", .values = kept.scores});
            }};
}

class GridAnalysis final : public SeriesAnalysis {
public:
    GridAnalysis(const SeriesContext& series, GridScanPtr scan, std::function<void(GridReport)> finished)
        : scan_{std::move(scan)}, finished_{std::move(finished)} {
        scan_->listen([&series](GridMap map) {
            if (map.report.answer) series.announce("grid");
            series.publish(live_part_of(std::move(map)));
        });
    }

    void take(const FrameResult& result, const FrameRecord& record) override {
        scan_->add(result, record.plan->settings<SharedSettings>().spots);
    }
    void change(const PlanPtr& plan) override { scan_->use(plan->settings<GridSettings>()); }
    void tick() override { scan_->tick(Clock::now()); }
    void close(const RangeSet& arrived) override { scan_->close(arrived); }

    std::vector<SeriesResult> finish() override {
        scan_->conclude();
        finished_(scan_->report());
        return results_of(scan_->map());
    }

    void describe(SeriesReport& report) const override {
        GridReport now = scan_->report();
        report.milestones["grid"] = now.answer.has_value();
        report.summaries["grid"] = summary_of(std::move(now));
    }

private:
    const GridScanPtr scan_;
    const std::function<void(GridReport)> finished_;
};

}  // namespace

void GridScans::read_request(const Fields& request, Preparation& preparation) {
    const nlohmann::json* given = request.object("grid");
    if (given == nullptr) return;
    const Grid grid = read_grid(*given);
    if (preparation.frames.value_or(grid.cells()) != grid.cells()) {
        fail("frames is {}, but the grid has {} cells, with one frame each", *preparation.frames, grid.cells());
    }
    const auto turns = [](const GoniometerAxis& axis) { return axis.increment_deg != 0; };
    if (preparation.goniometer && std::ranges::any_of(*preparation.goniometer, turns)) {
        fail("a grid is made of stills, but an axis of the goniometer has an increment_deg");
    }
    preparation.frames = grid.cells();
    // A detector often still has the increment of the last sweep, with which readers would take the grid for one.
    preparation.adjust_header = [](SeriesHeader& header) { hold_still(header, "a grid is recorded as stills"); };
    preparation.of_techniques->get<PreparedGrid>()->grid = grid;
}

void GridScans::prepare(Preparation& preparation, const Settings& settings, const DaemonAccess& daemon) const {
    const auto prepared = preparation.of_techniques->get<PreparedGrid>();
    if (!prepared->grid) return;
    const Grid& grid = *prepared->grid;
    if (!settings.analysis.get<SharedSettings>().spots.enabled)
        fail("a grid is scored by its spots, but analysis.spots.enabled is false");
    prepared->scan = with_context(fmt::format("grid: pair_with {}", printable(grid.pair_with)), [&] {
        return std::make_shared<GridScan>(grid, grid.pair_with.empty() ? nullptr : find(grid.pair_with, daemon));
    });
    preparation.summaries["grid"] = summary_of(prepared->scan->report());
    preparation.milestones.emplace_back("grid");
}

std::shared_ptr<const GridScan> GridScans::find(const std::string& run_id, const DaemonAccess& daemon) const {
    // In this order, a series that ends meanwhile is still found.
    for (const CurrentSeries& series : daemon.current_series()) {
        GridScanPtr scan = series.preparation->of_techniques->get<PreparedGrid>()->scan;
        if (series.run_id == run_id && scan) return scan;
    }
    const std::lock_guard lock{mutex_};
    for (const auto& [id, report] : finished_) {
        if (id == run_id) return std::make_shared<const GridScan>(report);
    }
    throw Error{daemon.has_milestone(run_id, "grid") ? "that grid was never scanned"
                                                     : "that series is not a grid scan"};
}

void GridScans::recall(const std::string& run_id, ByteSpan report) {
    const std::lock_guard lock{mutex_};
    finished_.emplace_front(run_id, serial::decode<GridReport>(report));
    if (finished_.size() > most_finished) finished_.pop_back();
}

std::shared_ptr<SeriesAnalysis> GridScans::begin(const SeriesContext& series, const PlanPtr& plan) {
    const GridScanPtr scan = series.prepared->get<PreparedGrid>()->scan;
    if (!scan) return nullptr;
    scan->use(plan->settings<GridSettings>());
    return std::make_shared<GridAnalysis>(series, scan, [this, &series](const GridReport& report) {
        const Bytes bytes = serial::encode(report);
        recall(series.run_id, bytes);
        series.remember("grid", bytes);
    });
}

}  // namespace beambroker
