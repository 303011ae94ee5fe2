#include "broker/series/start_marks.hpp"

#include <fmt/core.h>

#include "core/checksum.hpp"

namespace beambroker {

StartMarks StartMarks::of(const SeriesHeader& start) {
    std::string rest = fmt::format("{} {} {} {} {}\n{}\n{}\n", start.width, start.height,
                                   start.pixel_type ? name_of(*start.pixel_type) : "", start.count_time_s.value_or(0),
                                   start.frame_time_s.value_or(0), start.name, start.sample_name);
    for (const Channel& channel : start.channels) {
        rest += fmt::format("{} {}\n", channel.name, channel.threshold_eV.value_or(0));
    }
    for (const GoniometerAxis& axis : start.goniometer) {
        rest += fmt::format("{} {} {}\n", axis.name, axis.start_deg, axis.increment_deg);
    }
    // A sender with several outputs can number them in these, so they count only where there is no date to go by.
    if (!start.arm_date) rest += start.user_data_json + start.other_fields_json;
    return {start.arm_date, start.frame_count, start.geometry, checksum_of(bytes_of(rest))};
}

}  // namespace beambroker
