#pragma once

#include "input/stream/dialect.hpp"

/// Stream V1 messages, of the first channel.
namespace beambroker::v1 {

RawMessage header_message(const SeriesHeader& header, Dialect::HeaderDetail detail);
RawMessage image_message(const SeriesHeader& header, const Frame& frame);
RawMessage end_message(const SeriesKey& key);

}  // namespace beambroker::v1
