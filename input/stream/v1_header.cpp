#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/stream/v1.hpp"
#include "input/stream/v1_parts.hpp"
#include "input/user_data.hpp"

namespace beambroker::v1 {
namespace {

using nlohmann::json;

void restate_frame_count(json& settings) {
    const json triggers = settings.value("ntrigger", json(1U));
    const json mode = settings.value("trigger_mode", json{});
    // In the two "enable" modes each trigger makes one image, whatever nimages is.
    const json each = mode == "inte" || mode == "exte" ? json(1U) : settings.value("nimages", json{});
    if (!triggers.is_number_unsigned() || !each.is_number_unsigned()) return;
    const auto bounded = [](const json& count) { return std::min(count.get<uint64_t>(), max_frames_per_series + 1); };
    settings["number_of_images"] = bounded(triggers) * bounded(each);
}

/// The header lists every axis that the firmware knows; those that nobody set are 0.
void restate_axes(json& settings) {
    for (const std::string axis : axis_names) {
        const json start = settings.value(axis + "_start", json(0));
        const json increment = settings.value(axis + "_increment", json(0));
        settings.erase(axis + "_start");
        settings.erase(axis + "_increment");
        if (start == 0 && increment == 0) continue;
        if (!settings["goniometer"].is_object()) settings["goniometer"] = json::object();
        settings["goniometer"][axis] = {{"start", start}, {"increment", increment}};
    }
}

SeriesHeader read_settings(SeriesKey key, json settings) {
    for (const v2::Alias& alias : aliases) {
        const auto flag = settings.find(std::string{alias.sent_as});
        // Firmware 1.6 sends 0 and 1.
        if (alias.sent_as.ends_with("_applied") && flag != settings.end() && flag->is_number()) *flag = *flag != 0;
    }
    restate_frame_count(settings);
    restate_axes(settings);
    settings["channels"] = json::array({only_channel});
    if (settings.contains("threshold_energy")) {
        settings["threshold_energy"] = json::object({{only_channel, settings["threshold_energy"]}});
    }
    const Bytes as_cbor = json::to_cbor(settings);
    return v2::read_start(cbor::parse(as_cbor), std::move(key), {aliases, true});
}

template <class T>
SharedArray<T> read_array(const json& description, const char* type, const SharedBytes& blob) {
    const auto [width, height] = shape_in(description);
    if (text_at(description, "type") != type) fail("its type is not {}", type);
    if (width > blob.size() || height > blob.size() || width * height * sizeof(T) != blob.size() || blob.size() == 0) {
        fail("it has {} bytes, which are not {} x {} values", blob.size(), width, height);
    }
    std::vector<T> values(width * height);
    std::memcpy(values.data(), blob.view.data(), blob.size());
    return share(std::move(values));
}

void take_array(SeriesHeader& header, const std::string& htype, const json& description, const SharedBytes& blob) {
    const auto [width, height] = shape_in(description);
    if (htype.starts_with("dcountrate_table")) {
        if (width != 2) fail("its shape is not [2, n]");
        header.countrate_pairs = read_array<float>(description, "float32", blob);
        return;
    }
    if (width != header.width || height != header.height) {
        fail("it has {} x {} pixels, but the images have {} x {}", width, height, header.width, header.height);
    }
    Channel& channel = header.channels.front();
    if (htype.starts_with("dpixelmask")) {
        channel.mask = read_array<uint32_t>(description, "uint32", blob);
    } else {
        channel.flatfield = read_array<float>(description, "float32", blob);
    }
}

/// Empty unless it describes one of the three arrays.
std::string htype_of_array(const json& description) {
    if (!description.contains("htype") || !description["htype"].is_string()) return {};
    std::string htype = text_at(description, "htype");
    for (const char* known : {"dflatfield-", "dpixelmask-", "dcountrate_table-"}) {
        if (htype.starts_with(known)) return htype;
    }
    return {};
}

}  // namespace

SeriesHeader read_header(SeriesKey key, bool has_settings, std::span<const SharedBytes> parts) {
    json settings = json::object();
    std::vector<std::string> warnings;
    if (has_settings) {
        try {
            if (parts.empty()) fail("they are missing");
            settings = object_in(std::exchange(parts, parts.subspan(1)).front());
        } catch (const Error& error) {
            warnings.push_back(fmt::format("the header's detector settings are ignored: {}", error.what()));
        }
    }
    SeriesHeader header = read_settings(std::move(key), std::move(settings));
    header.clock_has_offset = true;

    for (; parts.size() >= 2; parts = parts.subspan(2)) {
        const json description = parse_or_null(text_of(parts[0].view));
        const std::string htype = htype_of_array(description);
        if (htype.empty()) break;
        try {
            take_array(header, htype, description, parts[1]);
        } catch (const Error& error) {
            warnings.push_back(fmt::format("the header's {} is ignored: {}", printable(htype), error.what()));
        }
    }
    if (!parts.empty()) header.user_data_json = appendix_json(parts.back());
    if (parts.size() > 1) warnings.push_back(fmt::format("{} parts of the header are ignored", parts.size() - 1));
    header.warnings.insert(header.warnings.end(), warnings.begin(), warnings.end());
    return header;
}

}  // namespace beambroker::v1
