#pragma once

#include "gpu/bslz4.hpp"
#include "gpu/kernel.cuh"

/// One warp decodes one LZ4 block, from shared memory into shared memory. All its lanes call each function together.
namespace beambroker::gpu::lz4 {

// LZ4's rules for the end of a block. liblz4 enforces them, and the device must accept nothing that the host refuses.
constexpr uint32_t min_match = 4;
constexpr uint32_t last_literals = 5;
constexpr uint32_t match_free_end = 12;
constexpr uint32_t input_after_literals = 2 + 1 + last_literals;

/// Adds the extension bytes at `in[at]` to a length. The warp looks at 32 of them at once, because the empty high
/// planes of a detector image give lengths of thousands. False if they run off the end.
__device__ inline bool extend_length(const uint8_t* in, uint32_t in_size, uint32_t& at, uint32_t& length) {
    if (const uint32_t only = in[at]; only != 255) {
        length += only;
        return ++at <= in_size;
    }
    while (length <= max_device_block_bytes) {
        const uint32_t byte = at + threadIdx.x < in_size ? in[at + threadIdx.x] : 0;
        const unsigned stops = __ballot_sync(whole_warp, byte != 255);
        if (stops != 0) {
            const unsigned last = __ffs(static_cast<int>(stops)) - 1;
            length += 255 * last + __shfl_sync(whole_warp, byte, last);
            at += last + 1;
            return at <= in_size;
        }
        length += 255 * warp_size;
        at += warp_size;
    }
    return false;
}

__device__ inline void fill(uint8_t* out, uint32_t length, uint8_t value) {
    const uint32_t head = min(length, static_cast<uint32_t>(-reinterpret_cast<uintptr_t>(out) % sizeof(uint4)));
    const uint32_t vectors = (length - head) / sizeof(uint4);
    const uint32_t rest = head + vectors * sizeof(uint4);
    const uint32_t word = value * 0x01010101U;
    if (threadIdx.x < head) out[threadIdx.x] = value;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < vectors; i += warp_size) {
        reinterpret_cast<uint4*>(out + head)[i] = {word, word, word, word};
    }
    if (rest + threadIdx.x < length) out[rest + threadIdx.x] = value;
}

/// The two must not overlap. It reads nothing after the source, where another lane may be writing.
__device__ inline void copy(uint8_t* out, const uint8_t* from, uint32_t length) {
    const uint32_t head = min(length, static_cast<uint32_t>(-reinterpret_cast<uintptr_t>(out) % 4));
    const uint32_t words = max((length - head) / 4, 1U) - 1;
    const uint32_t rest = head + 4 * words;
    if (threadIdx.x < head) out[threadIdx.x] = from[threadIdx.x];
    const auto skew = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(from + head) % 4);
    const auto* source = reinterpret_cast<const uint32_t*>(from + head - skew);
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < words; i += warp_size) {
        reinterpret_cast<uint32_t*>(out + head)[i] = __funnelshift_r(source[i], source[i + 1], 8 * skew);
    }
    if (rest + threadIdx.x < length) out[rest + threadIdx.x] = from[rest + threadIdx.x];
}

/// A match that overlaps its own output repeats the `offset` bytes before it.
__device__ inline void copy_long_match(uint8_t* out, uint32_t offset, uint32_t length) {
    const uint8_t* from = out - offset;
    if (offset < length) {
        // The empty planes are one run of zeros, which compressors give any offset.
        const uint8_t first = *from;
        uint32_t differences = 0;
        for (uint32_t i = threadIdx.x; i < offset; i += warp_size) differences |= from[i] ^ first;
        if (__all_sync(whole_warp, differences == 0)) return fill(out, length, first);
    }
    // Each copy doubles what the next one can take.
    for (uint32_t done = 0; done < length; done += offset + done) {
        copy(out + done, from, min(offset + done, length - done));
        __syncwarp();
    }
}

/// Literals, and then a match, which the last of a block lacks.
struct Sequence {
    uint32_t literals_at = 0;
    uint32_t literals = 0;
    uint32_t match = 0;
};

/// The sequence whose token is at `at`. Its bytes end at `end`, which also tells how long its match's extension is.
__device__ inline Sequence sequence_at(const uint8_t* in, uint32_t at, uint32_t end, bool is_last) {
    const uint32_t token = in[at++];
    uint32_t literals = token >> 4;
    for (uint32_t more = literals == 15 ? 255 : 0; more == 255; literals += more) more = in[at++];
    if (is_last) return {at, literals, 0};
    const uint32_t extension = (token & 15) == 15 ? 255 * (end - at - literals - 3) + in[end - 1] : 0;
    return {at, literals, (token & 15) + min_match + extension};
}

/// Follows the chain of tokens for up to 32 sequences, and leaves one with each lane. False if it leaves the block.
/// The chain is the serial part, so it finds only where they are.
__device__ inline bool read_sequences(const uint8_t* in, uint32_t in_size, uint32_t& read, Sequence& own, bool& ended) {
    const int last_match_at = static_cast<int>(in_size + 2 - input_after_literals);
    uint32_t own_at = 0;
    uint32_t lane = 0;
#pragma unroll 2
    for (; lane < warp_size; ++lane) {
        if (threadIdx.x == lane) own_at = read;
        const uint32_t token = in[read];
        read += (token >> 4) + 3;
        if (token >= 0xF0) {
            uint32_t more = 0;
            read -= 15 + 2;
            if (!extend_length(in, in_size, read, more)) return false;
            read += 15 + more + 2;
        }
        if (static_cast<int>(read) > last_match_at) break;
        const bool is_extended = (token & 15) == 15;
        const bool is_long = in[read] == 255;
        read += is_extended ? 1 : 0;
        if (uint32_t more = 0; is_extended && is_long && (!extend_length(in, in_size, read, more) || read == in_size))
            return false;
    }
    ended = lane < warp_size;
    if (ended && read != in_size + 2) return false;
    const uint32_t next_at = __shfl_down_sync(whole_warp, own_at, 1);
    if (threadIdx.x <= lane)
        own = sequence_at(in, own_at, threadIdx.x + 1 < warp_size ? next_at : read, threadIdx.x == lane);
    return true;
}

