#pragma once

#include <string>

#include "core/bytes.hpp"
#include "core/chunk.hpp"

/// The compressions that cameras use. ADZMQ sends as many bytes as the pixels have uncompressed, so in a blob of just
/// that length, whatever follows the compressed data is passed over.
namespace beambroker::camera {

struct ArrayShape {
    size_t width = 0;
    size_t height = 0;
    size_t element_bytes = 1;

    size_t bytes() const { return width * height * element_bytes; }
};

/// The blob as HDF5's filter frames it. Its blocks are not decoded.
SharedBytes as_bslz4_chunk(const SharedBytes& blob, const ArrayShape& shape);

/// The values, in the sender's byte order. An empty `encoding` is none.
SharedBytes decode_blob(const std::string& encoding, const SharedBytes& blob, const ArrayShape& shape);

}  // namespace beambroker::camera
