#include "config/load.hpp"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "config/schema.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

constexpr std::array live_groups{"analysis", "detector", "geometry", "mask", "site"};
constexpr std::array live_keys{"jungfrau.photon_energy_keV", "jungfrau.double_pixels", "jungfrau.save"};
constexpr int deepest = 32;

/// JSON as people write it, with comments. A key given twice is refused, since one of the two would be lost.
json parse_typed_json(const std::string& text) {
    if (trim(text).empty()) fail("the file is empty; write {{}} for the defaults");
    std::vector<std::set<std::string>> keys;
    const auto watch = [&](int depth, json::parse_event_t event, const json& parsed) {
        if (depth > deepest) fail("values are nested more than {} deep", deepest);
        if (event == json::parse_event_t::object_start) keys.emplace_back();
        if (event == json::parse_event_t::object_end) keys.pop_back();
        if (event == json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second) {
            fail("the key {} appears twice in one object", parsed.dump());
        }
        return true;
    };
    try {
        return json::parse(text, watch, true, true);
    } catch (const json::exception& error) {
        const std::string_view message = error.what();
        fail("not valid JSON: {}", printable(message.substr(message.find("] ") + 2), 300));
    }
}

json parse_assignment(const std::string& assignment) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) fail("expected KEY=VALUE, such as writer.directory=/data");
    const std::string text = assignment.substr(equals + 1);
    if (assignment != valid_utf8(assignment)) fail("it is not valid UTF-8");
    if (std::ranges::count(assignment.substr(0, equals), '.') > deepest) fail("the key has too many parts");
    const auto watch = [&](int depth, json::parse_event_t, const json&) {
        if (depth > deepest) fail("values are nested more than {} deep", deepest);
        return true;
    };
    json value = json::parse(text, watch, false);
    if (value.is_discarded()) {
        const bool meant_as_json = text.starts_with('[') || text.starts_with('{') || text.starts_with('"');
        if (meant_as_json) fail("the value is not valid JSON; quote it, so that the shell keeps its double quotes");
        value = text;
    }
    for (std::string_view path = trim(std::string_view{assignment}.substr(0, equals));;) {
        const size_t dot = path.rfind('.');
        json parent = json::object();
        parent[std::string{path.substr(dot + 1)}] = std::move(value);
        value = std::move(parent);
        if (dot == std::string_view::npos) return value;
        path = path.substr(0, dot);
    }
}

/// JSON Schema counts 4.0 and 1e3 as whole numbers; the validator does not.
void make_whole_numbers_integers(json& value) {
    if (value.is_structured()) {
        for (json& child : value) make_whole_numbers_integers(child);
    } else if (value.is_number_float()) {
        const auto number = value.get<double>();
        if (std::abs(number) < 1e15 && number == std::floor(number)) value = static_cast<int64_t>(number);
    }
}

void add_layer(const SettingsSchema& schema, json& settings, json layer) {
    make_whole_numbers_integers(layer);
    schema.check(layer);
    layer.erase("$schema");
    schema.merge(settings, layer);
}

void lay_over(json& below, const json& above) {
    if (!below.is_object() || !above.is_object()) {
        below = above;
        return;
    }
    for (const auto& [key, value] : above.items()) lay_over(below[key], value);
}

json combine(const std::vector<std::string>& assignments) {
    json changes = json::object();
    for (const std::string& assignment : assignments) {
        with_context(printable(assignment), [&] { lay_over(changes, parse_assignment(assignment)); });
    }
    return changes;
}

json merge_sources(const SettingsSources& sources) {
    const SettingsSchema schema{sources.declarations};
    json all = schema.defaults();
    make_whole_numbers_integers(all);
    for (const std::string& own_default : sources.defaults) add_layer(schema, all, parse_assignment(own_default));
    for (const std::string& file : sources.files) {
        const std::string text = read_text_file(file);
        with_context(file, [&] { add_layer(schema, all, parse_typed_json(text)); });
    }
    for (const std::string& assignment : sources.assignments) {
        with_context("--set " + printable(assignment), [&] { add_layer(schema, all, parse_assignment(assignment)); });
    }
    // Once more as one layer, so that two keys of a region do not replace each other.
    add_layer(schema, all, combine(sources.assignments));
    return all;
}

