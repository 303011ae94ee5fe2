#include "core/bitshuffle.hpp"
#include "gpu/bslz4.hpp"
#include "gpu/lz4.cuh"

namespace beambroker::gpu {
namespace {

/// Transposes four 8 x 8 bit matrices at once: bit j of byte b of word k becomes bit k of byte b of word j.
__device__ __forceinline__ void transpose_planes(uint32_t (&words)[8]) {
#pragma unroll
    for (uint32_t step = 1; step < 8; step *= 2) {
        const uint32_t low = step == 1 ? 0x55555555 : step == 2 ? 0x33333333 : 0x0F0F0F0F;
#pragma unroll
        for (uint32_t i = 0; i < 8; ++i) {
            if ((i & step) != 0) continue;
            const uint32_t first = words[i];
            const uint32_t second = words[i + step];
            words[i] = (first & low) | (second << step & ~low);
            words[i + step] = (first >> step & low) | (second & ~low);
        }
    }
}

/// For planes of a multiple of 8 bytes. A lane takes four groups of eight elements at a time: every second one of
/// eight, so that it and its neighbour together fill whole sectors of memory.
template <class Element>
__device__ void unshuffle_by_words(const uint8_t* planes, uint32_t groups, Eight<Element>* out) {
    constexpr uint32_t width = sizeof(Element);
    const uint32_t odd = threadIdx.x % 2;
    for (uint32_t first = 8 * (threadIdx.x / 2); first < groups; first += 4 * warp_size) {
        uint32_t bytes[width][8];  // of each element in each of the four groups
#pragma unroll
        for (uint32_t byte = 0; byte < width; ++byte) {
            uint32_t any = 0;
#pragma unroll
            for (uint32_t bit = 0; bit < 8; ++bit) {
                const uint2 eight = *reinterpret_cast<const uint2*>(planes + (8 * byte + bit) * groups + first);
                any |= bytes[byte][bit] = __byte_perm(eight.x, eight.y, odd != 0 ? 0x7531 : 0x6420);
            }
            if (any != 0) transpose_planes(bytes[byte]);
        }

        struct alignas(Eight<Element>) Words {
            uint32_t at[2 * width];
        } words[4];
#pragma unroll
        for (uint32_t word = 0; word < 2 * width; ++word) {
            const auto source = [&](uint32_t i) { return bytes[(4 * word + i) % width][(4 * word + i) / width]; };
#pragma unroll
            for (uint32_t half = 0; half < 2; ++half) {
                const uint32_t low = __byte_perm(source(0), source(1), half != 0 ? 0x7362 : 0x5140);
                const uint32_t high = __byte_perm(source(2), source(3), half != 0 ? 0x7362 : 0x5140);
                words[2 * half].at[word] = __byte_perm(low, high, 0x5410);
                words[2 * half + 1].at[word] = __byte_perm(low, high, 0x7632);
            }
        }
#pragma unroll
        for (uint32_t i = 0; i < 4; ++i) reinterpret_cast<Words*>(out)[first + 2 * i + odd] = words[i];
    }
}

/// For any other planes. A lane takes one byte from every plane, which together are eight elements.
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

constexpr __host__ __device__ uint32_t vectors_for(uint32_t bytes) {
    return divide_up(bytes, sizeof(uint4));
}

/// For the planes, and for the compressed block at any alignment, with a word to spare.
constexpr size_t shared_bytes_for(uint32_t block_bytes, uint32_t longest_block) {
    return sizeof(uint4) * (vectors_for(block_bytes) + vectors_for(longest_block) + 2);
}

/// A thread block is one warp and owns one block of the chunk: LZ4 into shared memory, then unshuffled from there
/// into the image. The thread block after the last copies the elements that end the chunk as they are.
template <class Element>
__global__ void __launch_bounds__(warp_size)
    decode_kernel(DeviceChunk chunk, uint8_t* image, uint32_t* refused, uint64_t* mark) {
    note_time(mark);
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
    uint4* const compressed = shared + vectors_for(chunk.block_bytes);
    const uint32_t skew = block.offset % sizeof(uint4);
    const auto* source = reinterpret_cast<const uint4*>(chunk.bytes + block.offset - skew);
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < vectors_for(skew + block.size); i += warp_size)
        compressed[i] = __ldcs(source + i);
    __syncwarp();

    if (!lz4::decode(reinterpret_cast<const uint8_t*>(compressed) + skew, block.size, planes, size)) {
        if (threadIdx.x == 0) *refused = 1;
        return;
    }
    __syncwarp();
    const uint32_t groups = size / sizeof(Eight<Element>);
    auto* const out = reinterpret_cast<Eight<Element>*>(image + start);
    if (groups % 8 == 0) {
        unshuffle_by_words(planes, groups, out);
    } else {
        unshuffle(planes, groups, out);
    }
}

}  // namespace

bool decode_bslz4(const Stream& stream, const DeviceChunk& chunk, size_t element_bytes, uint8_t* image,
                  uint32_t* refused) {
    auto* kernel = decode_kernel<uint32_t>;
    if (element_bytes == 1) kernel = decode_kernel<uint8_t>;
    if (element_bytes == 2) kernel = decode_kernel<uint16_t>;
    constexpr size_t unasked_bytes = 48 * 1024;
    const size_t shared_bytes = shared_bytes_for(chunk.block_bytes, chunk.longest_block);
    if (shared_bytes > unasked_bytes) {
        int most = 0;
        check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, stream.device()),
              "examining the device");
        if (shared_bytes > static_cast<size_t>(most)) return false;
        check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
              "asking for shared memory");
    }
    uint64_t* const mark = stream.take_mark();
    // Frames that are further on go first. Otherwise the workers fall into step, and all upload while none computes.
    cudaLaunchAttribute last{.id = cudaLaunchAttributePriority};
    last.val.priority = stream.lowest_priority();
    const cudaLaunchConfig_t launch{chunk.block_count + 1, warp_size, shared_bytes, stream.get(), &last, 1};
    check(cudaLaunchKernelEx(&launch, kernel, chunk, image, refused, mark), "the bitshuffle-LZ4 kernel");
    check_launch("the bitshuffle-LZ4 kernel");
    return true;
}

}  // namespace beambroker::gpu
