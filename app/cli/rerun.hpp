#pragma once

#include <map>
#include <set>

#include "app/cli/stored_analysis.hpp"
#include "config/load.hpp"
#include "core/series.hpp"

namespace beambroker::cli {

/// The settings of `process`: those that its inputs have stored, under the command line's own.
class Rerun {
public:
    /// Throws if they do not fit together, or name a file that is not there.
    Rerun(const SettingsSources& own, StoredAnalysis stored, const SeriesHeader& header);

    const SettingsPtr& settings() const { return from_frame_.begin()->second; }
    const SettingsPtr& last_settings() const { return from_frame_.rbegin()->second; }
    /// The first frame that has other settings, if any has.
    std::optional<uint64_t> first_change() const;

    /// Starts the series, with the state that it had.
    void start(Broker& broker, SeriesHeader header) const;
    /// To be called before each frame is added.
    void reach(Broker& broker, uint64_t frame) const;

private:
    StoredAnalysis stored_;
    std::set<std::string> unchecked_files_;
    std::map<uint64_t, SettingsPtr> from_frame_;
};

}  // namespace beambroker::cli
