#include "config/group.hpp"

#include <array>
#include <cmath>
#include <deque>

#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace beambroker {

/// It has either values to read, or a schema to add to.
struct SettingsGroup::Node {
    Pass& pass;
    std::string path;
    const nlohmann::json* values;
    nlohmann::json* schema;
};

struct SettingsGroup::Pass {
    const NamedFiles* files = nullptr;
    std::deque<Node> nodes;
    std::vector<NamedMap> maps;
};

namespace {

using nlohmann::json;

template <class T>
constexpr bool is_optional = requires(T value) { value.has_value(); };

template <class T>
json json_of(const T& value) {
    if constexpr (is_optional<T>) {
        return value ? json_of(*value) : json{};
    } else if constexpr (std::is_floating_point_v<T>) {
        return std::abs(value) < 1e15 && value == std::floor(value) ? json(static_cast<int64_t>(value)) : json(value);
    } else {
        return value;
    }
}

template <class T>
void put_if_given(json& schema, const char* keyword, const std::optional<T>& value) {
    if (value) schema[keyword] = json_of(*value);
}

template <class T>
json schema_of(const Limits& limits) {
    json schema;
    if constexpr (is_optional<T>) {
        schema = schema_of<typename T::value_type>(limits);
        schema["type"] = json::array({schema["type"], "null"});
    } else if constexpr (std::is_same_v<T, bool>) {
        schema["type"] = "boolean";
    } else if constexpr (std::is_arithmetic_v<T>) {
        schema["type"] = std::is_integral_v<T> ? "integer" : "number";
        put_if_given(schema, "minimum", limits.min);
        put_if_given(schema, "exclusiveMinimum", limits.above);
        put_if_given(schema, "maximum", limits.max);
    } else if constexpr (std::is_same_v<T, std::string>) {
        schema["type"] = "string";
        if (limits.min_length > 0) schema["minLength"] = limits.min_length;
        put_if_given(schema, "maxLength", limits.max_length);
    } else {
        schema["type"] = "array";
        schema["items"] = schema_of<typename T::value_type>(limits);
        if constexpr (requires { std::tuple_size<T>::value; }) {
            schema["minItems"] = schema["maxItems"] = std::tuple_size_v<T>;
        } else {
            schema["minItems"] = limits.min_items;
            put_if_given(schema, "maxItems", limits.max_items);
            if (limits.unique) schema["uniqueItems"] = true;
        }
    }
    return schema;
}

void declare_in(json& group, const char* key, json schema, const char* description) {
    schema["description"] = description;
    group["properties"][key] = std::move(schema);
}

json group_schema() {
    return json::parse(R"({"type": "object", "additionalProperties": false, "properties": {}})");
}

}  // namespace

std::string SettingsGroup::describe(const std::function<void(const SettingsGroup&)>& declare) {
    json schema = group_schema();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#";
    schema["title"] = "beambroker settings";
    schema["description"] = "Every key is optional.";
    declare_in(schema, "$schema", {{"type", "string"}}, "Tells an editor where this schema is; ignored.");
    Pass pass;
    declare(SettingsGroup{&pass.nodes.emplace_back(Node{pass, "", nullptr, &schema})});
    return schema.dump(2) + '\n';
}

std::vector<NamedMap> SettingsGroup::read_all(const json& values, const NamedFiles& files,
                                              const std::function<void(const SettingsGroup&)>& declare) {
    Pass pass{&files};
    declare(SettingsGroup{&pass.nodes.emplace_back(Node{pass, "", &values, nullptr})});
    return std::move(pass.maps);
}

bool SettingsGroup::has_values() const {
    return node_ != nullptr && node_->values != nullptr;
}

std::string SettingsGroup::path_of(const char* key) const {
    return node_->path.empty() ? key : node_->path + '.' + key;
}

