#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"

namespace beambroker {

/// Where settings come from. Later files override earlier ones, and assignments ("a.b=JSON") override them all.
struct SettingsSources {
    std::vector<std::string> files;
    std::vector<std::string> assignments;
    std::vector<std::string> defaults;  ///< assignments that come before the files: a command's own defaults
};

/// The assignment of any text to a key.
std::string assignment(const std::string& key, const std::string& text);

/// Throws an Error that names the file, the key and what is wrong with it.
SettingsPtr load_settings(const SettingsSources& sources);

}  // namespace beambroker
