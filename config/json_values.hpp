#pragma once

#include <optional>

#include <nlohmann/json.hpp>

#include "core/error.hpp"

/// Takes values from settings that the schema has passed.
namespace beambroker {

template <class T>
void read(const nlohmann::json& group, const char* key, T& value) {
    group.at(key).get_to(value);
}

template <class T>
void read(const nlohmann::json& group, const char* key, std::optional<T>& value) {
    if (group.contains(key) && !group[key].is_null()) value = group[key].get<T>();
}

template <class Low, class High>
void check_below(const char* group, const char* low_key, Low low, const char* high_key, High high) {
    const std::optional<double> from{low};
    const std::optional<double> to{high};
    if (from && to && *from >= *to) fail("{}.{} ({}) must be below {} ({})", group, low_key, *from, high_key, *to);
}

}  // namespace beambroker
