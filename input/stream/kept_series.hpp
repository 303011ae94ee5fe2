#pragma once

#include <string>
#include <vector>

#include "core/series.hpp"
#include "input/stream/recording.hpp"

namespace beambroker {

/// Frames of a recovery or rejected file that can be the rows of one series: they have the same ids, size, type and
/// channels, and no two have the same number.
struct KeptSeries {
    SeriesHeader header;           ///< their start's if the file has that, and otherwise only what the frames show
    std::vector<size_t> messages;  ///< in the recording
    bool renumbered = false;       ///< their own numbers cannot be rows, so they follow each other from row 0

    /// Of `messages[place]`, with its row as its id.
    Frame read(const Recording& recording, size_t place) const;
};

struct KeptContents {
    std::vector<KeptSeries> series;  ///< in the order of their first frames
    size_t unreadable = 0;           ///< messages, with the frames whose pixels are
    std::string first_cause;
};

KeptContents sort_into_series(const Recording& recording);

}  // namespace beambroker
