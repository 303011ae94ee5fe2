#include <cuda_pipeline_primitives.h>

#include "analysis/nufft/device.cuh"

namespace beambroker::nufft {
namespace {

constexpr unsigned widest = 8;
constexpr unsigned powers = WindowTables<float>::most_powers;
constexpr unsigned interpolating_threads = 64;
constexpr size_t most_tile_bytes = 40 * 1024;

/// A kernel's argument, so that the coefficients are operands in constant memory.
struct Plane {
    Geometry geometry;
    uint32_t pitch;  ///< of the tile; 8 more than a multiple of 16, so that two rows under a window share no bank
    float coefficients[widest / 2][powers];  ///< the other cells mirror these
    SortedNodes<float> nodes;
};

template <unsigned width>
__device__ void weigh(const Plane& plane, float offset, float (&weights)[widest]) {
    const float x = fmaf(2, offset, -1);
    const float squared = x * x;
#pragma unroll
    for (unsigned cell = 0; cell < (width + 1) / 2; ++cell) {
        float even = plane.coefficients[cell][powers - 2];
        float odd = plane.coefficients[cell][powers - 1];
#pragma unroll
        for (int power = powers - 4; power >= 0; power -= 2) {
            even = fmaf(even, squared, plane.coefficients[cell][power]);
            odd = fmaf(odd, squared, plane.coefficients[cell][power + 1]);
        }
        weights[width - 1 - cell] = fmaf(-odd, x, even);
        weights[cell] = fmaf(odd, x, even);
    }
}

/// A node's window in its block's tile.
template <unsigned width>
struct Footprint {
    __device__ Footprint(const Plane& plane, const PerAxis<uint32_t>& origin, float2 node) {
        const Place<float> y = place_of(node.x, plane.geometry.fine[1], width);
        const Place<float> x = place_of(node.y, plane.geometry.fine[2], width);
        corner = (y.cell - origin[1]) * plane.pitch + x.cell - origin[2];
        weigh<width>(plane, y.offset, along_y);
        weigh<width>(plane, x.offset, along_x);
    }

    uint32_t corner;
    float along_y[widest] = {};
    float along_x[widest] = {};
};

/// Calls `visit(in the tile, in the grid)` for each pair of cells, with a warp for a row and a lane for a pair. Blocks
/// and the grid are of even length, so no pair is parted by the grid's end.
template <class Visit>
__device__ void for_each_pair(const Plane& plane, const PerAxis<uint32_t>& origin, unsigned warps, const Visit& visit) {
    const Geometry& geometry = plane.geometry;
    const uint32_t rows = geometry.tile_length(1, origin[1]);
    const uint32_t columns = geometry.tile_length(2, origin[2]);
    for (uint32_t x = threadIdx.x % gpu::warp_size * 2; x < columns; x += 2 * gpu::warp_size) {
        const uint32_t column = wrapped(origin[2] + x, geometry.fine[2]);
#pragma unroll 4
        for (uint32_t y = threadIdx.x / gpu::warp_size; y < rows; y += warps)
            visit(y * plane.pitch + x, wrapped(origin[1] + y, geometry.fine[1]) * geometry.fine[2] + column);
    }
}

__device__ void add_pair_atomically(float2* cells, float4 terms) {
#if __CUDA_ARCH__ >= 900
    atomicAdd(reinterpret_cast<float4*>(cells), terms);
#else
    atomicAdd(&cells[0].x, terms.x);
    atomicAdd(&cells[0].y, terms.y);
    atomicAdd(&cells[1].x, terms.z);
    atomicAdd(&cells[1].y, terms.w);
#endif
}

/// The grid is read once, and is marked to leave the cache first. That keeps the values there until their scattered
/// writes have filled whole sectors.
__device__ void start_copying_pair(float2* shared, const float2* global) {
#if __CUDA_ARCH__ >= 800
    uint64_t policy = 0;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;"
                 :
                 : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(shared))), "l"(global), "l"(policy)
                 : "memory");
#else
    *reinterpret_cast<float4*>(shared) = __ldcs(reinterpret_cast<const float4*>(global));
#endif
}

