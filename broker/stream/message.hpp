#pragma once

#include <string>
#include <variant>

#include "config/settings.hpp"
#include "core/frame.hpp"
#include "core/series.hpp"

namespace beambroker {

struct End {
    SeriesKey key;
};

/// A valid message that is neither start, image nor end, such as Jungfraujoch's calibration. It is kept as it came.
struct Extra {
    std::string kind;
};

/// What a detector said, in whichever protocol.
using Message = std::variant<SeriesHeader, Frame, End, Extra>;

/// A frame's pixels stay in `message`. An image whose series and id can be read but whose pixels cannot becomes a
/// Frame with a defect. Anything else that cannot be understood throws an Error.
Message read_message(const RawMessage& message, StreamProtocol expected = StreamProtocol::automatic);

}  // namespace beambroker
