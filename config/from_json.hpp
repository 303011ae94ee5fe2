#pragma once

#include <functional>

#include <nlohmann/json_fwd.hpp>

#include "config/settings.hpp"

namespace beambroker {

/// How the files that settings name are read.
struct NamedFiles {
    std::function<PixelMapPtr(const std::string& source)> map;
    std::function<Poni(const std::string& path)> poni;
};

/// `all` is complete and fits the schema. This checks what the schema cannot say, and throws an Error with the key.
Settings from_json(const nlohmann::json& all, const NamedFiles& files);

// Parts of the above.
/// Null for null.
PixelMapPtr read_map(const std::string& key, const nlohmann::json& source, const NamedFiles& files);
MaskSettings read_mask(const nlohmann::json& group, const NamedFiles& files);
AnalysisSettings read_analysis(const nlohmann::json& group, const NamedFiles& files);

}  // namespace beambroker
