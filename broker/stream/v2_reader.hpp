#pragma once

#include <variant>

#include "core/frame.hpp"
#include "core/series.hpp"

/// DECTRIS Stream V2.
namespace beambroker::v2 {

struct End {
    SeriesKey key;
};

using Message = std::variant<SeriesHeader, Frame, End>;

/// A frame's pixels stay in `message`. An image whose series and id can be read but whose pixels cannot becomes a
/// Frame with a defect. Anything else that cannot be understood throws an Error.
Message read_message(const SharedBytes& message);

}  // namespace beambroker::v2
