#pragma once

#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace beambroker {

/// The JSON Schema of the settings.
std::string_view schema_text();

nlohmann::json default_settings();

/// Throws an Error with the key and what it should be. `settings` need not be complete.
void check_against_schema(const nlohmann::json& settings);

/// Lays checked `changes` over complete `settings`, key by key. Lists and named regions are replaced whole.
void merge_settings(nlohmann::json& settings, const nlohmann::json& changes);

}  // namespace beambroker
