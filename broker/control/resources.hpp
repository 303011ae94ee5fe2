#pragma once

#include <cstdint>

namespace beambroker {

/// What this process holds. None of it should grow with the number of series.
struct Resources {
    uint64_t memory_bytes = 0;  ///< resident
    uint64_t descriptors = 0;
    uint64_t hdf5_ids = 0;

    static Resources held_now();
};

}  // namespace beambroker