/// `all` is complete and fits the schema. This checks what the schema cannot say, and throws an Error with the key.
SettingsPtr from_json(const json& all, const NamedFiles& files, const DeclarationsPtr& declarations, int64_t version) {
    const auto dump = [](const json& value) { return value.dump(2, ' ', false, json::error_handler_t::replace); };
    std::shared_ptr<Settings> settings;
    std::vector<NamedMap> maps = SettingsGroup::read_all(
        all, files, [&](const SettingsGroup& root) { settings = std::make_shared<Settings>(root, declarations); });
    json named_files;
    for (const NamedMap& named : maps) {
        named_files[named.map->source] = {{"path", std::filesystem::absolute(named.map->source).string()},
                                          {"checksum", checksum_text(*named.map)}};
    }
    settings->version = version;
    settings->json = dump(all);
    settings->named_files_json = maps.empty() ? "" : dump(named_files);
    settings->maps = std::move(maps);
    return settings;
}

NamedFiles read_afresh(const SettingsSources& sources) {
    const auto map = [&sources](const std::string& source) {
        if (!sources.read_map) fail("{} cannot be read here", printable(source));
        return std::make_shared<const PixelMap>(sources.read_map(source));
    };
    const auto geometry = [&sources](const std::string& path, bool only_poni) {
        GeometryFile file;
        try {
            file = only_poni ? GeometryFile{read_poni(path)} : read_geometry_file(path, sources.read_master);
        } catch (const Error& error) {
            if (only_poni || !sources.tolerates_geometry_file) throw;
            file.fault = fmt::format("geometry.file: {}", error.what());
        }
        return std::make_shared<const GeometryFile>(std::move(file));
    };
    return {map, geometry};
}

bool mentions(const json& value, const std::string& text) {
    if (!value.is_structured()) return value == text;
    return std::any_of(value.begin(), value.end(), [&](const json& child) { return mentions(child, text); });
}

/// A file that the changes do not name stays as it was read, even if it has been edited or removed since.
NamedFiles read_if_named(const SettingsSources& sources, const Settings& now, const json& changes) {
    const auto map = [&](const std::string& source) {
        const bool named = mentions(changes, source) || mentions(changes, source.substr(0, source.rfind("::")));
        for (const NamedMap& held : now.maps) {
            if (held.map->source == source && !named) return held.map;
        }
        return read_afresh(sources).map(source);
    };
    const auto geometry = [&](const std::string& path, bool only_poni) {
        const auto& held = now.geometry.from_file;
        return held && !mentions(changes, path) ? held : read_afresh(sources).geometry(path, only_poni);
    };
    return {map, geometry};
}

/// Besides the live groups and keys, only the keys in `also_free` may differ.
SettingsPtr succeed(const Settings& now, const json& before, const json& all, const NamedFiles& files,
                    const std::vector<std::string>& also_free = {}) {
    std::vector<std::string> fixed;
    for (const auto& [name, group] : all.items()) {
        if (std::ranges::count(live_groups, name) > 0) continue;
        for (const auto& [key, value] : group.items()) {
            const std::string path = fmt::format("{}.{}", name, key);
            const bool is_free = std::ranges::count(also_free, path) + std::ranges::count(live_keys, path) > 0;
            if (value != before.at(name).at(key) && !is_free) fixed.push_back(path);
        }
    }
    if (!fixed.empty()) {
        fail("{}: only a restart changes this; the groups that change live are {}", join(fixed, ", "),
             join({live_groups.begin(), live_groups.end()}, ", "));
    }
    return from_json(all, files, now.declarations, now.version + 1);
}

