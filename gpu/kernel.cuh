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

}  // namespace beambroker::gpu
