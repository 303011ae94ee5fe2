#include "broker/series/setups.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {

void choose_channel(const Settings& settings, SeriesHeader& header) {
    if (!settings.channel) return;
    const auto chosen = std::ranges::find(header.channels, *settings.channel, &Channel::name);
    if (chosen != header.channels.end()) {
        std::rotate(header.channels.begin(), chosen, chosen + 1);
    } else {
        header.warnings.push_back(
            fmt::format("it has no channel {}, so its first is analysed", printable(*settings.channel)));
    }
}

HeaderPtr Setups::with_overrides(const Settings& settings, SeriesHeader header) {
    std::unique_lock lock{mutex_};
    MergedMaskPtr mask = last_mask_;
    lock.unlock();
    mask = apply_overrides(settings, header, mask);
    lock.lock();
    std::swap(last_mask_, mask);
    lock.unlock();

    if (settings.analysis.index.unit_cell && !settings.analysis.index.enabled)
        header.warnings.emplace_back("nothing is indexed: there is a unit cell, but analysis.index.enabled is false");

    // What follows is missed only by programs for diffraction.
    if (header.from_camera || header.scan_plan || header.tomography) {
        return std::make_shared<const SeriesHeader>(std::move(header));
    }
    // Where the profile is wanted, its own warning says the same.
    if (const auto defect = header.geometry.defect(); defect && !AzintStage::wanted(settings.analysis)) {
        header.warnings.push_back("the recorded geometry is not usable: " + *defect);
    }
    if (header.sensor_material.empty())
        header.warnings.emplace_back("the sensor's material is not stated; Si is recorded");
    if (!header.sensor_thickness_m) header.warnings.emplace_back("the sensor's thickness is not stated; 0 is recorded");
    return std::make_shared<const SeriesHeader>(std::move(header));
}

SeriesSetup Setups::begin(const SettingsPtr& settings, const SeriesHeader& announced) {
    const HeaderPtr header = with_overrides(*settings, announced);
    std::unique_lock lock{mutex_};
    PlanPtr plan = last_plan_;
    lock.unlock();
    plan = make_plan(settings, *header, plan);
    lock.lock();
    last_plan_ = plan;
    last_announced_ = std::make_shared<const SeriesHeader>(announced);
    return {header, plan};
}

SeriesSetup Setups::carry_on(const SettingsPtr& settings, const SeriesHeader& announced, const PlanPtr& before) {
    const HeaderPtr header = with_overrides(*settings, announced);
    const PlanPtr after = continue_plan(settings, *header, before);
    // What was off before may stay off, for whatever reason.
    const auto subject_of = [](const std::string& warning) { return warning.substr(0, warning.find(':')); };
    for (const std::string& warning : after->warnings) {
        if (std::ranges::count(before->warnings, subject_of(warning), subject_of) > 0) continue;
        fail("series {} is open, and with this change {}", header->key.id, warning);
    }
    return {header, after};
}

void Setups::keep(const PlanPtr& plan) {
    const std::lock_guard lock{mutex_};
    last_plan_ = plan;
}

std::vector<std::string> Setups::warnings_for(const SettingsPtr& settings) {
    std::unique_lock lock{mutex_};
    const HeaderPtr last = last_announced_;
    lock.unlock();
    return last ? make_plan(settings, *with_overrides(*settings, *last))->warnings : std::vector<std::string>{};
}

}  // namespace beambroker
