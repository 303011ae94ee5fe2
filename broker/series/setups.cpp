#include "broker/series/setups.hpp"

#include <algorithm>

#include "analysis/technique.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

/// Warns of what programs for diffraction would miss in the master.
SeriesSetup with_warnings(SeriesHeader header, const PlanPtr& plan) {
    if (!header.from_camera && !header.scan_plan && !header.nxtomo) {
        const std::string defect = header.geometry.defect().value_or("");
        const auto says_so = [&](const std::string& warning) { return warning.ends_with(defect); };
        if (!defect.empty() && std::ranges::none_of(plan->warnings, says_so))
            header.warnings.push_back("the recorded geometry is not usable: " + defect);
        if (header.sensor_material.empty())
            header.warnings.emplace_back("the sensor's material is not stated; Si is recorded");
        if (!header.sensor_thickness_m)
            header.warnings.emplace_back("the sensor's thickness is not stated; 0 is recorded");
    }
    return {std::make_shared<const SeriesHeader>(std::move(header)), plan};
}

}  // namespace

void choose_channel(const Settings& settings, SeriesHeader& header) {
    if (!settings.detector.channel) return;
    const auto chosen = std::ranges::find(header.channels, *settings.detector.channel, &Channel::name);
    if (chosen != header.channels.end()) {
        std::rotate(header.channels.begin(), chosen, chosen + 1);
    } else {
        header.warnings.push_back(
            fmt::format("it has no channel {}, so its first is analysed", printable(*settings.detector.channel)));
    }
}

SeriesHeader Setups::with_overrides(const Settings& settings, SeriesHeader header) {
    for (const TechniquePtr& technique : techniques_of(settings).all()) technique->adjust_header(settings, header);
    std::unique_lock lock{mutex_};
    MergedMaskPtr mask = last_mask_;
    lock.unlock();
    mask = apply_overrides(settings, header, mask);
    lock.lock();
    std::swap(last_mask_, mask);
    lock.unlock();
    return header;
}

SeriesSetup Setups::begin(const SettingsPtr& settings, const SeriesHeader& announced) {
    SeriesHeader header = with_overrides(*settings, announced);
    std::unique_lock lock{mutex_};
    PlanPtr plan = last_plan_;
    lock.unlock();
    plan = make_plan(settings, header, plan);
    lock.lock();
    last_plan_ = plan;
    last_announced_ = std::make_shared<const SeriesHeader>(announced);
    return with_warnings(std::move(header), plan);
}

SeriesSetup Setups::carry_on(const SettingsPtr& settings, const SeriesHeader& announced, const PlanPtr& before) {
    SeriesHeader header = with_overrides(*settings, announced);
    const PlanPtr after = continue_plan(settings, header, before);
    // What was off before may stay off, for whatever reason.
    const auto subject_of = [](const std::string& warning) { return warning.substr(0, warning.find(':')); };
    for (const std::string& warning : after->warnings) {
        if (std::ranges::count(before->warnings, subject_of(warning), subject_of) > 0) continue;
        fail("series {} is open, and with this change {}", header.key.id, warning);
    }
    return with_warnings(std::move(header), after);
}

void Setups::keep(const PlanPtr& plan) {
    const std::lock_guard lock{mutex_};
    last_plan_ = plan;
}

std::vector<std::string> Setups::warnings_for(const SettingsPtr& settings) {
    std::unique_lock lock{mutex_};
    const HeaderPtr last = last_announced_;
    lock.unlock();
    return last ? make_plan(settings, with_overrides(*settings, *last))->warnings : std::vector<std::string>{};
}

}  // namespace beambroker
