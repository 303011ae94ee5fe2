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
    if (offset < length && offset <= warp_size) {
        // The empty planes are one run of zeros, which compressors give any offset.
        const uint8_t first = *from;
        if (__all_sync(whole_warp, from[min(threadIdx.x, offset - 1)] == first)) return fill(out, length, first);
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

/// Follows the chain of tokens for up to 32 sequences, and leaves one with each lane. False if it leaves the block.
__device__ inline bool read_sequences(const uint8_t* in, uint32_t in_size, uint32_t& read, Sequence& own, bool& ended) {
    for (uint32_t lane = 0; lane < warp_size; ++lane) {
        if (read >= in_size) return false;
        const uint32_t token = in[read++];
        Sequence next{0, token >> 4, (token & 15) + min_match};
        if (next.literals == 15 && !extend_length(in, in_size, read, next.literals)) return false;
        next.literals_at = read;
        read += next.literals;
        if (read + input_after_literals > in_size) {
            if (threadIdx.x == lane) own = {next.literals_at, next.literals, 0};
            ended = true;
            return read == in_size;
        }
        read += 2;
        if (next.match == 15 + min_match && !extend_length(in, in_size, read, next.match)) return false;
        if (threadIdx.x == lane) own = next;
    }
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

/// In order, since each may read what the one before it wrote.
__device__ inline void copy_matches(uint8_t* out, uint32_t own_start, uint32_t own_offset, uint32_t own_length) {
    // For i below `short_match`, i / offset is i * reciprocal / one.
    constexpr uint32_t short_match = 128;
    constexpr uint32_t one = 1 << 15;
    const uint32_t own_places = own_start << 16 | own_offset;
    const uint32_t own_size = ((one - 1) / max(own_offset, 1U) + 1) << 16 | own_length;
    const int count = __popc(__ballot_sync(whole_warp, own_length != 0));
    for (int lane = 0; lane < count; ++lane) {
        const uint32_t places = __shfl_sync(whole_warp, own_places, lane);
        const uint32_t size = __shfl_sync(whole_warp, own_size, lane);
        const uint32_t offset = places & 0xFFFF;
        const uint32_t length = size & 0xFFFF;
        uint8_t* const to = out + (places >> 16);
        const auto copy_byte = [&](uint32_t i) {
            if (i < length) to[i] = *(to + i - offset * (i * (size >> 16) / one + 1));
        };
        __syncwarp();
        if (length <= warp_size) {
            copy_byte(threadIdx.x);
        } else if (length <= short_match) {
#pragma unroll
            for (uint32_t i = 0; i < short_match; i += warp_size) copy_byte(i + threadIdx.x);
        } else {
            copy_long_match(to, offset, length);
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
