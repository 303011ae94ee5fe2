#include "app/cli/remake.hpp"

#include "app/cli/rerun.hpp"
#include "app/cli/terminal.hpp"
#include "broker/series/analysis_account.hpp"
#include "broker/series/veto.hpp"
#include "core/error.hpp"
#include "writer/exporter.hpp"

namespace beambroker::cli {
namespace {

std::vector<std::string> analyse_again(const SettingsPtr& settings, const SeriesRecord& record,
                                       const SeriesPaths& paths, const StoredSeries& stored, SeriesReport& report) {
    // They are those of the process that died, and end in the middle.
    try_remove(paths.results_journal());
    remove_unfinished_exports(paths);
    Problems problems;
    AnalysisProcess process{settings, {.own_process = true}, problems};
    const auto account = AnalysisAccount::open(process);
    std::string failure;
    const auto hear = [&](const link::FromSeries& news) {
        if (const auto* failed = std::get_if<link::from_series::StorageFailed>(&news)) failure = failed->error;
    };
    account->declare({}, {}, {}, settings);
    VetoSettings dropping = settings->veto;
    dropping.mode = VetoMode::drop;
    const auto veto_column = stored.vetoed.size() > 0 ? Veto{false, false, {}}.column(dropping) : std::nullopt;
    account->begin(record, true, {settings, nullptr, veto_column},
                   {[](auto&&...) {}, [](auto&&...) {}, [](auto&&...) { return false; }, hear});
    for (const auto& [first, last] : stored.frames.ranges()) {
        for (uint64_t id = first; id <= last; ++id) account->add_stored(id, stored.vetoed.contains(id));
    }
    account->name(paths);
    account->close(stored.frames);
    account->stored(stored.rows, report.missing);

    SeriesReport found;
    ProgressBar progress{"analysed", stored.with_pixels()};
    for (bool is_over = false; !is_over; progress.update(found.analysed)) {
        is_over = account->wait_for(std::chrono::milliseconds{100});
        account->describe(found = {});
    }
    progress.finish(found.analysed);
    account->detach();
    report.unusable = unite(report.unusable, found.unusable);
    report.missing = unite(report.missing, found.unusable);
    std::ranges::move(found.warnings, std::back_inserter(report.warnings));
    std::vector<std::string> groups = account->result_groups().value_or(std::vector<std::string>{});
    if (groups.empty()) throw Error{failure.empty() ? "there is no room for them, or the analysis failed" : failure};
    if (stored.vetoed.size() > 0) {
        report.warnings.push_back(
            fmt::format("the {} vetoed frames have no results, so the rates are those of the frames that were kept",
                        stored.vetoed.size()));
    }
    report.analysed = found.analysed;
    report.skipped = found.skipped;
    report.flagged = found.flagged;
    report.summaries = found.summaries;
    return groups;
}

}  // namespace

RemakeResults results_remaker(const SettingsSources& own, const StoredStates& states) {
    return [own, states](const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored,
                         SeriesReport& report) {
        if (stored.with_pixels() == 0) return std::vector<std::string>{};
        try {
            StoredStates fresh;
            for (const auto& state : states) fresh.push_back(state->afresh());
            // The daemon's own settings may have changed since, but say where to compute.
            SettingsSources sources{
                .read_map = own.read_map, .declarations = own.declarations, .read_master = own.read_master};
            sources.assignments.push_back("compute=" +
                                          nlohmann::json::parse(load_settings(own)->json).at("compute").dump());
            const Rerun rerun{sources, read_stored_analysis({paths.master()}, fresh), *record.header};
            return analyse_again(rerun.settings(), record, paths, stored, report);
        } catch (const std::exception& error) {
            try_remove(paths.results());
            remove_unfinished_exports(paths);
            report.warnings.push_back(
                fmt::format("its results could not be made again, which `process` can try: {}", error.what()));
            return std::vector<std::string>{};
        }
    };
}

}  // namespace beambroker::cli
