#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/frame.hpp"

namespace beambroker::v1 {

/// Gives the pixels as a chunk that HDF5's filters can read. Where that takes a header before the blob, `blob` is
/// pointed at the copy, so that the frame does not hold its bytes twice. Throws if they are not what is described.
EncodedImage read_image(const nlohmann::json& description, SharedBytes& blob);

/// "bs16-lz4<" and the like.
std::string encoding_text(Encoding encoding, PixelType type);
/// What V1 sends for an image: its chunk, except that LZ4 is one bare block.
SharedBytes blob_of(const EncodedImage& image);

}  // namespace beambroker::v1
