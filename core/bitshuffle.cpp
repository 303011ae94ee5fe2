#include "core/bitshuffle.hpp"

#include <algorithm>
#include <array>

namespace beambroker {
namespace {

/// Elements are handled in batches that stay in the first-level cache, in loops that compilers vectorise.
constexpr size_t batch_groups = 64;  // of 8 elements
using Batch = std::array<uint64_t, batch_groups>;

template <size_t Width>
void shuffle(const uint8_t* __restrict elements, uint8_t* __restrict planes, size_t groups) {
    for (size_t first = shuffle_vectors(elements, planes, groups, Width); first < groups; first += batch_groups) {
        const size_t count = std::min(batch_groups, groups - first);
        for (size_t byte = 0; byte < Width; ++byte) {
            Batch words;
            auto* bytes = reinterpret_cast<uint8_t*>(words.data());
            for (size_t i = 0; i < 8 * count; ++i) bytes[i] = elements[(8 * first + i) * Width + byte];
            for (size_t i = 0; i < count; ++i) words[i] = transpose_bits(words[i]);
            for (size_t bit = 0; bit < 8; ++bit) {
                uint8_t* plane = planes + (8 * byte + bit) * groups + first;
                for (size_t i = 0; i < count; ++i) plane[i] = bytes[8 * i + bit];
            }
        }
    }
}

template <size_t Width>
void unshuffle(const uint8_t* __restrict planes, uint8_t* __restrict elements, size_t groups) {
    for (size_t first = unshuffle_vectors(planes, elements, groups, Width); first < groups; first += batch_groups) {
        const size_t count = std::min(batch_groups, groups - first);
        std::array<Batch, Width> words;
        for (size_t byte = 0; byte < Width; ++byte) {
            auto* bytes = reinterpret_cast<uint8_t*>(words[byte].data());
            const uint8_t* plane = planes + 8 * byte * groups + first;
            for (size_t i = 0; i < count; ++i) {
                for (size_t bit = 0; bit < 8; ++bit) bytes[8 * i + bit] = plane[bit * groups + i];
            }
            for (size_t i = 0; i < count; ++i) words[byte][i] = transpose_bits(words[byte][i]);
        }
        uint8_t* out = elements + 8 * first * Width;
        for (size_t i = 0; i < 8 * count; ++i) {
            for (size_t byte = 0; byte < Width; ++byte) {
                out[i * Width + byte] = reinterpret_cast<const uint8_t*>(words[byte].data())[i];
            }
        }
    }
}

}  // namespace

void bit_shuffle(const uint8_t* elements, uint8_t* planes, size_t count, size_t element_bytes) {
    if (element_bytes == 1) shuffle<1>(elements, planes, count / 8);
    if (element_bytes == 2) shuffle<2>(elements, planes, count / 8);
    if (element_bytes == 4) shuffle<4>(elements, planes, count / 8);
}

void bit_unshuffle(const uint8_t* planes, uint8_t* elements, size_t count, size_t element_bytes) {
    if (element_bytes == 1) unshuffle<1>(planes, elements, count / 8);
    if (element_bytes == 2) unshuffle<2>(planes, elements, count / 8);
    if (element_bytes == 4) unshuffle<4>(planes, elements, count / 8);
    if (element_bytes == 8) unshuffle<8>(planes, elements, count / 8);
}

}  // namespace beambroker
