#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/pixels.hpp"

namespace beambroker {

struct GeometryFile;

/// What a setting's value must keep to. The bounds of a list are those of each number in it.
struct Limits {
    std::optional<double> min;
    std::optional<double> above;
    std::optional<double> max;
    size_t min_items = 0;
    std::optional<size_t> max_items;
    bool unique = false;
    size_t min_length = 1;  ///< of a text
    std::optional<size_t> max_length;
    const char* enables = nullptr;  ///< a flag beside it that giving it turns on, unless the same file says otherwise
};

/// How the files that settings name are read.
struct NamedFiles {
    std::function<PixelMapPtr(const std::string& source)> map;
    std::function<std::shared_ptr<const GeometryFile>(const std::string& path, bool only_poni)> geometry;
};

/// A mask, dark or flat that a setting names.
struct NamedMap {
    std::string key;
    PixelMapPtr map;
    bool of_frame_size;  ///< it is in use, and must have the size of the frames
};

/// The base of a struct of settings. Each member is declared once, by its initialiser:
///
///     struct HitSettings : SettingsGroup {
///         int min_spots = get<int>("min_spots", 10, {.min = 1}, "A frame with this many spots is a hit.");
///         void check() const;  // if members must also agree with each other
///     };
///
/// The same initialisers are run to write the schema, and to read values that the schema has passed. Made with `{}`, a
/// struct has its defaults. The functions below are only for initialisers and `check`.
class SettingsGroup {
public:
    SettingsGroup() = default;

    /// Gives the schema of all that `declare` declares, as JSON.
    static std::string describe(const std::function<void(const SettingsGroup&)>& declare);
    /// Has `declare` read `values`, and gives the files that it read.
    static std::vector<NamedMap> read_all(const nlohmann::json& values, const NamedFiles& files,
                                          const std::function<void(const SettingsGroup&)>& declare);

    /// For numbers, texts, and lists and optionals of them. The end of group.cpp lists the types.
    template <class T>
    T get(const char* key, const T& usual, const Limits& limits, const char* description) const;
    /// Null unless it is given.
    template <class T>
    std::optional<T> optional(const char* key, const Limits& limits, const char* description) const {
        return get<std::optional<T>>(key, std::nullopt, limits, description);
    }
    bool flag(const char* key, bool usual, const char* description) const {
        return get<bool>(key, usual, {}, description);
    }
    template <class T>
    T choice(const char* key, const char* usual, const std::vector<std::pair<const char*, T>>& choices,
             const char* description) const {
        std::vector<std::string> names;
        names.reserve(choices.size());
        for (const auto& each : choices) names.emplace_back(each.first);
        return choices.at(index_among(names, key, usual, description)).second;
    }
    /// For a setting of any other form. `schema` is its JSON Schema, with its default.
    nlohmann::json raw(const char* key, const std::string& schema, const char* description) const;

    /// A file with a value for each pixel, or null.
    PixelMapPtr map(const char* key, bool of_frame_size, const char* description) const;
    /// Reads a file that the setting `key` has named.
    PixelMapPtr read_map(const char* key, const std::string& source, bool of_frame_size) const;
    const NamedFiles& named_files() const;

    SettingsGroup group(const char* key, const char* description) const;
    template <class Struct>
    Struct read(const char* key, const char* description) const {
        Struct settings{group(key, description)};
        if constexpr (requires { settings.check(); }) {
            if (has_values()) settings.check();
        }
        return settings;
    }

    /// "analysis.spots.gain"
    std::string path_of(const char* key) const;
    /// Throws if both are given, and the first is not the lower.
    void check_below(const char* low_key, std::optional<double> low, const char* high_key,
                     std::optional<double> high) const;

    /// So that a struct can compare its members.
    bool operator==(const SettingsGroup& /*other*/) const { return true; }

private:
    struct Node;
    struct Pass;

    explicit SettingsGroup(const Node* node) : node_{node} {}
    bool has_values() const;
    size_t index_among(const std::vector<std::string>& names, const char* key, const char* usual,
                       const char* description) const;

    const Node* node_ = nullptr;
};

}  // namespace beambroker
