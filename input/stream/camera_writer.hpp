#pragma once

#include "input/stream/dialect.hpp"

namespace beambroker::camera {

/// These two exist only in MAX IV's form.
RawMessage start_message(const SeriesHeader& header);
RawMessage end_message(const SeriesHeader& header);

/// The pixels are uncompressed, as from a camera, except for bitshuffle-LZ4 in MAX IV's form.
RawMessage image_message(Dialect::Protocol protocol, const SeriesHeader& header, const Frame& frame);

/// For a frame that came from a camera: a message that says the same, with the frame's own chunk for its pixels.
RawMessage compressed_message(const Frame& frame);

}  // namespace beambroker::camera
