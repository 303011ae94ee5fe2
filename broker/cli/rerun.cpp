#include "broker/cli/rerun.hpp"

#include "broker/broker.hpp"
#include "core/error.hpp"

namespace beambroker::cli {
namespace {

SettingsPtr load_over(const std::vector<std::string>& stored, SettingsSources sources) try {
    sources.defaults.insert(sources.defaults.end(), stored.begin(), stored.end());
    return load_settings(sources);
} catch (const Error& error) {
    fail("{} (the master's stored settings apply, unless --set or --no-stored-settings overrides them)", error.what());
}

}  // namespace

Rerun::Rerun(const SettingsSources& sources, StoredAnalysis stored) : stored_{std::move(stored)} {
    if (stored_.stretches.empty()) from_frame_[0] = load_settings(sources);
    for (const auto& [first_frame, assignments] : stored_.stretches) {
        SettingsPtr next = load_over(assignments, sources);
        if (from_frame_.empty() || from_frame_.rbegin()->second->json != next->json)
            from_frame_[first_frame] = std::move(next);
    }
    if (stored_.buffer_fault.empty() || !settings()->analysis.saxs.enabled) return;
    // A placeholder among the stored settings stays only if no file or option chooses the buffer.
    std::vector<std::string> probe = stored_.stretches.front().assignments;
    probe.push_back(assignment("analysis.saxs.buffer", "unchosen"));
    if (load_over(probe, sources)->analysis.saxs.buffer == "unchosen")
        fail("{}; set analysis.saxs.buffer to the buffer's file, or to null for none", stored_.buffer_fault);
}

std::optional<uint64_t> Rerun::first_change() const {
    return from_frame_.size() > 1 ? std::optional{std::next(from_frame_.begin())->first} : std::nullopt;
}

void Rerun::start(Broker& broker, const SeriesHeader& header) const {
    if (stored_.is_buffer && !settings()->analysis.saxs.buffer) broker.prepare({.is_buffer = true});
    broker.start_series(header);
    for (const SeriesRegister::Entry& series : broker.series().current()) {
        if (!stored_.monitor.empty()) series.booking->monitor->set(0, stored_.monitor);
    }
}

void Rerun::reach(Broker& broker, uint64_t frame) const {
    if (frame == 0 || !from_frame_.contains(frame)) return;
    with_context(fmt::format("the stored settings change at frame {}", frame),
                 [&] { broker.change(*from_frame_.at(frame)); });
}

}  // namespace beambroker::cli
