#pragma once

#include <array>

#include <nlohmann/json_fwd.hpp>

#include "core/frame.hpp"

namespace beambroker::camera {

constexpr const char* channel_name = "threshold_1";

/// The keys of a frame's header that only say how to read its pixels.
inline constexpr std::array format_keys{"htype",     "shape",    "type", "endianness",
                                        "endianess", "encoding", "cmpr", "compression"};

/// Always gives bitshuffle-LZ4, which is the sender's own if it sent that. Throws unless every value is kept exactly.
EncodedImage read_image(const nlohmann::json& head, bool fastest_first, const SharedBytes& blob);

}  // namespace beambroker::camera
