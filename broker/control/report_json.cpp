#include "broker/control/report_json.hpp"

#include <array>
#include <span>

#include <nlohmann/json.hpp>

#include "broker/control/findings_json.hpp"
#include "broker/control/json_nulls.hpp"
#include "broker/control/saxs_json.hpp"
#include "broker/control/tomography_json.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

/// A series that lost every second frame has a range for each. The master lists them all.
Json list_of(const std::vector<Range>& ranges) {
    constexpr size_t most_listed = 10'000;
    Json list = Json::array();
    for (const Range& range : std::span{ranges}.first(std::min(ranges.size(), most_listed))) {
        list.push_back(Json::array({range.first, range.last}));
    }
    return list;
}

uint64_t frames_in(const std::vector<Range>& ranges) {
    uint64_t frames = 0;
    for (const Range& range : ranges) frames += range.last - range.first + 1;
    return frames;
}

}  // namespace

Json to_json(const SeriesReport& report) {
    Json fields;
    fields["series_id"] = report.key.id;
    fields["series_unique_id"] = report.key.unique_id;
    fields["run_id"] = report.run_id;
    fields["verdict"] = text_or_null(report.verdict ? name_of(*report.verdict) : "");
    fields["master_file"] = text_or_null(report.master_file);
    fields["expected"] = or_null(report.expected);
    fields["received"] = report.received;
    fields["written"] = report.written;
    fields["flushed"] = report.flushed;
    fields["flushed_below"] = report.flushed_below;
    fields["stored"] = report.stored;
    fields["analysed"] = report.analysed;
    fields["skipped"] = report.skipped;
    fields["results_discarded"] = report.results_discarded;
    fields["duplicates"] = report.duplicates;
    fields["kept_aside"] = report.kept_aside;
    fields["missing"] = list_of(report.missing);
    fields["missing_frames"] = frames_in(report.missing);
    fields["unusable"] = list_of(report.unusable);
    fields["detector_dropped"] = or_null(report.detector_dropped);
    fields["aborted"] = report.aborted;
    fields["flagged"] = report.flagged;
    fields["beam"] = report.beam ? to_json(*report.beam) : Json{};
    fields["statistics"] = report.statistics ? to_json(*report.statistics) : Json{};
    fields["sweep"] = report.sweep ? to_json(*report.sweep) : Json{};
    fields["grid"] = report.grid ? to_json(*report.grid) : Json{};
    fields["veto"] = report.veto ? to_json(*report.veto) : Json{};
    fields["saxs"] = report.saxs ? to_json(*report.saxs) : Json{};
    fields["tomography"] = report.tomography ? to_json(*report.tomography) : Json{};
    fields["error"] = text_or_null(report.error);
    fields["warnings"] = Json::array();
    for (const std::string& warning : report.warnings) fields["warnings"].push_back(valid_utf8(warning));
    return fields;
}

Json to_json(const BeamReport& beam) {
    const auto if_found = [&](const Json& value) { return beam.center_px ? value : Json{}; };
    const auto pair_of = [&](PixelPosition position) { return if_found(Json::array({position.x, position.y})); };
    return {{"frames", beam.frames},
            {"center_px", pair_of(beam.center_px.value_or(PixelPosition{}))},
            {"uncertainty_px", if_found(beam.uncertainty_px)},
            {"unrefined_center_px", pair_of(beam.unrefined_center_px)},
            {"refinement", if_found(beam.refinement)},
            {"shadow_pixels", beam.shadow_pixels},
            {"hot_pixels", beam.hot_pixels},
            {"absent", beam.absent}};
}

Json to_json(const SeriesStatus& series) {
    constexpr std::array phases{"prepared", "receiving", "closing", "finished", "withdrawn"};
    Json fields = to_json(series.report);
    if (!series.started()) fields["series_id"] = fields["series_unique_id"] = nullptr;
    fields["name"] = text_or_null(series.name);
    fields["phase"] = phases.at(static_cast<size_t>(series.phase));
    return fields;
}

Json to_json(const Event& event) {
    Json fields{{"number", event.number},
                {"time", format_date(event.time)},
                {"event", name_of(event.kind)},
                {"run_id", event.run_id},
                {"series_id", or_null(event.series_id)}};
    if (event.kind == Event::Kind::flushed) {
        fields["flushed"] = event.flushed;
        fields["flushed_below"] = event.flushed_below;
    } else if (event.kind == Event::Kind::file_closed) {
        fields["file"] = text_or_null(event.file);
        fields["frames"] = Json::array({event.rows.first, event.rows.last});
    } else if (event.kind != Event::Kind::grid) {
        fields["master_file"] = text_or_null(event.file);
    }
    if (event.verdict) fields["verdict"] = name_of(*event.verdict);
    return fields;
}

std::string dump(const Json& value, int indent) {
    return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace beambroker
