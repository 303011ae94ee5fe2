#pragma once

#include <optional>
#include <string>

#include "core/range_set.hpp"
#include "input/stream/drop_counter.hpp"

/// What can be said of where frames were lost.
namespace beambroker {

/// A detector deals its messages out to all who connect, which leaves each with many regular gaps.
std::optional<std::string> second_consumer_hint(const RangeSet& arrived);

/// For a series of which `absent` frames are known never to have arrived.
std::optional<std::string> account_for(uint64_t absent, const DropCounter::Count& dropped);

}  // namespace beambroker
