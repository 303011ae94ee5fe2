#include <span>

#include "broker/publish/publisher.hpp"
#include "core/json.hpp"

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

Json to_json(const VetoReport& report) {
    return {{"dropped", report.dropped},
            {"marked", report.marked},
            {"blanks_kept", report.blanks_kept},
            {"unjudged", report.unjudged}};
}

Json values_json(const std::vector<SeriesResult>& values) {
    constexpr std::string_view entry = "/entry/";
    Json fields = Json::object();
    for (const SeriesResult& value : values) {
        fields[value.path.substr(entry.size())] = {
            {"value", value.numbers().front()}, {"unit", value.unit}, {"description", value.description}};
    }
    return fields;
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
    if (!report.partial.empty()) {
        fields["partial"] = list_of(report.partial);
        fields["partial_frames"] = frames_in(report.partial);
    }
    fields["detector_dropped"] = or_null(report.detector_dropped);
    fields["aborted"] = report.aborted;
    fields["flagged"] = report.flagged;
    fields["veto"] = report.veto ? to_json(*report.veto) : Json{};
    for (const auto& [key, summary] : report.summaries) {
        Json& part = fields[key];
        if (summary) summary(part);
    }
    fields["values"] = values_json(report.values);
    fields["error"] = text_or_null(report.error);
    fields["warnings"] = Json::array();
    for (const std::string& warning : report.warnings) fields["warnings"].push_back(valid_utf8(warning));
    return fields;
}

}  // namespace beambroker