/// Each lane copies its own if they are few; the warp shares the others.
__device__ inline void copy_literals(const uint8_t* in, const Sequence& own, uint8_t* out, uint32_t start) {
    constexpr uint32_t few = 16;
    const uint32_t own_count = own.literals <= few ? own.literals : 0;
    uint8_t bytes[few];
#pragma unroll
    for (uint32_t i = 0; i < few; ++i) bytes[i] = i < own_count ? in[own.literals_at + i] : 0;
#pragma unroll
    for (uint32_t i = 0; i < few; ++i) {
        if (i < own_count) out[start + i] = bytes[i];
    }
    for (unsigned lanes = __ballot_sync(whole_warp, own.literals > few); lanes != 0; lanes &= lanes - 1) {
        const int lane = __ffs(static_cast<int>(lanes)) - 1;
        const uint32_t places = __shfl_sync(whole_warp, start << 16 | own.literals_at, lane);
        copy(out + (places >> 16), in + (places & 0xFFFF), __shfl_sync(whole_warp, own.literals, lane));
    }
}

/// For a few hundred bytes, which do not pay for being aligned. Both places are this lane's first.
__device__ inline void copy_bytes(uint8_t* to, const uint8_t* from, uint32_t length) {
    constexpr int at_once = 4;
    int left = static_cast<int>(length - threadIdx.x);
#pragma unroll 1
    for (uint32_t done = 0; done < length; done += at_once * warp_size, left -= at_once * warp_size) {
        uint8_t bytes[at_once];
#pragma unroll
        for (int i = 0; i < at_once; ++i) {
            if (i * int{warp_size} < left) bytes[i] = from[done + i * warp_size];
        }
#pragma unroll
        for (int i = 0; i < at_once; ++i) {
            if (i * int{warp_size} < left) to[done + i * warp_size] = bytes[i];
        }
    }
}

/// In order, since each may read what the one before it wrote.
__device__ inline void copy_matches(uint8_t* out, uint32_t own_start, uint32_t own_offset, uint32_t own_length) {
    // For i below `short_match`, i / offset is i * reciprocal / one.
    constexpr uint32_t short_match = 128;
    constexpr uint32_t one = 1 << 15;
    constexpr uint32_t medium_match = 512;
    // Only a match that overlaps its source has the reciprocal, which makes its size seem great.
    const uint32_t own_size = own_offset < own_length ? ((one - 1) / own_offset + 1) << 16 | own_length : own_length;
    const int count = __popc(__ballot_sync(whole_warp, own_length != 0));
    for (int lane = 0; lane < count; ++lane) {
        const uint32_t start = __shfl_sync(whole_warp, own_start, lane);
        const uint32_t source = __shfl_sync(whole_warp, own_start - own_offset, lane);
        const uint32_t size = __shfl_sync(whole_warp, own_size, lane);
        __syncwarp();
        if (size <= warp_size) {
            if (threadIdx.x < size) out[start + threadIdx.x] = out[source + threadIdx.x];
        } else if (size <= medium_match) {
            copy_bytes(out + start + threadIdx.x, out + source + threadIdx.x, size);
        } else if (const uint32_t length = size & 0xFFFF; length <= short_match) {
#pragma unroll 1
            for (uint32_t i = threadIdx.x; i < length; i += warp_size)
                out[start + i] = out[source + i - (start - source) * (i * (size >> 16) / one)];
        } else {
            copy_long_match(out + start, start - source, length);
        }
    }
}

/// Only the chain of tokens and the matches are serial. False unless `in` decodes to exactly `out_size` bytes. The byte
/// after `in` must be readable.
__device__ inline bool decode(const uint8_t* in, uint32_t in_size, uint8_t* out, uint32_t out_size) {
    static_assert(lz4_bound(max_device_block_bytes) <= 0xFFFF, "two places share a word");
    uint32_t read = 0;
    uint32_t written = 0;
    for (bool ended = false; !ended;) {
        Sequence own;
        if (!read_sequences(in, in_size, read, own, ended)) return false;

        uint32_t end = own.literals + own.match;
#pragma unroll
        for (uint32_t step = 1; step < warp_size; step *= 2) {
            const uint32_t before = __shfl_up_sync(whole_warp, end, step);
            if (threadIdx.x >= step) end += before;
        }
        end += written;
        written = __shfl_sync(whole_warp, end, warp_size - 1);

        const uint32_t match_at = end - own.match;
        const uint8_t* const after = in + own.literals_at + own.literals;
        const uint32_t offset = own.match != 0 ? after[0] | after[1] << 8 : 0;
        const bool sound = own.match == 0 || (offset != 0 && offset <= match_at &&
                                              match_at + match_free_end <= out_size && end + last_literals <= out_size);
        if (!__all_sync(whole_warp, sound) || (ended && written != out_size)) return false;

        copy_literals(in, own, out, match_at - own.literals);
        copy_matches(out, match_at, offset, own.match);
    }
    return true;
}

}  // namespace beambroker::gpu::lz4
