#pragma once

#include <cstddef>
#include <cstdint>

#include "core/host_device.hpp"

namespace beambroker {

/// Transposes an 8×8 bit matrix: bit j of byte i becomes bit i of byte j.
BB_HOST_DEVICE inline uint64_t transpose_bits(uint64_t x) {
    uint64_t swap = (x ^ (x >> 7)) & 0x00AA00AA00AA00AAULL;
    x ^= swap ^ (swap << 7);
    swap = (x ^ (x >> 14)) & 0x0000CCCC0000CCCCULL;
    x ^= swap ^ (swap << 14);
    swap = (x ^ (x >> 28)) & 0x00000000F0F0F0F0ULL;
    return x ^ swap ^ (swap << 28);
}

/// Rearranges `count` elements (a multiple of 8) of 1, 2 or 4 bytes into one plane per bit. Plane k holds bit k of
/// every element; element j is bit j % 8 of the plane's byte j / 8.
void bit_shuffle(const uint8_t* elements, uint8_t* planes, size_t count, size_t element_bytes);

void bit_unshuffle(const uint8_t* planes, uint8_t* elements, size_t count, size_t element_bytes);

// These take as many of the `groups` of 8 elements as fill whole vectors, and return how many that is.
size_t shuffle_vectors(const uint8_t* elements, uint8_t* planes, size_t groups, size_t element_bytes);
size_t unshuffle_vectors(const uint8_t* planes, uint8_t* elements, size_t groups, size_t element_bytes);

}  // namespace beambroker
