#pragma once

#include <cstddef>
#include <cstdint>

namespace beambroker {

/// Unshuffles as many of the `groups` of 8 elements as fill whole vectors, and returns how many that is.
size_t unshuffle_vectors(const uint8_t* planes, uint8_t* elements, size_t groups, size_t element_bytes);

}  // namespace beambroker
