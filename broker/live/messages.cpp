#include "broker/live/messages.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "broker/control/findings_json.hpp"
#include "broker/control/saxs_json.hpp"
#include "broker/control/tomography_json.hpp"
#include "broker/stream/v2_arrays.hpp"

namespace beambroker::live {
namespace {

void add_layout(cbor::Writer& out, cbor::Map& map, const ResultLayout& layout) {
    constexpr std::array type_names{"int32", "int64", "float32", "float64"};
    constexpr std::array shape_names{"scalar", "fixed", "ragged"};
    map.add("settings_version", layout.settings_version);
    for (const Constant& constant : layout.constants) map.add(constant.name, constant.values);
    map.key("columns").array(static_cast<size_t>(std::ranges::count(layout.columns, true, &Column::live)));
    for (const Column& column : layout.columns) {
        if (!column.live) continue;
        cbor::Map{out}
            .add("name", column.name)
            .add("path", column.path)
            .add("type", type_names.at(static_cast<size_t>(column.type)))
            .add("shape", shape_names.at(static_cast<size_t>(column.shape)))
            .add("planes", column.planes > 1 ? std::optional{column.planes} : std::nullopt)
            .add("unit", column.unit)
            .add("description", column.description);
    }
}

}  // namespace

Bytes start_message(const LiveSeries& series, v2::Arrays arrays) {
    cbor::Writer out;
    cbor::Map map = v2::write_start(out, *series.header, arrays);
    add_layout(out, map, *series.layout);
    return out.take();
}

Bytes settings_message(const LiveSeries& series) {
    cbor::Writer out;
    cbor::Map map = v2::write_head(out, "settings", series.header->key);
    add_layout(out, map, *series.layout);
    return out.take();
}

Bytes end_message(const SeriesReport& report, const tomography::Preview* slice) {
    cbor::Writer out;
    cbor::Map map = v2::write_end(out, report.key);
    const Json fields = to_json(report);
    for (const auto& [key, value] : fields.items()) {
        if (!key.starts_with("series_")) map.key(key).encoded(Json::to_cbor(value));
    }
    if (slice != nullptr) add_slice(map, *slice);
    return out.take();
}

cbor::Map write_grid(cbor::Writer& out, const SeriesKey& series, const GridMap& grid) {
    cbor::Map map = v2::write_head(out, "grid", series);
    const Json fields = to_json(grid.report);
    for (const auto& [key, value] : fields.items()) map.key(key).encoded(Json::to_cbor(value));
    map.add("scores", grid.scores);
    return map;
}

cbor::Map write_curve(cbor::Writer& out, const SeriesKey& series, const saxs::Reduced& reduced) {
    const auto floats = [](const std::vector<double>& values) {
        return std::vector<float>(values.begin(), values.end());
    };
    cbor::Map map = v2::write_head(out, "curve", series);
    map.add("whole_series", reduced.whole_series).add("unit", saxs::unit_of_intensity(reduced.absolute));
    map.key("buffer").value(reduced.buffer.empty() ? std::nullopt : std::optional{reduced.buffer});
    const Json fields = to_json(reduced.analysis);
    for (const auto& [key, value] : fields.items()) map.key(key).encoded(Json::to_cbor(value));
    map.add("q_inv_A", floats(reduced.curve.qx))
        .add("I", floats(reduced.curve.intensity))
        .add("I_errors", floats(reduced.curve.error));
    return map;
}

void add_slice(cbor::Map& map, const tomography::Preview& preview) {
    cbor::Map slice{map.key("slice")};
    const Json fields = to_json(preview.report);
    for (const auto& [key, value] : fields.items()) slice.key(key).encoded(Json::to_cbor(value));
    slice.add("row", preview.slice.row).add("binning", preview.binning);
    v2::write_flatfield(slice.key("data"), preview.slice.values, preview.slice.size, preview.slice.size);
}

void add_statistics(cbor::Map& map, const StatisticsReport& report) {
    map.key("statistics").encoded(Json::to_cbor(to_json(report)));
}

void add_result(cbor::Map& map, const FrameResult& result) {
    map.add("outcome", name_of(result.outcome));
    if (!result.error.empty()) map.add("error", result.error);
    for (size_t id = 0; id < result.values.size(); ++id) {
        if (!result.layout->columns[id].live) continue;
        const auto add = [&]<class T>(const T& value) {
            if constexpr (!std::is_same_v<T, std::monostate>) map.add(result.layout->columns[id].name, value);
        };
        std::visit(add, result.values[id]);
    }
}

}  // namespace beambroker::live
