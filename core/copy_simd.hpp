#pragma once

#include <cstddef>
#include <cstdint>

namespace beambroker {

/// For a copy that only a device will read. If `to` is at the start of a cache line, its old contents are not fetched
/// and the new ones do not stay in the cache.
void copy_past_cache(uint8_t* to, const uint8_t* from, size_t bytes);

}  // namespace beambroker
