#include "core/time.hpp"

#include <cctz/time_zone.h>

namespace beambroker {

std::string format_date(Date date) {
    // Rounded first, since a time that came from a floating-point number may be just short of its millisecond.
    return cctz::format("%Y-%m-%dT%H:%M:%E3SZ", std::chrono::round<std::chrono::microseconds>(date),
                        cctz::utc_time_zone());
}

std::optional<Date> parse_date(std::string_view text) {
    // A space in a format stands for any number of them, or none.
    for (const char* format : {"%E4Y-%m-%dT%H:%M:%E*S %Ez", "%E4Y-%m-%dT%H:%M:%E*S"}) {
        // Any year of four digits fits in microseconds, but `Date` counts nanoseconds and ends in 2262.
        cctz::time_point<std::chrono::microseconds> date;
        if (!cctz::parse(format, std::string{text}, cctz::utc_time_zone(), &date)) continue;
        if (date.time_since_epoch().count() >= 0 && date < std::chrono::sys_days{std::chrono::year{2201} / 1 / 1})
            return date;
    }
    return std::nullopt;
}

}  // namespace beambroker
