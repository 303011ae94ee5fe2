#include <array>
#include <cstring>

#include "core/bitshuffle.hpp"
#include "core/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/bitshuffle_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

template <size_t Width>
size_t unshuffle(const uint8_t* /*planes*/, uint8_t* /*elements*/, size_t /*groups*/) {
    return 0;
}

template <size_t Width>
size_t shuffle(const uint8_t* /*elements*/, uint8_t* /*planes*/, size_t /*groups*/) {
    return 0;
}

#else

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<uint8_t> bytes;
using Row = hn::Vec<hn::ScalableTag<uint8_t>>;
constexpr size_t block_bytes = 16;  // interleaving stays within blocks of this size

/// One of the three steps that transpose the 8×8 bits which eight rows have in each lane.
template <int Step>
HWY_INLINE void swap_bits(std::array<Row, 8>& rows, uint8_t low_bits) {
    const hn::ScalableTag<uint16_t> pairs;  // x86 cannot shift single bytes
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
        if ((i & Step) != 0) continue;
        const Row high = hn::BitCast(bytes, hn::ShiftRight<Step>(hn::BitCast(pairs, rows[i])));
        const Row swap = hn::And(hn::Xor(high, rows[i + Step]), hn::Set(bytes, low_bits));
        rows[i + Step] = hn::Xor(rows[i + Step], swap);
        rows[i] = hn::Xor(rows[i], hn::BitCast(bytes, hn::ShiftLeft<Step>(hn::BitCast(pairs, swap))));
    }
}

template <class Tag>
HWY_INLINE void store_blocks(Tag tag, hn::Vec<Tag> row, uint8_t* out, size_t stride) {
    if constexpr (hn::MaxLanes(Tag{}) == block_bytes) {
        hn::StoreU(row, tag, out);
    } else {
        const hn::Half<Tag> half;
        store_blocks(half, hn::LowerHalf(half, row), out, stride);
        store_blocks(half, hn::UpperHalf(half, row), out + hn::MaxLanes(half) / block_bytes * stride, stride);
    }
}

/// Writes the first lane of every row, then the second of every row, and so on. Each halving of `Count` interleaves
/// the rows once, and leaves one half of the lanes in each of two sets of rows.
template <size_t Count>
HWY_INLINE void store_transposed(const std::array<Row, Count>& rows, uint8_t* out, size_t stride) {
    if constexpr (Count == 1) {
        store_blocks(bytes, rows[0], out, stride);
    } else {
        std::array<Row, Count / 2> lower;
        std::array<Row, Count / 2> upper;
#pragma GCC unroll 16
        for (size_t i = 0; i < Count / 2; ++i) {
            lower[i] = hn::InterleaveLower(bytes, rows[i], rows[i + Count / 2]);
            upper[i] = hn::InterleaveUpper(bytes, rows[i], rows[i + Count / 2]);
        }
        store_transposed(lower, out, stride);
        store_transposed(upper, out + Count / 2 * block_bytes, stride);
    }
}

/// A lane holds one group throughout.
template <size_t Width>
size_t unshuffle(const uint8_t* planes, uint8_t* elements, size_t groups) {
    size_t first = 0;
    for (; first + hn::Lanes(bytes) <= groups; first += hn::Lanes(bytes)) {
        for (size_t line = 0; line < 8 * Width * hn::Lanes(bytes); line += 64) {
            prefetch_ahead(elements + 8 * Width * first + line, 4096);
        }
        std::array<Row, 8 * Width> group_bytes;
        for (size_t byte = 0; byte < Width; ++byte) {
            std::array<Row, 8> rows;
#pragma GCC unroll 8
            for (size_t bit = 0; bit < 8; ++bit)
                rows[bit] = hn::LoadU(bytes, planes + (8 * byte + bit) * groups + first);
            swap_bits<1>(rows, 0x55);
            swap_bits<2>(rows, 0x33);
            swap_bits<4>(rows, 0x0F);
#pragma GCC unroll 8
            for (size_t element = 0; element < 8; ++element) group_bytes[element * Width + byte] = rows[element];
        }
        store_transposed(group_bytes, elements + 8 * Width * first, 8 * Width * block_bytes);
    }
    return first;
}

/// A lane holds one element, and a plane is a mask of the lanes.
template <size_t Width>
size_t shuffle(const uint8_t* elements, uint8_t* planes, size_t groups) {
    constexpr size_t at_once = hn::MaxLanes(bytes) / 8;
    size_t first = 0;
    for (; first + at_once <= groups; first += at_once) {
        const uint8_t* const from = elements + 8 * Width * first;
        std::array<Row, Width> rows;
        if constexpr (Width == 1) rows[0] = hn::LoadU(bytes, from);
        if constexpr (Width == 2) hn::LoadInterleaved2(bytes, from, rows[0], rows[1]);
        if constexpr (Width == 4) hn::LoadInterleaved4(bytes, from, rows[0], rows[1], rows[2], rows[3]);
#pragma GCC unroll 32
        for (size_t plane = 0; plane < 8 * Width; ++plane) {
            std::array<uint8_t, 8> mask;  // NOLINT(*-member-init): as much as is used is set
            const Row bit = hn::Set(bytes, static_cast<uint8_t>(1U << plane % 8));
            hn::StoreMaskBits(bytes, hn::TestBit(rows[plane / 8], bit), mask.data());
            std::memcpy(planes + plane * groups + first, mask.data(), at_once);
        }
    }
    return first;
}

#endif

size_t shuffle_any(const uint8_t* elements, uint8_t* planes, size_t groups, size_t element_bytes) {
    switch (element_bytes) {
        case 1: return shuffle<1>(elements, planes, groups);
        case 2: return shuffle<2>(elements, planes, groups);
        default: return shuffle<4>(elements, planes, groups);
    }
}

size_t unshuffle_any(const uint8_t* planes, uint8_t* elements, size_t groups, size_t element_bytes) {
    switch (element_bytes) {
        case 1: return unshuffle<1>(planes, elements, groups);
        case 2: return unshuffle<2>(planes, elements, groups);
        case 4: return unshuffle<4>(planes, elements, groups);
        default: return 0;
    }
}

}  // namespace
}  // namespace beambroker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker {

HWY_EXPORT(shuffle_any);
HWY_EXPORT(unshuffle_any);

size_t shuffle_vectors(const uint8_t* elements, uint8_t* planes, size_t groups, size_t element_bytes) {
    return HWY_DYNAMIC_DISPATCH(shuffle_any)(elements, planes, groups, element_bytes);
}

size_t unshuffle_vectors(const uint8_t* planes, uint8_t* elements, size_t groups, size_t element_bytes) {
    return HWY_DYNAMIC_DISPATCH(unshuffle_any)(planes, elements, groups, element_bytes);
}

}  // namespace beambroker
#endif
