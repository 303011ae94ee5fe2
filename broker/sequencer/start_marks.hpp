#pragma once

#include <optional>

#include "core/series.hpp"

namespace beambroker {

/// By which two starts with the same ids are told to be of different acquisitions. It holds no text or array.
struct StartMarks {
    std::optional<Date> arm_date;
    std::optional<uint64_t> frame_count;
    Geometry geometry;
    uint64_t checksum = 0;  ///< of the rest

    static StartMarks of(const SeriesHeader& start);
    bool operator==(const StartMarks&) const = default;
};

}  // namespace beambroker
