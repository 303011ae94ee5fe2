#pragma once

#include <mutex>

#include "analysis/plan.hpp"
#include "config/overrides.hpp"

namespace beambroker {

/// A series under one snapshot of the settings.
struct SeriesSetup {
    HeaderPtr header;  ///< with the settings' overrides
    PlanPtr plan;
};

/// Puts the channel that the settings name first, where it is the one analysed. If there is none, it warns.
void choose_channel(const Settings& settings, SeriesHeader& header);

/// Sets series up. It remembers the last mask and plan, so that a series like the one before shares what they hold.
class Setups {
public:
    SeriesSetup begin(const SettingsPtr& settings, const SeriesHeader& announced);
    /// For a series that is open. Throws if it would lose results by the new settings.
    SeriesSetup carry_on(const SettingsPtr& settings, const SeriesHeader& announced, const PlanPtr& before);
    /// Tells that what `carry_on` gave is now in use.
    void keep(const PlanPtr& plan);
    /// What a series like the last one would lose.
    std::vector<std::string> warnings_for(const SettingsPtr& settings);

private:
    SeriesHeader with_overrides(const Settings& settings, SeriesHeader header);

    std::mutex mutex_;
    MergedMaskPtr last_mask_;
    PlanPtr last_plan_;
    HeaderPtr last_announced_;
};

}  // namespace beambroker
