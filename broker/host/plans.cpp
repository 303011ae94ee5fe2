#include "broker/host/plans.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace beambroker::host {

PlanPtr Plans::make(const SettingsPtr& settings, const SeriesHeader& header, const PlanPtr& before) {
    const HeaderPtr used = overridden(*settings, header);
    const std::lock_guard lock{mutex_};
    last_header_ = std::make_shared<const SeriesHeader>(header);
    return last_plan_ = before ? continue_plan(settings, *used, before) : make_plan(settings, *used, last_plan_);
}

PlanPtr Plans::make_again(StageInputs inputs, const SeriesHeader& header, const PlanPtr& latest) {
    inputs.mask = overridden(*inputs.settings, header)->channels.front().mask;
    if (same_values(inputs.mask, latest->inputs.mask)) inputs.mask = latest->inputs.mask;
    return build_plan(std::move(inputs), latest);
}

std::vector<std::string> Plans::try_change(const SettingsPtr& settings, const SeriesHeader& header,
                                           const PlanPtr& before) {
    const PlanPtr after = continue_plan(settings, *overridden(*settings, header), before);
    // What was off before may stay off, for whatever reason.
    const auto subject_of = [](const std::string& warning) { return warning.substr(0, warning.find(':')); };
    for (const std::string& warning : after->warnings) {
        if (std::ranges::count(before->warnings, subject_of(warning), subject_of) > 0) continue;
        fail("series {} is open, and with this change {}", header.key.id, warning);
    }
    return after->warnings;
}

std::vector<std::string> Plans::warnings_for(const SettingsPtr& settings) {
    std::unique_lock lock{mutex_};
    const HeaderPtr last = last_header_;
    lock.unlock();
    return last ? make_plan(settings, *overridden(*settings, *last))->warnings : std::vector<std::string>{};
}

}  // namespace beambroker::host
