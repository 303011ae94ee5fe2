#pragma once

#include <algorithm>
#include <cstdint>

#include "gpu/stream.hpp"

/// Small things that many kernels need.
namespace beambroker::gpu {

constexpr unsigned warp_size = 32;
constexpr unsigned whole_warp = 0xFFFFFFFF;

/// Eight neighbouring values, moved with as few instructions as their width allows.
template <class T>
struct alignas(sizeof(T) == 1 ? 8 : 16) Eight {
    T at[8];
};

/// Eight values in four words, for the instructions that work on both halves of a word at once.
struct Pairs {
    uint32_t at[4];

    /// A value above 0xFFFF becomes that.
    template <class Bits>
    __device__ explicit Pairs(const Eight<Bits>& values) {
        if constexpr (sizeof(Bits) == 2) {
            memcpy(at, &values, sizeof at);
        } else {
#pragma unroll
            for (int i = 0; i < 4; ++i)
                at[i] = min(uint32_t{values.at[2 * i]}, 0xFFFFU) | min(uint32_t{values.at[2 * i + 1]}, 0xFFFFU) << 16;
        }
    }

    __device__ static uint32_t both(uint32_t value) { return value * 0x10001; }
    __device__ static uint32_t sum_of_halves(uint32_t pair) { return __dp2a_lo(pair, 0x0101U, 0U); }
    __device__ static uint32_t greater_half(uint32_t pair) { return max(pair & 0xFFFF, pair >> 16); }
};

/// The type that CUDA's 64-bit atomics take.
using Atomic64 = unsigned long long;

__host__ __device__ constexpr unsigned divide_up(size_t count, size_t per_part) {
    return static_cast<unsigned>((count + per_part - 1) / per_part);
}

/// Blocks for a grid-stride loop: enough to fill the device, and no more than there is work for.
inline unsigned blocks_for(const Stream& stream, size_t items, unsigned threads, unsigned per_multiprocessor) {
    return std::clamp(divide_up(items, threads), 1U, per_multiprocessor * stream.multiprocessors());
}

__device__ inline unsigned thread_in_grid() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}
__device__ inline unsigned threads_in_grid() {
    return gridDim.x * blockDim.x;
}

// Over a whole warp. Turing has no instruction for these.
__device__ inline uint32_t warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(whole_warp, value);
#else
    for (unsigned step = warp_size / 2; step > 0; step /= 2) value += __shfl_xor_sync(whole_warp, value, step);
    return value;
#endif
}
__device__ inline uint32_t warp_max(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(whole_warp, value);
#else
    for (unsigned step = warp_size / 2; step > 0; step /= 2)
        value = max(value, __shfl_xor_sync(whole_warp, value, step));
    return value;
#endif
}

/// What the thread so many lanes further on has. All threads of a warp call it together.
template <class T>
__device__ T from_lane_above(T value, unsigned lanes) {
    uint32_t words[sizeof(T) / sizeof(uint32_t)];
    memcpy(words, &value, sizeof value);
    for (uint32_t& word : words) word = __shfl_down_sync(whole_warp, word, lanes);
    memcpy(&value, words, sizeof value);
    return value;
}

/// All threads of a kernel call it first, with the stream's mark.
__device__ inline void note_time(uint64_t* mark) {
    if (mark == nullptr || (threadIdx.x | threadIdx.y | blockIdx.x | blockIdx.y) != 0) return;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(*mark));
}

}  // namespace beambroker::gpu
