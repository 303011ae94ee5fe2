#include "app/cli/rerun.hpp"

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
    const auto load = [&](const std::string& assignment) {
        std::vector<std::string> with_it = stored_.stretches.front().assignments;
        with_it.push_back(assignment);
        return load_over(with_it, sources);
    };
    for (const auto& state : stored_.states) state->check(load);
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
    for (const auto& state : stored_.states) state->before_start(broker);
    broker.start_series(std::move(header));
    for (const auto& state : stored_.states) state->after_start(broker);
}

void Rerun::reach(Broker& broker, uint64_t frame) const {
    if (frame == 0 || !from_frame_.contains(frame)) return;
    with_context(fmt::format("the stored settings change at frame {}", frame),
                 [&] { broker.change(*from_frame_.at(frame)); });
}

}  // namespace beambroker::cli
