#include "app/cli/rerun.hpp"

#include "analysis/scattering/curve_analysis.hpp"
#include "broker/series/broker.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::cli {
namespace {

SettingsPtr load_over(const std::vector<std::string>& stored, SettingsSources sources) try {
    sources.defaults.insert(sources.defaults.end(), stored.begin(), stored.end());
    return load_settings(sources);
} catch (const Error& error) {
    fail("{} (the master's stored settings apply, unless --set or --no-stored-settings overrides them)", error.what());
}

/// A file that only the stored settings name must be the one that was used when the series was recorded.
auto checked_reader(const SettingsSources& own, const std::map<std::string, std::string>& checksums,
                    std::set<std::string>& unchecked) {
    return [own, checksums, &unchecked](const std::string& source) {
        if (is_mentioned_in(own, source) || is_mentioned_in(own, source.substr(0, source.rfind("::"))))
            return own.read_map(source);
        const auto known = checksums.find(source);
        if (known == checksums.end()) unchecked.insert(std::filesystem::absolute(source));
        PixelMap map = own.read_map(source);
        if (known != checksums.end() && known->second != checksum_text(map))
            fail("{} has other values than when the series was recorded", printable(source));
        return map;
    };
}

}  // namespace

Rerun::Rerun(const SettingsSources& own, StoredAnalysis stored, const SeriesHeader& header)
    : stored_{std::move(stored)} {
    if (stored_.stretches.empty()) from_frame_[0] = load_settings(own);
    SettingsSources sources = own;
    sources.read_map = checked_reader(own, stored_.checksums, unchecked_files_);
    if (const double distance_m = header.geometry.distance_m();
        stored_.distance_was_set && is_unusual_distance(distance_m) && !distance_is_set_in(own)) {
        sources.defaults.push_back(fmt::format("geometry.distance_mm={}", 1e3 * distance_m));
    }
    for (const auto& [first_frame, assignments] : stored_.stretches) {
        SettingsPtr next = load_over(assignments, sources);
        if (from_frame_.empty() || from_frame_.rbegin()->second->json != next->json)
            from_frame_[first_frame] = std::move(next);
    }
    if (stored_.buffer_fault.empty() || !settings()->analysis.get<saxs::Settings>().enabled) return;
    // A placeholder among the stored settings stays only if no file or option chooses the buffer.
    std::vector<std::string> probe = stored_.stretches.front().assignments;
    probe.push_back(assignment("analysis.saxs.buffer", "unchosen"));
    if (load_over(probe, sources)->analysis.get<saxs::Settings>().buffer == "unchosen")
        fail("{}; set analysis.saxs.buffer to the buffer's file, or to null for none", stored_.buffer_fault);
}

std::optional<uint64_t> Rerun::first_change() const {
    return from_frame_.size() > 1 ? std::optional{std::next(from_frame_.begin())->first} : std::nullopt;
}

void Rerun::start(Broker& broker, SeriesHeader header) const {
    for (const std::string& file : unchecked_files_) {
        header.warnings.push_back(
            fmt::format("{} is used, but the master has no checksum to show that it is the file of the recording",
                        printable(file, 400)));
    }
    if (stored_.is_buffer && !settings()->analysis.get<saxs::Settings>().buffer) {
        Preparation as_buffer;
        as_buffer.of_techniques->get<saxs::Prepared>()->is_buffer = true;
        broker.prepare(std::move(as_buffer));
    }
    broker.start_series(std::move(header));
    for (const CurrentSeries& series : broker.current_series()) {
        series.preparation->of_techniques->get<saxs::Prepared>()->monitor.set(0, stored_.monitor);
    }
}

void Rerun::reach(Broker& broker, uint64_t frame) const {
    if (frame == 0 || !from_frame_.contains(frame)) return;
    with_context(fmt::format("the stored settings change at frame {}", frame),
                 [&] { broker.change(*from_frame_.at(frame)); });
}

}  // namespace beambroker::cli
