#pragma once

#include "core/series.hpp"
#include "input/stream/cbor_reader.hpp"
#include "input/stream/cbor_writer.hpp"

/// Stream V2's arrays: RFC 8746 typed arrays, whose bytes may be compressed.
namespace beambroker::v2 {

/// Its chunk is a part of `message`. The framing is checked; the blocks are not decoded.
EncodedImage read_image(const cbor::Item& array, const SharedBytes& message);

/// Any unsigned integer array of the given size.
SharedArray<uint32_t> read_mask(const cbor::Item& array, uint32_t width, uint32_t height);
SharedArray<float> read_flatfield(const cbor::Item& array, uint32_t width, uint32_t height);
SharedArray<uint32_t> read_table(const cbor::Item& array);

void write_image(cbor::Writer& out, const EncodedImage& image);
void write_mask(cbor::Writer& out, const std::vector<uint32_t>& mask, uint32_t width, uint32_t height);
void write_flatfield(cbor::Writer& out, const std::vector<float>& flatfield, uint32_t width, uint32_t height);
void write_table(cbor::Writer& out, const std::vector<uint32_t>& table);

}  // namespace beambroker::v2
