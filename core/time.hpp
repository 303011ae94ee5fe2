#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace beambroker {

using Clock = std::chrono::steady_clock;
using Date = std::chrono::system_clock::time_point;

inline Clock::duration from_seconds(double seconds) {
    return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>{seconds});
}

inline double seconds_between(Clock::time_point from, Clock::time_point to) {
    return std::chrono::duration<double>{to - from}.count();
}

inline double seconds_since(Clock::time_point from) {
    return seconds_between(from, Clock::now());
}

/// ISO 8601 in UTC: "2024-03-07T13:43:31.193Z".
std::string format_date(Date date);

/// Reads RFC 3339. A date with no zone is taken as UTC.
std::optional<Date> parse_date(std::string_view text);

}  // namespace beambroker
