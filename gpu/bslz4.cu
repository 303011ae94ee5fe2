#include "core/bitshuffle.hpp"
#include "gpu/bslz4.hpp"
#include "gpu/check.hpp"
#include "gpu/kernel.cuh"

namespace beambroker::gpu {
namespace {

// LZ4's rules for the end of a block. liblz4 enforces them, and the device must accept nothing that the host refuses.
constexpr uint32_t min_match = 4;
constexpr uint32_t last_literals = 5;
constexpr uint32_t match_free_end = 12;
constexpr uint32_t input_after_literals = 2 + 1 + last_literals;

/// Adds the extension bytes at `in[at]` to a length. The warp looks at 32 of them at once, because the empty high
/// planes of a detector image give lengths of thousands. False if they run off the end.
__device__ bool extend_length(const uint8_t* in, uint32_t in_size, uint32_t& at, uint32_t& length) {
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

__device__ void fill(uint8_t* out, uint32_t length, uint8_t value) {
    const uint32_t head = min(length, static_cast<uint32_t>(-reinterpret_cast<uintptr_t>(out) % sizeof(uint4)));
    const uint32_t vectors = (length - head) / sizeof(uint4);
    const uint32_t rest = head + vectors * sizeof(uint4);
    const uint32_t word = value * 0x01010101U;
    if (threadIdx.x < head) out[threadIdx.x] = value;
    for (uint32_t i = threadIdx.x; i < vectors; i += warp_size) {
        reinterpret_cast<uint4*>(out + head)[i] = {word, word, word, word};
    }
    if (rest + threadIdx.x < length) out[rest + threadIdx.x] = value;
}

/// A match that overlaps its own output repeats the `offset` bytes before it, so every lane reads only old bytes.
__device__ void copy_match(uint8_t* out, uint32_t offset, uint32_t length) {
    const uint8_t* from = out - offset;
    if (offset >= length) {
        for (uint32_t i = threadIdx.x; i < length; i += warp_size) out[i] = from[i];
    } else if (offset == 1) {
        fill(out, length, *from);
    } else {
        const uint32_t step = warp_size % offset;
        uint32_t source = threadIdx.x % offset;
        for (uint32_t i = threadIdx.x; i < length; i += warp_size) {
            out[i] = from[source];
            source += step;
            if (source >= offset) source -= offset;
        }
    }
}

/// All lanes follow the same chain of tokens, and share the copying. False unless `in` decodes to exactly `out_size`.
__device__ bool decode_lz4(const uint8_t* __restrict__ in, uint32_t in_size, uint8_t* out, uint32_t out_size) {
    uint32_t read = 0;
    uint32_t written = 0;
    while (read < in_size) {
        const uint32_t token = in[read++];
        uint32_t literals = token >> 4;
        if (literals == 15 && !extend_length(in, in_size, read, literals)) return false;
        const bool last =
            read + literals + input_after_literals > in_size || written + literals + match_free_end > out_size;
        if (last && (read + literals != in_size || written + literals != out_size)) return false;
        for (uint32_t i = threadIdx.x; i < literals; i += warp_size) out[written + i] = in[read + i];
        if (last) return true;
        read += literals;
        written += literals;

        const uint32_t offset = in[read] | in[read + 1] << 8;
        read += 2;
        uint32_t length = (token & 15) + min_match;
        if ((token & 15) == 15 && !extend_length(in, in_size, read, length)) return false;
        if (offset == 0 || offset > written || written + length + last_literals > out_size) return false;
        __syncwarp();
        copy_match(out + written, offset, length);
        written += length;
    }
    return false;
}

/// A lane takes one byte from every plane, which together are eight elements.
template <class Element>
__device__ void unshuffle(const uint8_t* planes, uint32_t groups, Eight<Element>* out) {
    for (uint32_t group = threadIdx.x; group < groups; group += warp_size) {
        Eight<Element> elements{};
#pragma unroll
        for (uint32_t byte = 0; byte < sizeof(Element); ++byte) {
            uint64_t bits = 0;
#pragma unroll
            for (uint32_t bit = 0; bit < 8; ++bit) {
                bits |= uint64_t{planes[(8 * byte + bit) * groups + group]} << (8 * bit);
            }
            if (bits == 0) continue;
            bits = transpose_bits(bits);
#pragma unroll
            for (uint32_t i = 0; i < 8; ++i) {
                elements.at[i] |= static_cast<Element>(static_cast<uint32_t>(bits >> (8 * i) & 0xFF) << (8 * byte));
            }
        }
        out[group] = elements;
    }
}

/// A thread block is one warp and owns one block of the chunk: LZ4 into shared memory, then unshuffled from there
/// into the image. The thread block after the last copies the elements that end the chunk as they are.
template <class Element>
__global__ void __launch_bounds__(warp_size) decode_kernel(DeviceChunk chunk, uint8_t* image, uint32_t* refused) {
    extern __shared__ uint4 shared[];
    if (blockIdx.x == chunk.block_count) {
        if (threadIdx.x < chunk.tail_bytes) {
            image[chunk.blocked_bytes + threadIdx.x] = chunk.bytes[chunk.size - chunk.tail_bytes + threadIdx.x];
        }
        return;
    }
    auto* planes = reinterpret_cast<uint8_t*>(shared);
    const Block block = chunk.blocks[blockIdx.x];
    const uint32_t start = blockIdx.x * chunk.block_bytes;
    const uint32_t size = min(chunk.block_bytes, chunk.blocked_bytes - start);
    if (!decode_lz4(chunk.bytes + block.offset, block.size, planes, size)) {
        if (threadIdx.x == 0) *refused = 1;
        return;
    }
    __syncwarp();
    unshuffle(planes, size / sizeof(Eight<Element>), reinterpret_cast<Eight<Element>*>(image + start));
}

}  // namespace

void decode_bslz4(const Stream& stream, const DeviceChunk& chunk, size_t element_bytes, uint8_t* image,
                  uint32_t* refused) {
    auto* kernel = decode_kernel<uint32_t>;
    if (element_bytes == 1) kernel = decode_kernel<uint8_t>;
    if (element_bytes == 2) kernel = decode_kernel<uint16_t>;
    kernel<<<chunk.block_count + 1, warp_size, chunk.block_bytes, stream.get()>>>(chunk, image, refused);
    check_launch("the bitshuffle-LZ4 kernel");
}

}  // namespace beambroker::gpu
