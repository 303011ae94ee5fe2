#pragma once

#include "core/file.hpp"
#include "core/frame.hpp"

namespace beambroker {

/// Where an image lies in a file, in one piece and in an encoding of ours.
struct ChunkPlace {
    EncodedImage image;  ///< without its chunk
    std::shared_ptr<const File> file;
    uint64_t offset;
    size_t size;
};

}  // namespace beambroker
