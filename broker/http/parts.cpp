#include "broker/http/parts.hpp"

#include <nlohmann/json.hpp>

#include "broker/http/assembly.hpp"
#include "broker/publish/messages.hpp"
#include "core/text.hpp"
#include "input/stream/v2_arrays.hpp"

namespace beambroker::http {
namespace {

// RFC 8746
constexpr uint64_t row_major_tag = 40;
constexpr uint64_t uint8_tag = 64;
constexpr uint64_t float32_tag = 85;

void add_numbers(cbor::Map& map, const LiveSeries& series, uint64_t serial) {
    map.add("ordinal", series.ordinal).add("serial", serial);
}

std::vector<double> listed(Vec3 vector) {
    return {vector.x, vector.y, vector.z};
}

void add_panels(cbor::Writer& out, const Geometry& geometry, const Assembly& assembly) {
    const std::vector<Panel> panels = geometry.placed_panels(0, 0);
    out.array(assembly.pieces().size());
    for (size_t i = 0; const auto& [window, origin, per_column, per_row] : assembly.pieces()) {
        const Panel& panel = panels[i];
        cbor::Map fields{out};
        fields.add("name", valid_utf8(geometry.panel_name(i++)));
        fields.key("window").array(4).value(window.x).value(window.y).value(window.width).value(window.height);
        fields.add("origin_m", listed(panel.origin_m))
            .add("fast_m", listed(panel.fast_m))
            .add("slow_m", listed(panel.slow_m));
        fields.add("to_picture", std::vector{per_column.x, per_column.y, per_row.x, per_row.y, origin.x, origin.y});
    }
}

void add_geometry(cbor::Writer& out, const Geometry& geometry) {
    if (geometry.defect() || !geometry.distortion.empty()) {
        out.null();
        return;
    }
    const PixelPosition center = geometry.beam_center();
    cbor::Map{out}
        .add("wavelength_A", geometry.wavelength_A)
        .add("pixel_size_m", std::vector{geometry.pixel_x_m, geometry.pixel_y_m})
        .add("beam_center_px", std::vector{center.x, center.y})
        .add("corner_m", listed(geometry.corner_m))
        .add("fast", listed(geometry.fast))
        .add("slow", listed(geometry.slow));
}

}  // namespace

Bytes frame_part(const PageState::Part<PageState::Snapshot>& snapshot, const Window& window, const Cells& cells) {
    const LiveSeriesPtr& series = snapshot.value->series;
    const ResultPtr& result = snapshot.value->result;
    const Assembly assembly{*series->header};
    cbor::Writer out;
    cbor::Map map{out};
    add_numbers(map, *series, snapshot.serial);
    map.add("image_id", result->frame_id).add("image_width", assembly.width()).add("image_height", assembly.height());
    map.add("x", window.x).add("y", window.y).add("binning", window.binning);
    v2::write_flatfield(map.key("data"), cells.values, cells.columns, cells.rows);
    map.key("flags").tag(row_major_tag).array(2).array(2).value(cells.rows).value(cells.columns);
    out.tag(uint8_tag).bytes(cells.flags);
    add_geometry(map.key("geometry"), series->header->geometry);
    if (!assembly.pieces().empty()) add_panels(map.key("panels"), series->header->geometry, assembly);
    const auto settings = nlohmann::json::parse(result->layout->settings_json);
    map.key("rois").encoded(nlohmann::json::to_cbor(settings.at("analysis").at("rois")));
    cbor::Map results{map.key("results")};
    for (const Constant& constant : result->layout->constants) results.add(constant.name, constant.values);
    live::add_result(results, *result);
    return out.take();
}

Bytes trends_part(const PageState::Overview& page, const live::Trends::Excerpt& trends) {
    using Bin = live::Trends::Bin;
    cbor::Writer out;
    cbor::Map map{out};
    add_numbers(map, *page.series, page.trends_serial);
    map.add("frames", trends.frames).add("frames_per_bin", trends.frames_per_bin);
    cbor::Map columns{map.key("columns")};
    for (const live::Trends::Line& line : trends.lines) {
        cbor::Map arrays{columns.key(line.column.name)};
        const auto add = [&](const char* name, float (*value)(const Bin&)) {
            std::vector<float> values((trends.frames + trends.frames_per_bin - 1) / trends.frames_per_bin, NAN);
            for (size_t i = 0; i < line.bins.size(); ++i)
                values[i] = line.bins[i].count > 0 ? value(line.bins[i]) : NAN;
            arrays.key(name).tag(float32_tag).bytes(bytes_of(values));
        };
        add("mean", [](const Bin& bin) { return static_cast<float>(bin.sum / bin.count); });
        add("min", [](const Bin& bin) { return bin.least; });
        add("max", [](const Bin& bin) { return bin.greatest; });
    }
    return out.take();
}

Bytes waterfall_part(const PageState::Overview& page, const live::Waterfall& waterfall) {
    const std::vector<double> q = waterfall.q_inv_A();
    const std::vector<float> means = waterfall.means();
    cbor::Writer out;
    cbor::Map map{out};
    add_numbers(map, *page.series, page.waterfall_serial);
    map.add("frames", waterfall.frames()).add("frames_per_row", waterfall.frames_per_row()).add("q_inv_A", q);
    v2::write_flatfield(map.key("data"), means, static_cast<uint32_t>(q.size()),
                        static_cast<uint32_t>(means.size() / q.size()));
    return out.take();
}

Bytes technique_part(const LiveSeries& series, const PageState::Part<LivePart>& part) {
    const bool is_message = part.value->route == LivePart::Route::own_message;
    cbor::Writer out;
    cbor::Map map = is_message ? live::write_part(out, series.header->key, *part.value, true) : cbor::Map{out};
    add_numbers(map, series, part.serial);
    if (!is_message) live::add_part(map, *part.value, true);
    return out.take();
}

}  // namespace beambroker::http
