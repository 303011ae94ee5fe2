#include "config/schema.hpp"

#include <nlohmann/json.hpp>
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

/// Whether its keys are names that the user chooses.
bool holds_named_items(const json& schema) {
    return schema.contains("additionalProperties") && schema["additionalProperties"].is_object();
}

json defaults_of(const json& schema) {
    if (!schema.contains("properties")) return schema.at("default");
    json defaults = json::object();
    for (const auto& [key, child] : schema["properties"].items()) {
        if (child.contains("properties") || child.contains("default")) defaults[key] = defaults_of(child);
    }
    return defaults;
}

bool conforms(const json& value, const json& schema) {
    valijson::Schema parsed;
    valijson::SchemaParser{}.populateSchema(valijson::adapters::NlohmannJsonAdapter{schema}, parsed);
    return valijson::Validator{}.validate(parsed, valijson::adapters::NlohmannJsonAdapter{value}, nullptr);
}

std::string describe_bounds(const json& schema) {
    std::vector<std::string> bounds;
    if (schema.contains("minimum")) bounds.push_back("at least " + schema["minimum"].dump());
    if (schema.contains("exclusiveMinimum")) bounds.push_back("above " + schema["exclusiveMinimum"].dump());
    if (schema.contains("maximum")) bounds.push_back("at most " + schema["maximum"].dump());
    return bounds.empty() ? "" : " (" + join(bounds, ", ") + ")";
}

/// What a setting must be, in words. The validator's own messages name a constraint, not what would satisfy it.
std::string describe(const json& schema) {
    std::vector<std::string> choices;
    for (const json& choice : schema.value("enum", json::array())) choices.push_back(choice.dump());
    const json types = schema.value("type", json::array());
    for (const json& type : types) {
        if (type == "boolean") choices.emplace_back("true or false");
        if (type == "null") choices.emplace_back("null");
        if (type == "string") choices.emplace_back(schema.contains("minLength") ? "text (not empty)" : "text");
        if (type == "integer") choices.push_back("a whole number" + describe_bounds(schema));
        if (type == "number") choices.push_back("a number" + describe_bounds(schema));
        if (type == "array") {
            const json& least = schema.at("minItems");
            const json most = schema.value("maxItems", json{});
            const std::string up_to = most.is_null() ? " or more" : least == most ? "" : " to " + most.dump();
            choices.push_back(fmt::format("a list of {}{} {}values, each {}", least.dump(), up_to,
                                          schema.contains("uniqueItems") ? "different " : "",
                                          describe(schema.at("items"))));
        }
    }
    return join(choices, " or ");
}

std::string joined(const std::string& path, const std::string& key) {
    return path.empty() ? key : path + '.' + key;
}

void find_key(const json& schema, const std::string& path, const std::string& key, std::vector<std::string>& found) {
    if (!schema.contains("properties")) return;
    for (const auto& [name, child] : schema["properties"].items()) {
        if (name == key || joined(path, name) == key) found.push_back(joined(path, name));
        find_key(child, joined(path, name), key, found);
    }
}

[[noreturn]] void refuse_key(const json& root, const json& properties, const std::string& path,
                             const std::string& key) {
    std::vector<std::string> siblings;
    for (const auto& property : properties.items()) {
        if (!property.key().starts_with('$')) siblings.push_back(property.key());
    }
    std::vector<std::string> elsewhere;
    find_key(root, "", key, elsewhere);
    const std::string hint = elsewhere.size() == 1 ? "; there is also " + elsewhere[0] + ", in nested objects" : "";
    fail("{}: unknown key (did you mean \"{}\"?{})", printable(joined(path, key)), nearest(key, siblings), hint);
}

void check_value(const json& root, const json& value, const json& schema, const std::string& path) {
    const auto shown = [&] { return printable(value.dump(-1, ' ', false, json::error_handler_t::replace)); };
    if (holds_named_items(schema)) {
        if (value.is_null()) return;
        if (!value.is_object()) fail("{}: must be an object, {{\"NAME\": {{...}}}}, not {}", path, shown());
        for (const auto& [name, item] : value.items()) {
            if (!item.is_null()) check_value(root, item, schema["additionalProperties"], joined(path, printable(name)));
        }
        return;
    }
    if (!schema.contains("properties")) {
        if (conforms(value, schema)) return;
        fail("{}: must be {}, not {}. {}", path, describe(schema), shown(), schema.value("description", ""));
    }
    const json types = schema.value("type", json{});
    if (std::find(types.begin(), types.end(), "number") != types.end()) {
        if (value.is_number()) return;
        if (!value.is_object())
            fail("{}: must be a number or an object, not {}. {}", path, shown(), schema.value("description", ""));
    }
    if (!value.is_object()) fail("{}: must be an object, {{...}}, not {}", path.empty() ? "settings" : path, shown());
    const json& properties = schema["properties"];
    for (const auto& [key, child] : value.items()) {
        if (!properties.contains(key)) refuse_key(root, properties, path, key);
        check_value(root, child, properties[key], joined(path, key));
    }
}

void merge_value(json& settings, const json& changes, const json& schema) {
    if (schema.contains("properties")) {
        for (const auto& [key, value] : changes.items()) {
            const json& own = schema["properties"][key];
            merge_value(settings[key], value, own);
            const std::string flag = own.value("x-enables", "");
            if (!flag.empty() && !value.is_null() && !changes.contains(flag)) settings[flag] = true;
        }
    } else if (!holds_named_items(schema)) {
        settings = changes;
    } else if (changes.is_null()) {
        settings.clear();
    } else {
        for (const auto& [name, item] : changes.items()) {
            settings.erase(name);
            if (!item.is_null()) settings[name] = item;
        }
    }
}

}  // namespace

SettingsSchema::SettingsSchema(const DeclarationsPtr& declarations)
    : text_{SettingsGroup::describe([&](const SettingsGroup& root) { const Settings declared{root, declarations}; })},
      root_(json::parse(text_)) {}

json SettingsSchema::defaults() const {
    return defaults_of(root_);
}

void SettingsSchema::check(const json& settings) const {
    check_value(root_, settings, root_, "");
}

void SettingsSchema::merge(json& settings, const json& changes) const {
    merge_value(settings, changes, root_);
}

}  // namespace beambroker
