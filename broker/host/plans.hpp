#pragma once

#include "broker/executor/overrides.hpp"

namespace beambroker::host {

/// Makes the series' plans. It remembers the last, so that a series like the one before shares what that holds. The
/// headers are as they were announced. Any thread may call any member.
class Plans {
public:
    HeaderPtr overridden(const Settings& settings, const SeriesHeader& header) {
        return overrides_.with_mask(settings, header);
    }
    /// `before` is null at a series' start.
    PlanPtr make(const SettingsPtr& settings, const SeriesHeader& header, const PlanPtr& before);
    /// A plan that has been let go, from its inputs without the mask.
    PlanPtr make_again(StageInputs inputs, const SeriesHeader& header, const PlanPtr& latest);

    /// The warnings for an open series under new settings. Throws if it would lose results by them.
    std::vector<std::string> try_change(const SettingsPtr& settings, const SeriesHeader& header, const PlanPtr& before);
    /// What a series like the last one would lose.
    std::vector<std::string> warnings_for(const SettingsPtr& settings);

private:
    Overrides overrides_;
    std::mutex mutex_;
    PlanPtr last_plan_;
    HeaderPtr last_header_;
};

}  // namespace beambroker::host
