#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>

namespace beambroker::saxs {

/// The monitor values that commands bring for one series. Any thread may call any member.
class MonitorLog {
public:
    static constexpr size_t most_held = 1'000'000;

    /// For that frame and all later ones.
    void set_from(uint64_t frame, double value);
    /// One for each frame from `first`. Throws if too many are held.
    void set(uint64_t first, std::span<const double> values);

    std::optional<double> find(uint64_t frame) const;
    /// The values up to this frame's may make room for others.
    void note_used(uint64_t frame);

private:
    mutable std::mutex mutex_;
    std::map<uint64_t, double> of_frame_;
    std::map<uint64_t, double> from_frame_;
    uint64_t used_below_ = 0;
};

}  // namespace beambroker::saxs