/// A block is one warp, and owns a task and its tile. Each lane works out the weights of one of 32 nodes. Then the
/// warp adds those nodes one by one, a lane owning a column under the window and two of its rows. So the tile needs no
/// atomics, and crowded nodes are as quick as any.
template <unsigned width>
__global__ void __launch_bounds__(gpu::warp_size)
    spread_plane(const __grid_constant__ Plane plane, const float2* __restrict__ values, float2* grids) {
    constexpr unsigned together = 4;
    extern __shared__ float4 plane_memory[];
    // The odd pitches keep the lanes that write them in different banks.
    __shared__ float along_x[gpu::warp_size][widest + 1];
    __shared__ float4 terms[gpu::warp_size][widest / 2 + 1];  // the value, times the weights of rows i and i + 4
    __shared__ alignas(16) uint32_t corners[gpu::warp_size];
    auto* const tile = reinterpret_cast<float2*>(plane_memory);

    const Geometry& geometry = plane.geometry;
    const Task task = plane.nodes.tasks[blockIdx.x];
    const PerAxis<uint32_t> origin = geometry.origin_of(task.block);
    const unsigned lane = threadIdx.x;
    const unsigned column = lane % widest;
    const unsigned row = lane / widest;
    float2* const upper = tile + row * plane.pitch + column;
    float2* const lower = upper + widest / 2 * plane.pitch;
    const bool has_upper = column < width && row < width;
    const bool has_lower = column < width && row + widest / 2 < width;

    for (size_t member = blockIdx.y; member < geometry.batch; member += gridDim.y) {
        const float2* const own = values + geometry.values_start(member, plane.nodes.count);
        // Lanes beyond the last node repeat it, with a value of 0.
        const auto node_at = [&](uint32_t i) {
            return __ldcs(reinterpret_cast<const float2*>(plane.nodes.coordinates) + task.first +
                          min(i, task.count - 1));
        };
        const auto value_at = [&](uint32_t i) {
            return i < task.count ? own[__ldcs(plane.nodes.order + task.first + i) * geometry.node_stride] : float2{};
        };
        float2 node = node_at(lane);
        float2 value = value_at(lane);
        for (uint32_t i = lane; i < geometry.tile_length(1) * plane.pitch / 2; i += gpu::warp_size)
            plane_memory[i] = {};

        for (uint32_t first = 0; first < task.count; first += gpu::warp_size) {
            const Footprint<width> window{plane, origin, node};
            corners[lane] = window.corner;
#pragma unroll
            for (unsigned i = 0; i < width; ++i) along_x[lane][i] = window.along_x[i];
#pragma unroll
            for (unsigned i = 0; i < widest / 2; ++i) {
                const float above = window.along_y[i];
                const float below = window.along_y[i + widest / 2];
                terms[lane][i] = {above * value.x, above * value.y, below * value.x, below * value.y};
            }
            node = node_at(first + gpu::warp_size + lane);
            value = value_at(first + gpu::warp_size + lane);
            __syncwarp();

            for (uint32_t next = 0; next < min(gpu::warp_size, task.count - first); next += together) {
                const uint4 four = *reinterpret_cast<const uint4*>(corners + next);
                const uint32_t corner[together] = {four.x, four.y, four.z, four.w};
                float weight[together];
                float4 term[together];
#pragma unroll
                for (unsigned i = 0; i < together; ++i) {
                    weight[i] = along_x[next + i][min(column, width - 1)];
                    term[i] = terms[next + i][row];
                }
#pragma unroll
                for (unsigned i = 0; i < together; ++i) {
                    const float2 above = has_upper ? upper[corner[i]] : float2{};
                    const float2 below = has_lower ? lower[corner[i]] : float2{};
                    if (has_upper)
                        upper[corner[i]] = {fmaf(weight[i], term[i].x, above.x), fmaf(weight[i], term[i].y, above.y)};
                    if (has_lower)
                        lower[corner[i]] = {fmaf(weight[i], term[i].z, below.x), fmaf(weight[i], term[i].w, below.y)};
                    __syncwarp();
                }
            }
        }

        for_each_pair(plane, origin, 1, [&](uint32_t in_tile, uint32_t in_grid) {
            const float4 sums = plane_memory[in_tile / 2];
            if (sums.x != 0 || sums.y != 0 || sums.z != 0 || sums.w != 0)
                add_pair_atomically(grids + member * geometry.cells + in_grid, sums);
        });
        __syncwarp();
    }
}

