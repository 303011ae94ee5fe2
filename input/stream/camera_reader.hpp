#pragma once

#include <array>
#include <optional>

#include "input/stream/message.hpp"

/// The streams of cameras: a JSON header with an `htype`, and then the pixels.
namespace beambroker::camera {

/// The keys of a frame's header that only say how to read its pixels.
inline constexpr std::array format_keys{"htype",     "shape",    "type", "endianness",
                                        "endianess", "encoding", "cmpr", "compression"};

/// The header of a camera's series, as far as it is known before the first frame.
SeriesHeader plain_start();

/// Nothing if its first part is not the header of a camera's message.
std::optional<Message> read_message(const RawMessage& message);

}  // namespace beambroker::camera
