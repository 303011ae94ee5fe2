#pragma once

#include <span>

#include "input/stream/message.hpp"

/// DECTRIS Stream V1: messages of several parts, which are JSON or blobs.
namespace beambroker::v1 {

/// `message` has at least one part.
Message read_message(const RawMessage& message);

/// `parts` are those after the first. With `has_settings` false (a `header_detail` of none) the image size is left
/// at 0. A part that is invalid costs a warning in the header.
SeriesHeader read_header(SeriesKey key, bool has_settings, std::span<const SharedBytes> parts);

}  // namespace beambroker::v1
