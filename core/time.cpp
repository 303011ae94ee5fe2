#include "core/time.hpp"

#include <ctime>

#include <fmt/core.h>

#include "core/text.hpp"

namespace beambroker {

std::string format_date(Date date) {
    const auto whole = std::chrono::floor<std::chrono::seconds>(date);
    const std::time_t seconds = std::chrono::system_clock::to_time_t(whole);
    std::tm utc{};
    gmtime_r(&seconds, &utc);
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday,
                       utc.tm_hour, utc.tm_min, utc.tm_sec,
                       std::chrono::round<std::chrono::microseconds>(date - whole).count() / 1000 % 1000);
}

std::optional<Date> parse_date(std::string_view text) {
    const std::string terminated{text};
    std::tm fields{};
    const char* after_seconds = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
    if (after_seconds == nullptr || fields.tm_year < 70 || fields.tm_year > 300) return std::nullopt;

    std::string_view rest{after_seconds};
    const std::string_view fraction = rest.substr(0, rest.find_first_not_of(".0123456789"));
    const auto fraction_s = parse_number(std::string{"0"}.append(fraction));
    if (!fraction_s || *fraction_s >= 1) return std::nullopt;

    std::tm zone{};
    if (const char* zone_text = after_seconds + fraction.size(); *zone_text != '\0') {
        const char* end = strptime(zone_text, "%z", &zone);
        if (end == nullptr || *end != '\0') return std::nullopt;
    }
    const Date date = std::chrono::system_clock::from_time_t(timegm(&fields) - zone.tm_gmtoff) +
                      std::chrono::round<std::chrono::microseconds>(std::chrono::duration<double>{*fraction_s});
    // The zone may have moved it into a year that would not be read back.
    if (date < Date{} || date >= std::chrono::sys_days{std::chrono::year{2201} / 1 / 1}) return std::nullopt;
    return date;
}

}  // namespace beambroker
