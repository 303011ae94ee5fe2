#pragma once

#include <cstdint>

namespace beambroker {

/// Of this process and of another, if there is one with that id. The memory that they share counts once.
uint64_t resident_bytes_with(int other_pid);

}  // namespace beambroker
