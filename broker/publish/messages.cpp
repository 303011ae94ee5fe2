#include "broker/publish/messages.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "broker/publish/publisher.hpp"
#include "input/stream/v2_arrays.hpp"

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

void add_content(cbor::Map& map, const LivePart& part, bool for_page) {
    Json fields = Json::object();
    std::vector<SeriesResult> arrays;
    part.content(fields, arrays, for_page);
    for (const auto& [key, value] : fields.items()) map.key(key).encoded(Json::to_cbor(value));
    for (const SeriesResult& array : arrays) {
        const auto* image = array.shape.size() == 2 ? std::get_if<std::vector<float>>(&array.values) : nullptr;
        if (image != nullptr) {
            v2::write_flatfield(map.key(array.path), *image, static_cast<uint32_t>(array.shape[1]),
                                static_cast<uint32_t>(array.shape[0]));
        } else {
            std::visit([&](const auto& values) { map.add(array.path, values); }, array.values);
        }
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

Bytes end_message(const SeriesReport& report, const std::vector<LivePartPtr>& parts) {
    cbor::Writer out;
    cbor::Map map = v2::write_end(out, report.key);
    const Json fields = to_json(report);
    for (const auto& [key, value] : fields.items()) {
        if (!key.starts_with("series_")) map.key(key).encoded(Json::to_cbor(value));
    }
    for (const LivePartPtr& part : parts) add_part(map, *part);
    return out.take();
}

cbor::Map write_part(cbor::Writer& out, const SeriesKey& series, const LivePart& part, bool for_page) {
    cbor::Map map = v2::write_head(out, part.name.c_str(), series);
    add_content(map, part, for_page);
    return map;
}

void add_part(cbor::Map& map, const LivePart& part, bool for_page) {
    cbor::Map inner{map.key(part.name)};
    add_content(inner, part, for_page);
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
