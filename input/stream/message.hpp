#pragma once

#include <optional>
#include <string>
#include <variant>

#include "config/settings.hpp"
#include "core/frame.hpp"
#include "core/series.hpp"

namespace beambroker {

/// Stream V1 and the cameras have one channel, and do not name it.
constexpr const char* only_channel = "threshold_1";

struct End {
    SeriesKey key;
    std::string other_fields_json;
    RawMessage message;             ///< only if it has such fields
    std::optional<uint64_t> count;  ///< of the series' frames, if its start could not tell
};

/// A valid message that is neither start, image nor end, such as Jungfraujoch's calibration. It is kept as it came.
struct Extra {
    std::string kind;
};

// A camera's messages name no series. In MAX IV's form they are numbered.

struct CameraStart {
    SeriesHeader header;
    std::optional<uint64_t> message_number;
};

struct CameraFrame {
    Frame frame;  ///< its id is the camera's number
    std::optional<uint64_t> message_number;
    bool announced = false;         ///< its form has a start and an end
    bool counts_from_zero = false;  ///< as its form prescribes
};

struct CameraEnd {
    std::optional<uint64_t> message_number;
    End said;  ///< without its key
};

/// What a detector said, in whichever protocol.
using Message = std::variant<SeriesHeader, Frame, End, Extra, CameraStart, CameraFrame, CameraEnd>;

/// A frame's pixels stay in `message`. An image whose series and id can be read but whose pixels cannot becomes a
/// Frame with a defect. Anything else that cannot be understood throws an Error.
Message read_message(const RawMessage& message, StreamProtocol expected = StreamProtocol::automatic);

}  // namespace beambroker
