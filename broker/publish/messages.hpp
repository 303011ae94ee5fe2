#pragma once

#include "broker/publish/publisher.hpp"
#include "input/stream/cbor_writer.hpp"
#include "input/stream/v2_writer.hpp"

/// What both live sockets say.
namespace beambroker::live {

/// Stream V2's start, with the description of the results to come.
Bytes start_message(const LiveSeries& series, v2::Arrays arrays);
/// The description of the results after a change of the settings.
Bytes settings_message(const LiveSeries& series);
/// Stream V2's end, with the verdict and the counts.
Bytes end_message(const SeriesReport& report, const std::vector<LivePartPtr>& parts = {});

/// As a message of its own.
cbor::Map write_part(cbor::Writer& out, const SeriesKey& series, const LivePart& part, bool for_page = false);
/// Under its name.
void add_part(cbor::Map& map, const LivePart& part, bool for_page = false);
/// The frame's outcome, and a key for each value that it has.
void add_result(cbor::Map& map, const FrameResult& result);

}  // namespace beambroker::live
