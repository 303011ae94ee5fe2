#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace beambroker {

/// Where settings come from. Later files override earlier ones, and assignments ("a.b=JSON") override them all.
struct SettingsSources {
    std::vector<std::string> files;
    std::vector<std::string> assignments;
    std::vector<std::string> defaults;  ///< assignments that come before the files: a command's own defaults
    std::function<PixelMap(const std::string& source)> read_map;  ///< for the masks, darks and flats that they name
    DeclarationsPtr declarations;
    MasterReader read_master;
    /// A `geometry.file` that cannot be read is then only the geometry's defect, so that frames are saved all the same.
    bool tolerates_geometry_file = false;
};

/// The assignment of any text to a key.
std::string assignment(const std::string& key, const std::string& text);

/// Throws an Error that names the file, the key and what is wrong with it.
SettingsPtr load_settings(const SettingsSources& sources);

/// Whether one of the sources has this text as a value.
bool is_mentioned_in(const SettingsSources& sources, const std::string& text);
/// Whether they say how far away the detector is.
bool distance_is_set_in(const SettingsSources& sources);

/// All that a client needs. The files that the settings name are not opened.
std::string status_endpoint_in(const SettingsSources& sources);
std::optional<std::string> token_file_in(const SettingsSources& sources);

// These two give the snapshot after `now`. They also throw if a setting would change that needs a restart.

/// The sources, read again.
SettingsPtr reload_settings(const SettingsSources& sources, const Settings& now);
/// `now` with an object of changes laid over it, as a further file would be.
SettingsPtr change_settings(const SettingsSources& sources, const Settings& now, const std::string& changes_json);

/// The same for one series, which may also have its own `writer.frames_per_file`, or turn the writer off.
SettingsPtr series_settings(const SettingsSources& sources, const Settings& now, const std::string& changes_json);

/// Of its values, in hexadecimal.
std::string checksum_text(const PixelMap& map);
/// Another process's snapshot, from its JSON and what it had read. No file is opened.
SettingsPtr restore_settings(const std::string& all_json, int64_t version, const std::vector<PixelMapPtr>& maps,
                             const std::optional<GeometryFile>& geometry, const DeclarationsPtr& declarations);

/// The keys that changed from `before` to `after`, and have another value in `series`.
std::vector<std::string> changes_overridden(const Settings& before, const Settings& after, const Settings& series);

/// Assignments as one JSON object.
std::string changes_in(const std::vector<std::string>& assignments);

}  // namespace beambroker