SettingsGroup SettingsGroup::group(const char* key, const char* description) const {
    if (node_ == nullptr) return {};
    if (!has_values()) declare_in(*node_->schema, key, group_schema(), description);
    return SettingsGroup{&node_->pass.nodes.emplace_back(
        Node{node_->pass, path_of(key), has_values() ? &node_->values->at(key) : nullptr,
             has_values() ? nullptr : &node_->schema->at("properties").at(key)})};
}

template <class T>
T SettingsGroup::get(const char* key, const T& usual, const Limits& limits, const char* description) const {
    if (node_ == nullptr) return usual;
    if (!has_values()) {
        json schema = schema_of<T>(limits);
        schema["default"] = json_of(usual);
        if (limits.enables != nullptr) schema["x-enables"] = limits.enables;
        declare_in(*node_->schema, key, std::move(schema), description);
        return usual;
    }
    const json& value = node_->values->at(key);
    if constexpr (is_optional<T>) {
        return value.is_null() ? T{} : T{value.get<typename T::value_type>()};
    } else {
        return value.get<T>();
    }
}

json SettingsGroup::raw(const char* key, const std::string& schema, const char* description) const {
    if (has_values()) return node_->values->at(key);
    const json parsed = json::parse(schema);
    if (node_ != nullptr) declare_in(*node_->schema, key, parsed, description);
    return parsed.at("default");
}

size_t SettingsGroup::index_among(const std::vector<std::string>& names, const char* key, const char* usual,
                                  const char* description) const {
    const json chosen = raw(key, json{{"enum", names}, {"default", usual}}.dump(), description);
    return static_cast<size_t>(std::ranges::find(names, chosen.get<std::string>()) - names.begin());
}

const NamedFiles& SettingsGroup::named_files() const {
    return *node_->pass.files;
}

PixelMapPtr SettingsGroup::read_map(const char* key, const std::string& source, bool of_frame_size) const {
    PixelMapPtr read = with_context(path_of(key), [&] { return named_files().map(source); });
    node_->pass.maps.push_back({path_of(key), read, of_frame_size});
    return read;
}

PixelMapPtr SettingsGroup::map(const char* key, bool of_frame_size, const char* description) const {
    const std::optional<std::string> source = optional<std::string>(key, {}, description);
    return source ? read_map(key, *source, of_frame_size) : nullptr;
}

void SettingsGroup::check_below(const char* low_key, std::optional<double> low, const char* high_key,
                                std::optional<double> high) const {
    if (low && high && *low >= *high) fail("{} ({}) must be below {} ({})", path_of(low_key), *low, high_key, *high);
}

using Texts = std::vector<std::string>;
using Triples = std::vector<std::array<uint32_t, 3>>;
using OptionalSize = std::optional<std::array<uint32_t, 2>>;
template <size_t count>
using Numbers = std::optional<std::array<double, count>>;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it takes a type
#define BB_SETTING_TYPE(T) template T SettingsGroup::get(const char*, const T&, const Limits&, const char*) const
BB_SETTING_TYPE(bool);
BB_SETTING_TYPE(int);
BB_SETTING_TYPE(int64_t);
BB_SETTING_TYPE(uint32_t);
BB_SETTING_TYPE(uint64_t);
BB_SETTING_TYPE(double);
BB_SETTING_TYPE(std::string);
BB_SETTING_TYPE(Texts);
BB_SETTING_TYPE(std::vector<int>);
BB_SETTING_TYPE(std::vector<uint32_t>);
BB_SETTING_TYPE(std::vector<double>);
BB_SETTING_TYPE(Triples);
BB_SETTING_TYPE(std::optional<bool>);
BB_SETTING_TYPE(std::optional<int64_t>);
BB_SETTING_TYPE(std::optional<uint32_t>);
BB_SETTING_TYPE(std::optional<double>);
BB_SETTING_TYPE(std::optional<std::string>);
BB_SETTING_TYPE(Numbers<2>);
BB_SETTING_TYPE(Numbers<3>);
BB_SETTING_TYPE(Numbers<6>);
BB_SETTING_TYPE(OptionalSize);

}  // namespace beambroker
