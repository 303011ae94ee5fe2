#pragma once

#include "analysis/azint/bin_map.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

/// The kernels that add pixels to cells give each block a tile of the image. A tile meets few cells, whose sums fit in
/// shared memory however many bins there are.
namespace beambroker::azint {

constexpr uint32_t tile_width = 8 * gpu::warp_size;
constexpr uint32_t tile_height = 128;
constexpr uint32_t tile_threads = 256;
constexpr uint32_t most_tile_cells = 144;

/// The cells that a tile keeps in shared memory. Its pixels in other cells go straight to global memory.
struct Window {
    uint32_t first = 0;
    uint32_t count = 0;
};

struct DeviceMap {
    gpu::DeviceArray<uint16_t> cell;
    gpu::DeviceArray<uint32_t> weight;
    gpu::DeviceArray<float> dark;
    gpu::DeviceArray<uint64_t> totals;
    gpu::DeviceArray<Window> windows;
    TableView tables;
    dim3 tiles;
};

__device__ inline void add_to(uint64_t* sum, uint64_t value) {
    atomicAdd(reinterpret_cast<gpu::Atomic64*>(sum), value);
}

/// A block's sums: for each cell of its window `Extra` words of the kernel's own, and `Sums` sums. Shared memory has no
/// native 64-bit addition, so there a sum is two words and a carry. All threads construct and flush it together.
template <uint32_t Sums, uint32_t Extra>
class TileSums {
public:
    static constexpr uint32_t stride = (Extra + 2 * Sums) | 1;  // odd, to spread neighbouring cells over the banks
    static constexpr uint32_t words = stride * most_tile_cells;

    /// `totals` are `Sums` arrays of `cells` values.
    __device__ TileSums(uint32_t* shared, const Window* windows, uint64_t* totals, uint32_t cells)
        : shared_{shared}, window_{windows[blockIdx.y * gridDim.x + blockIdx.x]}, totals_{totals}, cells_{cells} {
        for (uint32_t i = threadIdx.x; i < stride * window_.count; i += tile_threads) shared_[i] = 0;
        __syncthreads();
    }

    __device__ uint32_t slots() const { return window_.count; }
    __device__ uint32_t slot_of(uint32_t cell) const { return cell - window_.first; }
    __device__ bool holds(uint32_t cell) const { return slot_of(cell) < slots(); }
    __device__ uint32_t* extra(uint32_t cell) const { return shared_ + slot_of(cell) * stride; }

    __device__ void add(uint32_t which, uint32_t cell, uint32_t value) const {
        if (!holds(cell)) return add_to(totals_ + which * cells_ + cell, value);
        uint32_t* low = extra(cell) + Extra + 2 * which;
        if (atomicAdd(low, value) > ~value) atomicAdd(low + 1, 1);
    }

    /// A warp takes a cell at a time. `first_sum(cell)`, which all its lanes call, gives more to add to sum 0.
    template <class FirstSum>
    __device__ void flush(const FirstSum& first_sum) const {
        __syncthreads();
        const uint32_t lane = threadIdx.x % gpu::warp_size;
        for (uint32_t slot = threadIdx.x / gpu::warp_size; slot < window_.count;
             slot += tile_threads / gpu::warp_size) {
            const uint32_t cell = window_.first + slot;
            const uint32_t more = first_sum(cell);
            if (lane >= Sums) continue;
            const uint32_t* low = extra(cell) + Extra + 2 * lane;
            const uint64_t sum = (uint64_t{low[1]} << 32 | low[0]) + (lane == 0 ? more : 0);
            if (sum != 0) add_to(totals_ + lane * cells_ + cell, sum);
        }
    }

private:
    uint32_t* shared_;
    Window window_;
    uint64_t* totals_;
    uint32_t cells_;
};

/// Calls `visit(first_pixel, cells, pixels)` for all pixels of the block. A warp takes a row of the tile at a time,
/// and a thread eight pixels of it. Rows start at any alignment, so each eight belong to the tile that has their first.
template <class Bits, class Visit>
__device__ void for_tile_pixels(const Image& image, const uint16_t* cell_of, const Visit& visit) {
    const uint32_t left = blockIdx.x * tile_width;
    const uint32_t right = min(left + tile_width, image.width);
    const uint32_t bottom = min((blockIdx.y + 1) * tile_height, image.height);
    constexpr uint32_t step = tile_threads / gpu::warp_size;
    struct Group {
        uint32_t first;
        bool exists;
        gpu::Eight<uint16_t> cells;
        gpu::Eight<Bits> pixels;
    };
    const auto load = [&](uint32_t y) {
        const uint32_t index = (y * image.width + left + 7) / 8 + threadIdx.x % gpu::warp_size;
        Group group{8 * index, y < bottom && 8 * index < y * image.width + right, {}, {}};
        if (group.exists) {
            group.cells = reinterpret_cast<const gpu::Eight<uint16_t>*>(cell_of)[index];
            group.pixels = image.as<gpu::Eight<Bits>>()[index];
        }
        return group;
    };
    uint32_t y = blockIdx.y * tile_height + threadIdx.x / gpu::warp_size;
    for (Group next = load(y); y < bottom; y += step) {
        const Group group = next;
        next = load(y + step);
        if (group.exists) visit(group.first, group.cells, group.pixels);
    }
}

}  // namespace beambroker::azint
