#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>

#include "input/stream/message.hpp"

namespace beambroker {

/// Brings what a series' end message said to the series' files, whether it comes before they are closed or after.
class EndNote {
public:
    using Late = std::function<void(const RawMessage&)>;

    /// It never waits. Senders with several outputs repeat an end, so only the first that has further fields counts.
    void hear(const End& end);
    bool was_heard();
    /// Once. Waits for the end until then, and gives its further fields. If it brings them later, `late` gets it.
    std::string take(Clock::time_point until, Late late);

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    bool heard_ = false;
    bool had_fields_ = false;
    std::string other_fields_json_;
    Late late_;
};

}  // namespace beambroker