SettingsPtr lay_changes_over(const SettingsSources& sources, const Settings& now, const std::string& changes_json,
                             const std::vector<std::string>& also_free) {
    const json changes = parse_typed_json(changes_json);
    const json before = json::parse(now.json);
    json all = before;
    add_layer(SettingsSchema{now.declarations}, all, changes);
    return succeed(now, before, all, read_if_named(sources, now, changes), also_free);
}

void add_overridden(const std::string& key, const json& before, const json& after, const json& series,
                    std::vector<std::string>& keys) {
    if (after == before || after == series) return;
    if (!after.is_object() || !series.is_object()) return keys.push_back(key);
    for (const auto& [name, value] : after.items()) {
        const auto in = [&child = name](const json& group) { return group.contains(child) ? group[child] : json{}; };
        add_overridden(key.empty() ? name : fmt::format("{}.{}", key, name), in(before), value, in(series), keys);
    }
}

}  // namespace

std::string assignment(const std::string& key, const std::string& text) {
    if (text != valid_utf8(text)) fail("{}: \"{}\" is not valid UTF-8", key, printable(text));
    return key + '=' + json(text).dump();
}

SettingsPtr load_settings(const SettingsSources& sources) {
    return from_json(merge_sources(sources), read_afresh(sources), sources.declarations, 1);
}

bool is_mentioned_in(const SettingsSources& sources, const std::string& text) {
    return mentions(merge_sources(sources), text);
}

bool distance_is_set_in(const SettingsSources& sources) {
    const json geometry = merge_sources(sources).at("geometry");
    return std::ranges::any_of(std::array{"file", "poni_file", "corner_mm", "distance_mm"},
                               [&](const char* key) { return !geometry.at(key).is_null(); });
}

std::string status_endpoint_in(const SettingsSources& sources) {
    return merge_sources(sources).at("status").at("endpoint").get<std::string>();
}

std::optional<std::string> token_file_in(const SettingsSources& sources) {
    const json file = merge_sources(sources).at("access").at("token_file");
    return file.is_null() ? std::nullopt : std::optional{file.get<std::string>()};
}

SettingsPtr reload_settings(const SettingsSources& sources, const Settings& now) {
    return succeed(now, json::parse(now.json), merge_sources(sources), read_afresh(sources));
}

SettingsPtr change_settings(const SettingsSources& sources, const Settings& now, const std::string& changes_json) {
    return lay_changes_over(sources, now, changes_json, {});
}

SettingsPtr series_settings(const SettingsSources& sources, const Settings& now, const std::string& changes_json) {
    std::vector<std::string> also_free{"writer.frames_per_file"};
    if (now.writer.enabled) also_free.emplace_back("writer.enabled");
    return lay_changes_over(sources, now, changes_json, also_free);
}

std::string checksum_text(const PixelMap& map) {
    return fmt::format("{:016x}", checksum_of(bytes_of(map.values)));
}

SettingsPtr restore_settings(const std::string& all_json, int64_t version, const std::vector<PixelMapPtr>& maps,
                             const std::optional<GeometryFile>& geometry, const DeclarationsPtr& declarations) {
    const auto map = [&](const std::string& source) {
        const auto found = std::ranges::find(maps, source, &PixelMap::source);
        if (found == maps.end()) fail("{} has not been read", printable(source));
        return *found;
    };
    return from_json(
        json::parse(all_json),
        {map, [&](const std::string&, bool) { return std::make_shared<const GeometryFile>(geometry.value()); }},
        declarations, version);
}

std::vector<std::string> changes_overridden(const Settings& before, const Settings& after, const Settings& series) {
    std::vector<std::string> keys;
    add_overridden("", json::parse(before.json), json::parse(after.json), json::parse(series.json), keys);
    return keys;
}

std::string changes_in(const std::vector<std::string>& assignments) {
    return combine(assignments).dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace beambroker
