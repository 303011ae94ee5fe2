#pragma once

#include <cstdint>

#include "core/bytes.hpp"

namespace beambroker {

/// XXH3 with 64 bits. Journals store it, so it must not change.
uint64_t checksum_of(ByteSpan bytes);

}  // namespace beambroker
