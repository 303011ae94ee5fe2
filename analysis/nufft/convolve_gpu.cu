#include "analysis/nufft/device.cuh"

namespace beambroker::nufft {
namespace {

constexpr unsigned node_threads = 128;
/// Nodes whose weights are in shared memory at a time.
constexpr unsigned staged = 32;

/// All that a kernel knows, but for the arrays that it works on.
template <class Real>
struct Problem {
    Geometry geometry;
    WindowView<Real> window;
    SortedNodes<Real> nodes{};
    const Real* tensor = nullptr;  ///< [node, axis that the transform has, cell]
    const Real* full = nullptr;    ///< [node, z, y, x]

    __device__ Place<Real> place(size_t node, uint32_t axis) const {
        return geometry.place(nodes.coordinates + node * geometry.dimensions, axis);
    }

    __device__ Real weight(size_t node, uint32_t axis, uint32_t cell, Real offset) const {
        if (axis < geometry.first_axis()) return 1;
        if (tensor == nullptr) return window.weight(cell, offset);
        return tensor[(node * geometry.dimensions + axis - geometry.first_axis()) * geometry.width + cell];
    }
};

/// A thread owns a stored weight.
template <class Real>
__global__ void store_weights(Problem<Real> problem, bool full, uint32_t per_node, Real* stored) {
    const Geometry& geometry = problem.geometry;
    for (size_t at = gpu::thread_in_grid(); at < size_t{problem.nodes.count} * per_node; at += gpu::threads_in_grid()) {
        const size_t node = at / per_node;
        const auto weight = [&](uint32_t axis, uint32_t cell) {
            return problem.weight(node, axis, cell, problem.place(node, axis).offset);
        };
        const auto row = static_cast<uint32_t>(at % per_node) / geometry.width;
        const auto x = static_cast<uint32_t>(at % per_node) % geometry.width;
        stored[at] = full ? weight(0, row / geometry.width) * weight(1, row % geometry.width) * weight(2, x)
                          : weight(geometry.first_axis() + row, x);
    }
}

template <class Real>
__device__ void add_atomically(Pair<Real>* cell, Real real, Real imaginary) {
    atomicAdd(&cell->x, real);
    atomicAdd(&cell->y, imaginary);
}

/// A block owns a task, and takes its nodes one by one. A thread owns one x and y under the window, and every z, so
/// the tile in shared memory needs no atomics. Where a tile would not fit there, `tile_size` is 0 and the grid gets
/// every term.
template <class Real>
__global__ void __launch_bounds__(max_width* max_width)
    spread_tasks(Problem<Real> problem, uint32_t tile_size, const Pair<Real>* all_values, Pair<Real>* grids) {
    extern __shared__ double2 memory[];
    __shared__ Pair<Real> values[staged];
    __shared__ uint32_t cells[staged][max_dimensions];
    auto* const tile = reinterpret_cast<Pair<Real>*>(memory);
    auto* const weights = reinterpret_cast<Real*>(tile + tile_size);  // [staged, axis, cell]

    const Geometry& geometry = problem.geometry;
    const uint32_t width = geometry.width;
    const Task task = problem.nodes.tasks[blockIdx.x];
    const PerAxis<uint32_t> origin = geometry.origin_of(task.block);
    const uint32_t rows = geometry.tile_length(1, origin[1]);
    const uint32_t columns = geometry.tile_length(2, origin[2]);
    const uint32_t tile_used = tile_size == 0 ? 0 : geometry.tile_length(0, origin[0]) * rows * columns;
    const uint32_t x = threadIdx.x % width;
    const uint32_t y = threadIdx.x / width;
    const uint32_t planes = y < geometry.widths[1] ? geometry.widths[0] : 0;

    for (size_t member = blockIdx.y; member < geometry.batch; member += gridDim.y) {
        const Pair<Real>* const own = all_values + geometry.values_start(member, problem.nodes.count);
        Pair<Real>* const grid = grids + member * geometry.cells;
        const auto in_grid = [&](uint32_t at_z, uint32_t at_y, uint32_t at_x) {
            return grid + geometry.row_start(origin[0] + at_z, origin[1] + at_y) +
                   wrapped(origin[2] + at_x, geometry.fine[2]);
        };
        for (uint32_t i = threadIdx.x; i < tile_used; i += blockDim.x) tile[i] = {};

        for (size_t first = task.first; first < task.first + task.count; first += staged) {
            const uint32_t count = min(staged, static_cast<uint32_t>(task.first + task.count - first));
            if (const uint32_t i = threadIdx.x; i < count) {
                values[i] = own[problem.nodes.order[first + i] * geometry.node_stride];
#pragma unroll
                for (uint32_t axis = 0; axis < max_dimensions; ++axis) {
                    const Place<Real> place = problem.place(first + i, axis);
                    cells[i][axis] = place.cell - origin[axis];
                    for (uint32_t cell = 0; cell < geometry.widths[axis] && problem.full == nullptr; ++cell)
                        weights[(i * 3 + axis) * width + cell] = problem.weight(first + i, axis, cell, place.offset);
                }
            }
            __syncthreads();
            for (uint32_t i = 0; i < count; ++i) {
                const Real* const along = weights + i * 3 * width;
                for (uint32_t z = 0; z < planes; ++z) {
                    const Real weight =
                        problem.full == nullptr
                            ? along[z] * along[width + y] * along[2 * width + x]
                            : problem.full[(first + i) * geometry.footprint() + (z * width + y) * width + x];
                    if (tile_size == 0) {
                        add_atomically(in_grid(cells[i][0] + z, cells[i][1] + y, cells[i][2] + x), weight * values[i].x,
                                       weight * values[i].y);
                    } else {
                        Pair<Real>& sum =
                            tile[((cells[i][0] + z) * rows + cells[i][1] + y) * columns + cells[i][2] + x];
                        sum = {fma(weight, values[i].x, sum.x), fma(weight, values[i].y, sum.y)};
                    }
                }
                __syncthreads();
            }
        }

        for (uint32_t i = threadIdx.x; i < tile_used; i += blockDim.x) {
            if (tile[i].x != 0 || tile[i].y != 0)
                add_atomically(in_grid(i / columns / rows, i / columns % rows, i % columns), tile[i].x, tile[i].y);
        }
    }
}

/// A thread owns a node. Its neighbours in the sorted order read the same cells, which the cache therefore has.
template <class Real>
__global__ void __launch_bounds__(node_threads)
    interpolate_nodes(Problem<Real> problem, const Pair<Real>* __restrict__ grids, Pair<Real>* values) {
    const Geometry& geometry = problem.geometry;
    const size_t node = gpu::thread_in_grid();
    if (node >= problem.nodes.count) return;
    PerAxis<uint32_t> first;
    Real weights[max_dimensions][max_width];
#pragma unroll
    for (uint32_t axis = 0; axis < max_dimensions; ++axis) {
        const Place<Real> place = problem.place(node, axis);
        first[axis] = place.cell;
        for (uint32_t cell = 0; cell < geometry.widths[axis]; ++cell)
            weights[axis][cell] = problem.full == nullptr ? problem.weight(node, axis, cell, place.offset) : 1;
    }
    for (size_t member = blockIdx.y; member < geometry.batch; member += gridDim.y) {
        Pair<Real> sum{};
        for (uint32_t z = 0; z < geometry.widths[0]; ++z) {
            for (uint32_t y = 0; y < geometry.widths[1]; ++y) {
                const Pair<Real>* const row =
                    grids + member * geometry.cells + geometry.row_start(first[0] + z, first[1] + y);
                const Real* const along_x = problem.full == nullptr ? weights[2]
                                                                    : problem.full + node * geometry.footprint() +
                                                                          (z * geometry.width + y) * geometry.width;
                Pair<Real> part{};
                for (uint32_t x = 0; x < geometry.width; ++x) {
                    const Pair<Real> cell = row[wrapped(first[2] + x, geometry.fine[2])];
                    part = {fma(along_x[x], cell.x, part.x), fma(along_x[x], cell.y, part.y)};
                }
                const Real factor = weights[0][z] * weights[1][y];
                sum = {fma(factor, part.x, sum.x), fma(factor, part.y, sum.y)};
            }
        }
        values[geometry.values_start(member, problem.nodes.count) + problem.nodes.order[node] * geometry.node_stride] =
            sum;
    }
}

template <class Real>
class AnyConvolver final : public Convolver<Real> {
public:
    AnyConvolver(const gpu::Stream& stream, const Layout& layout, const WindowTables<Real>& tables)
        : stream_{stream},
          precompute_{layout.precompute},
          rows_{stream, tables.rows},
          problem_{Geometry{layout}, {rows_.data(), tables.pitch, tables.powers}} {
        int most_bytes = 0;
        gpu::check(cudaDeviceGetAttribute(&most_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, stream.device()),
                   "examining the device");
        most_bytes -= 1024;  // the kernel's own arrays
        // The limit is the kernel's, not the plan's, so every plan sets the same.
        gpu::check(cudaFuncSetAttribute(spread_tasks<Real>, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes),
                   "allowing shared memory");
        const Geometry& geometry = problem_.geometry;
        const size_t size = size_t{geometry.tile_length(0)} * geometry.tile_length(1) * geometry.tile_length(2);
        if (shared_bytes(size) <= static_cast<size_t>(most_bytes)) tile_size_ = static_cast<uint32_t>(size);
    }

