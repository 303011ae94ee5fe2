#pragma once

#include "core/frame.hpp"
#include "core/series.hpp"
#include "input/stream/cbor_writer.hpp"

/// Each function writes a Stream V2 message, and returns its map so that the caller can add keys.
namespace beambroker::v2 {

/// Which of the header's per-pixel arrays a start message carries.
enum class Arrays { none, mask, all };

/// A message of any type, with only the keys that all have.
cbor::Map write_head(cbor::Writer& out, const char* type, const SeriesKey& key);
cbor::Map write_start(cbor::Writer& out, const SeriesHeader& header, Arrays arrays);
cbor::Map write_frame(cbor::Writer& out, const SeriesHeader& header, const Frame& frame);
cbor::Map write_end(cbor::Writer& out, const SeriesKey& key);

/// To an image or an end, what its sender had in it beyond the fields that those have here.
void add_other_fields(cbor::Map& map, const std::string& fields_json);

}  // namespace beambroker::v2
