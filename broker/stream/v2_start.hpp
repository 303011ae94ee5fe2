#pragma once

#include "broker/stream/cbor_reader.hpp"
#include "core/series.hpp"

namespace beambroker::v2 {

/// Only the image size is required. Any other field that is invalid costs a warning in the header.
SeriesHeader read_start(const cbor::Item& message, SeriesKey key);

}  // namespace beambroker::v2