    void set_nodes(const SortedNodes<Real>& nodes) override {
        problem_.nodes = nodes;
        problem_.tensor = problem_.full = nullptr;
        const bool full = precompute_ == Precompute::full;
        if (!full && precompute_ != Precompute::tensor) return;
        const Geometry& geometry = problem_.geometry;
        const uint32_t per_node = full ? geometry.footprint() : geometry.dimensions * geometry.width;
        const size_t size = size_t{nodes.count} * per_node;
        make_room(stream_, stored_, size);
        store_weights<<<gpu::blocks_for(stream_, size, 256, 16), 256, 0, stream_.get()>>>(problem_, full, per_node,
                                                                                          stored_.data());
        gpu::check_launch("storing weights");
        (full ? problem_.full : problem_.tensor) = stored_.data();
    }

    void spread(const Pair<Real>* values, Pair<Real>* grid) const override {
        const Geometry& geometry = problem_.geometry;
        const dim3 blocks{problem_.nodes.task_count, members_at_once(geometry)};
        const unsigned threads = gpu::divide_up(geometry.widths[1] * geometry.width, gpu::warp_size) * gpu::warp_size;
        spread_tasks<<<blocks, threads, shared_bytes(tile_size_), stream_.get()>>>(problem_, tile_size_, values, grid);
        gpu::check_launch("spreading");
    }

