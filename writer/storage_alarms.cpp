#include "writer/storage_alarms.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "writer/recover.hpp"

namespace beambroker {
namespace {

constexpr double least_time_left_s = 60;
constexpr size_t most_listed = 1000;

}  // namespace

StorageAlarms::StorageAlarms(Path directory, const WriterSettings& settings, const std::atomic<uint64_t>& bytes_written,
                             Problems& problems)
    : directory_{std::move(directory)},
      low_space_bytes_{settings.low_space_bytes},
      bytes_written_{bytes_written},
      problems_{problems},
      checker_{"storage-alarms", std::chrono::seconds{1}, [this] {
                   check_space();
                   check_unfinished();
               }} {}

void StorageAlarms::find_unfinished() {
    finder_ = std::jthread{[this](const std::stop_token& stop) {
        try {
            for (const SeriesPaths& paths : find_unfinished_series(directory_, stop)) note_unfinished(paths);
        } catch (const std::exception& error) {
            problems_.warn("unfinished search", fmt::format("no search for unfinished series: {}", error.what()));
        }
    }};
}

void StorageAlarms::note_unfinished(const SeriesPaths& paths) {
    const std::lock_guard lock{mutex_};
    const bool known = std::ranges::count(unfinished_, paths.record(), &SeriesPaths::record) > 0;
    if (!known && unfinished_.size() < most_listed) unfinished_.push_back(paths);
    checker_.hurry();
}

void StorageAlarms::check_space() {
    std::error_code error;
    const uint64_t available = std::filesystem::space(directory_, error).available;
    const uint64_t written = bytes_written_;
    // A round that was hurried is too short to tell a rate by.
    const double seconds = std::max(seconds_since(std::exchange(last_check_, Clock::now())), 1.0);
    const double bytes_per_s = static_cast<double>(written - std::exchange(bytes_at_last_check_, written)) / seconds;
    {
        const std::lock_guard lock{mutex_};
        free_bytes_ = error ? std::nullopt : std::optional{available};
    }
    if (error) return;
    const auto free = static_cast<double>(available);
    const bool running_out = free < least_time_left_s * bytes_per_s;
    if (low_space_bytes_ == 0 || (free >= low_space_bytes_ && !running_out)) return problems_.clear("space");
    problems_.caution("space",
                      fmt::format("free space is low: {} in {}{}", format_bytes(free), directory_.string(),
                                  running_out ? fmt::format(", enough for {:.0f} s", free / bytes_per_s) : ""));
}

void StorageAlarms::check_unfinished() {
    std::unique_lock lock{mutex_};
    std::vector<SeriesPaths> recovered = unfinished_;
    lock.unlock();
    std::erase_if(recovered, [](const SeriesPaths& paths) { return name_taken(paths.record()); });
    lock.lock();
    std::erase_if(unfinished_, [&](const SeriesPaths& paths) {
        return std::ranges::count(recovered, paths.record(), &SeriesPaths::record) > 0;
    });
    if (unfinished_.empty()) return problems_.clear("unfinished");
    problems_.caution("unfinished",
                      fmt::format("{} unfinished series, such as {}; run `beambroker recover {}`", unfinished_.size(),
                                  unfinished_.front().master().string(), directory_.string()));
}

std::optional<uint64_t> StorageAlarms::free_bytes() const {
    const std::lock_guard lock{mutex_};
    return free_bytes_;
}

std::vector<std::string> StorageAlarms::unfinished() const {
    const std::lock_guard lock{mutex_};
    std::vector<std::string> masters(unfinished_.size());
    std::ranges::transform(unfinished_, masters.begin(), &SeriesPaths::master);
    return masters;
}

}  // namespace beambroker
