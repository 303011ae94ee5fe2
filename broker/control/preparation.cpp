#include "broker/control/preparation.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>

#include <grp.h>
#include <nlohmann/json.hpp>

#include "analysis/technique.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "input/goniometer.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

std::optional<uint32_t> number_in(const std::string& text, int base) {
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional{value} : std::nullopt;
}

std::optional<uint32_t> read_group(const Fields& request) {
    const json* given = request.find("group");
    if (given == nullptr) return std::nullopt;
    if (given->is_number()) return request.whole("group", 0, UINT32_MAX - 1);
    const std::string name = request.text("group").value_or("");
    group entry{};
    group* found = nullptr;
    // The room is for the list of members, which at a facility can be long.
    for (std::vector<char> room(1 << 16);
         getgrnam_r(name.c_str(), &entry, room.data(), room.size(), &found) == ERANGE;) {
        room.resize(2 * room.size());
    }
    if (found != nullptr) return entry.gr_gid;
    const std::optional<uint32_t> id = number_in(name, 10);
    if (!id || *id == UINT32_MAX) fail("there is no group \"{}\"", printable(name));
    return id;
}

std::optional<uint32_t> read_mode(const Fields& request) {
    const json* given = request.find("mode");
    if (given == nullptr) return std::nullopt;
    // A number would be ambiguous: 400 is 0620.
    const auto mode = given->is_string() ? number_in(given->get<std::string>(), 8) : std::nullopt;
    if (!mode || *mode > 0777 || (*mode & 0600) != 0600) {
        request.refuse("mode", R"(an octal text such as "0640" that lets the owner read and write)");
    }
    return mode;
}

void read_sample(const json& given, Preparation& preparation) {
    const json as_object = given.is_string() ? json{{"name", given}} : given;
    const Fields sample{as_object, "sample", {"name", "description", "temperature_K"}};
    preparation.sample_name = sample.text("name").value_or("");
    preparation.sample_description = sample.text("description").value_or("");
    preparation.sample_temperature_K = sample.number("temperature_K", 0, 1e5);
}

Vec3 read_direction(const Fields& axis, const json& given) {
    const auto is_number = [](const json& part) { return part.is_number(); };
    if (given.is_array() && given.size() == 3 && std::all_of(given.begin(), given.end(), is_number)) {
        const Vec3 direction{given[0].get<double>(), given[1].get<double>(), given[2].get<double>()};
        if (length(direction) > 1e-6 && length(direction) < 1e6) return unit(direction);
    }
    axis.refuse("direction", "[x, y, z], and not zero");
}

struct Axes {
    std::vector<GoniometerAxis> list;
    bool scanned_direction_given = false;
};

Axes read_axes(const Fields& request, const json& given) {
    if (!given.is_array()) request.refuse("goniometer", "a list of axes, from the floor to the sample");
    Axes axes;
    for (const json& item : given) {
        const Fields fields{item, "an axis of the goniometer", {"name", "start_deg", "increment_deg", "direction"}};
        const std::optional<std::string> name = fields.text("name");
        if (!name) fields.refuse("name", "given");
        GoniometerAxis axis = usual_axis(*name);
        axis.start_deg = fields.number("start_deg", -1e9, 1e9).value_or(0);
        axis.increment_deg = fields.number("increment_deg", -360, 360).value_or(0);
        if (const json* direction = fields.find("direction")) {
            axis.direction = read_direction(fields, *direction);
            axes.scanned_direction_given = axes.scanned_direction_given || axis.increment_deg != 0;
        }
        add_axis(axes.list, std::move(axis));
    }
    return axes;
}

}  // namespace

Preparation read_preparation(const Fields& request, const SettingsSources& sources) {
    Preparation preparation{.request_json = request.all().dump(),
                            .has_request_id = request.text("request_id").has_value(),
                            .series_id = request.whole("series_id"),
                            .expires_s = request.number("expires_s", 0.001, 1e6),
                            .name = request.text("name").value_or(""),
                            .access = {read_group(request), read_mode(request)},
                            .frames = request.whole("frames", 1, max_frames_per_series),
                            .first_frame = request.whole("first_frame")};
    if (const json* sample = request.find("sample")) read_sample(*sample, preparation);
    if (const json* metadata = request.object("metadata")) preparation.metadata_json = metadata->dump();

    const json* settings = request.object("settings");
    json own = settings != nullptr ? *settings : json::object();
    if (const json* goniometer = request.find("goniometer")) {
        const Axes axes = read_axes(request, *goniometer);
        preparation.goniometer = axes.list;
        // The site's rotation axis would override the one that is given for this very series.
        if (axes.scanned_direction_given && (own["geometry"].is_null() || own["geometry"].is_object())) {
            own["geometry"].emplace("rotation_axis", nullptr);
        }
    }
    for (const TechniquePtr& technique : techniques_of(sources.declarations).all()) {
        technique->read_request(request, preparation, own);
    }
    if (own.empty()) return preparation;
    preparation.own_settings = [sources, changes = own.dump()](const Settings& base) {
        return with_context("the series' own settings", [&] { return series_settings(sources, base, changes); });
    };
    return preparation;
}

}  // namespace beambroker
