#include "writer/heartbeat.hpp"

#include <algorithm>
#include <fstream>
#include <thread>

namespace beambroker {
namespace {

constexpr std::chrono::seconds between_beats{1};
constexpr int beats_listened_for = 5;

/// It is opened first, which has NFS ask its server.
std::filesystem::file_time_type last_touched(const Path& path) {
    const std::ifstream opened{path};
    std::error_code gone;
    return std::filesystem::last_write_time(path, gone);
}

}  // namespace

Heartbeat::Heartbeat() : thread_{"heartbeat", between_beats, [this] { touch_all(); }} {}

Heartbeat::Beat Heartbeat::add(const Path& path) {
    auto beat = std::make_shared<const Path>(path);
    const std::lock_guard lock{mutex_};
    std::erase_if(beats_, [](const auto& other) { return other.expired(); });
    beats_.push_back(beat);
    return beat;
}

void Heartbeat::touch_all() {
    std::unique_lock lock{mutex_};
    const std::vector<std::weak_ptr<const Path>> beats = beats_;
    lock.unlock();
    for (const auto& weak : beats) {
        std::error_code gone;
        if (const Beat path = weak.lock())
            std::filesystem::last_write_time(*path, std::filesystem::file_time_type::clock::now(), gone);
    }
}

std::optional<Path> Heartbeat::listen_to(const std::vector<Path>& paths) {
    std::vector<std::filesystem::file_time_type> before(paths.size());
    std::ranges::transform(paths, before.begin(), last_touched);
    for (int beat = 0; beat < beats_listened_for && !paths.empty(); ++beat) {
        std::this_thread::sleep_for(between_beats);
        for (size_t i = 0; i < paths.size(); ++i) {
            if (last_touched(paths[i]) != before[i]) return paths[i];
        }
    }
    return std::nullopt;
}

}  // namespace beambroker
