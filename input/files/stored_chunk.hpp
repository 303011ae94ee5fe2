#pragma once

#include "core/file.hpp"
#include "input/frame_source.hpp"

namespace beambroker {

/// `image` with this chunk. Throws an Error if its framing is wrong. `read_past` is as for `locate_blocks`.
EncodedImage with_chunk(EncodedImage image, SharedBytes chunk, const std::function<size_t(size_t)>& read_past = {});

/// The same for a chunk that is still to be read from a file, with no lock held.
ImageFetch fetch_chunk(EncodedImage image, std::shared_ptr<const File> file, uint64_t offset, size_t size);

/// Puts `where` before the messages of its errors.
ImageFetch fetch_within(std::string where, ImageFetch fetch);

}  // namespace beambroker
