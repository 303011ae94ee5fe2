#include "broker/control/report_json.hpp"

#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace beambroker {
namespace {

Json text_or_null(const std::string& text) {
    return text.empty() ? Json{} : Json(valid_utf8(text));
}

Json list_of(const std::vector<Range>& ranges) {
    Json list = Json::array();
    for (const Range& range : ranges) list.push_back(Json::array({range.first, range.last}));
    return list;
}

}  // namespace

Json to_json(const SeriesReport& report) {
    Json fields;
    fields["series_id"] = report.key.id;
    fields["series_unique_id"] = report.key.unique_id;
    fields["verdict"] = text_or_null(report.verdict ? name_of(*report.verdict) : "");
    fields["master_file"] = text_or_null(report.master_file);
    fields["expected"] = report.expected ? Json(*report.expected) : Json{};
    fields["received"] = report.received;
    fields["written"] = report.written;
    fields["analysed"] = report.analysed;
    fields["skipped"] = report.skipped;
    fields["duplicates"] = report.duplicates;
    fields["kept_aside"] = report.kept_aside;
    fields["missing"] = list_of(report.missing);
    fields["unusable"] = list_of(report.unusable);
    fields["flagged"] = report.flagged;
    fields["beam"] = report.beam ? to_json(*report.beam) : Json{};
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

std::string dump(const Json& value, int indent) {
    return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace beambroker
