#pragma once

#include "broker/live/publisher.hpp"
#include "broker/stream/cbor_writer.hpp"
#include "broker/stream/v2_writer.hpp"

/// What both live sockets say.
namespace beambroker::live {

/// Stream V2's start, with the description of the results to come.
Bytes start_message(const LiveSeries& series, v2::Arrays arrays);
/// The description of the results after a change of the settings.
Bytes settings_message(const LiveSeries& series);
/// Stream V2's end, with the verdict and the counts.
Bytes end_message(const SeriesReport& report, const tomography::Preview* slice = nullptr);
/// The map of a grid scan so far, with the answer once there is one.
cbor::Map write_grid(cbor::Writer& out, const SeriesKey& series, const GridMap& grid);
/// An average of small-angle curves, with what was found in it.
cbor::Map write_curve(cbor::Writer& out, const SeriesKey& series, const saxs::Reduced& reduced);
void add_slice(cbor::Map& map, const tomography::Preview& preview);
void add_statistics(cbor::Map& map, const StatisticsReport& report);
/// The frame's outcome, and a key for each value that it has.
void add_result(cbor::Map& map, const FrameResult& result);

}  // namespace beambroker::live
