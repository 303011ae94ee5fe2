#pragma once

#include "analysis/azint/bin_map.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

/// The kernels that add pixels to cells give each block a tile of the image. A tile meets few cells, whose sums fit in
/// shared memory however many bins there are.
namespace beambroker::azint {

constexpr uint32_t tile_threads = 256;
constexpr uint32_t most_tile_cells = 144;

/// The cells that a tile keeps in shared memory. Its pixels in other cells go straight to global memory.
struct Window {
    uint32_t first = 0;
    uint32_t count = 0;
};

/// Squares, one for each block of the grid.
struct Tiles {
    dim3 grid;
    uint32_t side_bits;  ///< a side has two to this power of pixels
    const Window* windows;
    uint32_t most_cells;  ///< of any window
};

struct DeviceMap {
    gpu::DeviceArray<uint16_t> cell;
    gpu::DeviceArray<uint32_t> weight;
    gpu::DeviceArray<float> dark;
    gpu::DeviceArray<uint64_t> totals;
    gpu::DeviceArray<Window> windows;
    TableView tables;
    Tiles tiles;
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

    /// With a spare slot after the window's, which is never read.
    static size_t shared_bytes(const Tiles& tiles) { return sizeof(uint32_t) * stride * (tiles.most_cells + 1); }

    /// `totals` are `Sums` arrays of `cells` values.
    __device__ TileSums(uint32_t* shared, const Tiles& tiles, uint64_t* totals, uint32_t cells)
        : shared_{shared}, window_{tiles.windows[blockIdx.y * gridDim.x + blockIdx.x]}, totals_{totals}, cells_{cells} {
        for (uint32_t i = threadIdx.x; i < stride * window_.count; i += tile_threads) shared_[i] = 0;
        __syncthreads();
    }

    __device__ const Window& window() const { return window_; }
    __device__ uint32_t slot_of(uint32_t cell) const { return cell - window_.first; }
    __device__ bool holds(uint32_t cell) const { return slot_of(cell) < window_.count; }
    __device__ uint32_t* extra(uint32_t cell) const { return shared_ + slot_of(cell) * stride; }

    __device__ void add(uint32_t which, uint32_t cell, uint32_t value) const {
        if (!holds(cell)) return add_to(totals_ + which * cells_ + cell, value);
        uint32_t* low = extra(cell) + Extra + 2 * which;
        if (atomicAdd(low, value) > ~value) atomicAdd(low + 1, 1);
    }

    __device__ void subtract(uint32_t which, uint32_t cell, uint32_t value) const {
        if (!holds(cell)) return add_to(totals_ + which * cells_ + cell, -uint64_t{value});
        uint32_t* low = extra(cell) + Extra + 2 * which;
        if (atomicSub(low, value) < value) atomicSub(low + 1, 1);
    }

    __device__ void flush() const {
        __syncthreads();
        for (uint32_t i = threadIdx.x; i < Sums * window_.count; i += tile_threads) {
            const uint32_t cell = window_.first + i / Sums;
            const uint32_t which = i % Sums;
            const uint32_t* low = extra(cell) + Extra + 2 * which;
            const uint64_t sum = uint64_t{low[1]} << 32 | low[0];
            if (sum != 0) add_to(totals_ + which * cells_ + cell, sum);
        }
    }

private:
    uint32_t* shared_;
    Window window_;
    uint64_t* totals_;
    uint32_t cells_;
};

/// Eight neighbouring pixels.
template <class Bits>
struct PixelGroup {
    bool exists;  ///< if not, the rest is another group's
    uint32_t first;
    gpu::Eight<uint16_t> cells;
    gpu::Eight<Bits> pixels;
};

/// Calls `visit(PixelGroup)` for all pixels of the block's tile, with all threads together. Rows start at any
/// alignment, so a group belongs to the tile that has its first pixel.
template <class Bits, class Visit>
__device__ void for_tile_pixels(const Tiles& tiles, const Image& image, const uint16_t* cell_of, const Visit& visit) {
    const uint32_t left = blockIdx.x << tiles.side_bits;
    const uint32_t columns = min(1U << tiles.side_bits, image.width - left);
    const uint32_t bottom = min((blockIdx.y + 1) << tiles.side_bits, image.height);
    const uint32_t row_bits = tiles.side_bits - 3;
    const uint32_t own_row = threadIdx.x >> row_bits;
    const uint32_t own_group = threadIdx.x - (own_row << row_bits);
    for (uint32_t top = blockIdx.y << tiles.side_bits; top < bottom; top += tile_threads >> row_bits) {
        const uint32_t begin = (top + own_row) * image.width + left;
        const uint32_t wanted = (begin + 7) / 8 + own_group;
        const bool exists = top + own_row < bottom && 8 * wanted < begin + columns;
        const uint32_t index = exists ? wanted : 0;
        visit(PixelGroup<Bits>{exists, 8 * index, reinterpret_cast<const gpu::Eight<uint16_t>*>(cell_of)[index],
                               image.as<gpu::Eight<Bits>>()[index]});
    }
}

}  // namespace beambroker::azint