    void interpolate(const Pair<Real>* grid, Pair<Real>* values) const override {
        const dim3 blocks{gpu::divide_up(problem_.nodes.count, node_threads), members_at_once(problem_.geometry)};
        interpolate_nodes<<<blocks, node_threads, 0, stream_.get()>>>(problem_, grid, values);
        gpu::check_launch("interpolating");
    }

private:
    size_t shared_bytes(size_t tile_size) const {
        return tile_size * sizeof(Pair<Real>) + staged * max_dimensions * problem_.geometry.width * sizeof(Real);
    }

    const gpu::Stream& stream_;
    Precompute precompute_;
    gpu::DeviceArray<Real> rows_;
    gpu::DeviceArray<Real> stored_;
    Problem<Real> problem_;
    uint32_t tile_size_ = 0;
};

}  // namespace

template <class Real>
std::unique_ptr<Convolver<Real>> make_convolver(const gpu::Stream& stream, const Layout& layout,
                                                const WindowTables<Real>& tables) {
    return std::make_unique<AnyConvolver<Real>>(stream, layout, tables);
}

template std::unique_ptr<Convolver<float>> make_convolver(const gpu::Stream&, const Layout&,
                                                          const WindowTables<float>&);
template std::unique_ptr<Convolver<double>> make_convolver(const gpu::Stream&, const Layout&,
                                                           const WindowTables<double>&);

}  // namespace beambroker::nufft
