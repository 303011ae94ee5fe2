#pragma once

#include <mutex>

#include "analysis/crystallography/merge/measurements.hpp"

namespace beambroker::merging {

/// Numbers the values that one key has in the frames' user data. Any thread may call any member.
class Labels {
public:
    /// 0 for a frame that has no text, number or flag under that key, and for one label too many.
    uint8_t of(const std::string& user_data_json, const std::string& key);

    /// From 1 on. They are safe as names of files, and differ.
    std::vector<std::string> names() const;
    /// Empty if every frame has had a label.
    std::string warning() const;

private:
    mutable std::mutex mutex_;
    std::vector<std::string> values_;
    std::string key_;
    uint64_t without_ = 0;
    uint64_t beyond_ = 0;
};

}  // namespace beambroker::merging