/// A block owns a task, and copies its tile to shared memory. A thread owns a node.
template <unsigned width>
__global__ void __launch_bounds__(interpolating_threads)
    interpolate_plane(const __grid_constant__ Plane plane, const float2* __restrict__ grids, float2* values) {
    extern __shared__ float4 plane_memory[];
    auto* const tile = reinterpret_cast<float2*>(plane_memory);
    const Geometry& geometry = plane.geometry;
    const Task task = plane.nodes.tasks[blockIdx.x];
    const PerAxis<uint32_t> origin = geometry.origin_of(task.block);
    const auto* const nodes = reinterpret_cast<const float2*>(plane.nodes.coordinates) + task.first;

    for (size_t member = blockIdx.y; member < geometry.batch; member += gridDim.y) {
        float2* const own = values + geometry.values_start(member, plane.nodes.count);
        for_each_pair(plane, origin, blockDim.x / gpu::warp_size, [&](uint32_t in_tile, uint32_t in_grid) {
            start_copying_pair(tile + in_tile, grids + member * geometry.cells + in_grid);
        });
        __pipeline_commit();
        float2 node = __ldcs(nodes + min(threadIdx.x, task.count - 1));
        __pipeline_wait_prior(0);
        __syncthreads();

        for (uint32_t i = threadIdx.x; i < task.count; i += blockDim.x) {
            const uint32_t index = __ldcs(plane.nodes.order + task.first + i);
            const Footprint<width> window{plane, origin, node};
            node = __ldcs(nodes + min(i + blockDim.x, task.count - 1));
            float2 sum{};
#pragma unroll
            for (unsigned y = 0; y < width; ++y) {
                float2 part{};
#pragma unroll
                for (unsigned x = 0; x < width; ++x) {
                    const float2 cell = tile[window.corner + y * plane.pitch + x];
                    part = {fmaf(window.along_x[x], cell.x, part.x), fmaf(window.along_x[x], cell.y, part.y)};
                }
                sum = {fmaf(window.along_y[y], part.x, sum.x), fmaf(window.along_y[y], part.y, sum.y)};
            }
            own[index * geometry.node_stride] = sum;
        }
        __syncthreads();
    }
}

size_t pitch_of(const Geometry& geometry) {
    return (size_t{geometry.tile_length(2)} + 7) / 16 * 16 + 8;
}

size_t tile_bytes_of(const Geometry& geometry) {
    return geometry.tile_length(1) * pitch_of(geometry) * sizeof(float2);
}

template <unsigned width>
class PlaneConvolver final : public Convolver<float> {
public:
    PlaneConvolver(const gpu::Stream& stream, const Geometry& geometry, const WindowTables<float>& tables)
        : stream_{stream}, plane_{geometry, static_cast<uint32_t>(pitch_of(geometry)), {}, {}} {
        for (unsigned cell = 0; cell < widest / 2; ++cell) {
            for (unsigned power = 0; power < tables.powers; ++power)
                plane_.coefficients[cell][power] = tables.rows[power * tables.pitch + cell];
        }
    }

    void set_nodes(const SortedNodes<float>& nodes) override { plane_.nodes = nodes; }

    void spread(const float2* values, float2* grid) const override {
        spread_plane<width>
            <<<blocks(), gpu::warp_size, tile_bytes_of(plane_.geometry), stream_.get()>>>(plane_, values, grid);
        gpu::check_launch("spreading");
    }

    void interpolate(const float2* grid, float2* values) const override {
        interpolate_plane<width>
            <<<blocks(), interpolating_threads, tile_bytes_of(plane_.geometry), stream_.get()>>>(plane_, grid, values);
        gpu::check_launch("interpolating");
    }

private:
    dim3 blocks() const { return {plane_.nodes.task_count, members_at_once(plane_.geometry)}; }

    const gpu::Stream& stream_;
    Plane plane_;
};

template <unsigned width = widest>
std::unique_ptr<Convolver<float>> make_for_width(const gpu::Stream& stream, const Geometry& geometry,
                                                 const WindowTables<float>& tables) {
    if (geometry.width == width) return std::make_unique<PlaneConvolver<width>>(stream, geometry, tables);
    if constexpr (width > 2) {
        return make_for_width<width - 1>(stream, geometry, tables);
    } else {
        return nullptr;
    }
}

}  // namespace

std::unique_ptr<Convolver<float>> make_plane_convolver(const gpu::Stream& stream, const Layout& layout,
                                                       const WindowTables<float>& tables) {
    const Geometry geometry{layout};
    const bool suits = geometry.dimensions == 2 && layout.precompute == Precompute::polynomial &&
                       geometry.block[2] % 2 == 0 && tile_bytes_of(geometry) <= most_tile_bytes;
    return suits ? make_for_width(stream, geometry, tables) : nullptr;
}

}  // namespace beambroker::nufft
