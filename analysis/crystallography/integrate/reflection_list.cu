#include "analysis/crystallography/index/settings.hpp"
#include "analysis/crystallography/integrate/reflection_list.cuh"
#include "gpu/kernel.cuh"

namespace beambroker::integration {
namespace {

constexpr size_t least_capacity = 1 << 14;
constexpr unsigned most_row_blocks = 1024;
/// A row that grazes the sphere has many points, for which all others would wait.
constexpr int parts_of_a_row = 4;

struct Lattices {
    StillPrediction at[IndexSettings::most_lattices];
};

// In both kernels of the prediction, a block is one warp and blockIdx.y is the lattice. A thread owns a part of a row,
// or if there are too many for that, a run of rows.

template <class Take>
__device__ void for_own_reflections(const Lattices& lattices, const Take& take) {
    const StillPrediction& lattice = lattices.at[blockIdx.y];
    const int parts = lattice.rows() * parts_of_a_row <= gpu::threads_in_grid() ? parts_of_a_row : 1;
    const uint64_t each = (lattice.rows() + gpu::threads_in_grid() - 1) / gpu::threads_in_grid();
    const uint64_t first = each * (gpu::thread_in_grid() / parts);
    lattice.for_each_reflection(
        {first, std::min(first + each, lattice.rows()), static_cast<int>(gpu::thread_in_grid() % parts), parts}, take);
}

__device__ unsigned block_in_grid() {
    return blockIdx.y * gridDim.x + blockIdx.x;
}

/// The sums of these do not overflow.
__device__ uint32_t at_most_all(uint32_t count) {
    return min(count, uint32_t{most_reflections});
}

__device__ void store(const ReflectionList::View& list, uint32_t index, const Reflection& reflection) {
    list.reflections[index] = reflection;
    list.places[index] = {reflection.x_px, reflection.y_px};
    list.seen[index] = false;
}

__global__ void __launch_bounds__(gpu::warp_size)
    count_kernel(const __grid_constant__ Lattices lattices, uint32_t* of_threads, uint32_t* of_blocks) {
    uint32_t count = 0;
    for_own_reflections(lattices, [&](const Reflection& /*reflection*/) { count = at_most_all(count + 1); });
    of_threads[block_in_grid() * gpu::warp_size + threadIdx.x] = count;
    const uint32_t of_block = at_most_all(gpu::warp_sum(count));
    if (threadIdx.x == 0) of_blocks[block_in_grid()] = of_block;
}

__global__ void __launch_bounds__(gpu::warp_size)
    predict_kernel(const __grid_constant__ Lattices lattices, const uint32_t* of_threads, const uint32_t* of_blocks,
                   const ReflectionList::View list, uint32_t* wanted) {
    uint32_t index = 0;
    for (unsigned block = threadIdx.x; block < block_in_grid(); block += gpu::warp_size) index += of_blocks[block];
    index = gpu::warp_sum(index);
    const uint32_t own = of_threads[block_in_grid() * gpu::warp_size + threadIdx.x];
    for (unsigned lane = 0; lane < gpu::warp_size; ++lane) {
        const uint32_t others = __shfl_sync(gpu::whole_warp, own, lane);
        index += lane < threadIdx.x ? others : 0;
    }
    if (block_in_grid() + 1 == gridDim.x * gridDim.y && threadIdx.x + 1 == gpu::warp_size) {
        *wanted = at_most_all(index + own);
        *list.count = min(index + own, list.capacity);
    }
    if (own == 0) return;
    for_own_reflections(lattices, [&](const Reflection& reflection) {
        if (index < list.capacity) store(list, index++, reflection);
    });
}

/// A thread owns a reflection.
__global__ void adopt_kernel(const ReflectionList::View list, uint32_t count) {
    const unsigned own = gpu::thread_in_grid();
    if (own == 0) *list.count = count;
    if (own < count) store(list, own, Reflection{list.reflections[own]});
}

}  // namespace

void ReflectionList::make_room(size_t reflections) {
    const size_t size = std::clamp(2 * reflections, least_capacity, most_reflections);
    gpu::make_room(places_, reflections, size, stream_);
    gpu::make_room(seen_, reflections, size, stream_);
    gpu::make_room(reflections_, reflections, size, stream_);
}

void ReflectionList::predict(std::span<const StillPrediction> lattices) {
    lattices_.assign(lattices.begin(), lattices.end());
    queue_prediction();
}

void ReflectionList::queue_prediction() {
    Lattices all{};
    std::ranges::copy(lattices_, all.at);
    const uint64_t rows = std::ranges::max(lattices_, {}, &StillPrediction::rows).rows();
    const uint64_t pieces = std::min<uint64_t>(rows * parts_of_a_row, most_row_blocks * gpu::warp_size);
    const dim3 blocks{gpu::divide_up(pieces, gpu::warp_size), static_cast<unsigned>(lattices_.size())};
    constexpr size_t most_blocks = most_row_blocks * IndexSettings::most_lattices;
    gpu::make_room(counts_, 1, most_blocks * (gpu::warp_size + 1), stream_);
    uint32_t* const of_blocks = counts_.data() + most_blocks * gpu::warp_size;
    count_kernel<<<blocks, gpu::warp_size, 0, stream_.get()>>>(all, counts_.data(), of_blocks);
    predict_kernel<<<blocks, gpu::warp_size, 0, stream_.get()>>>(all, counts_.data(), of_blocks, view(),
                                                                 wanted_.data());
}

void ReflectionList::adopt(std::span<const Reflection> predicted) {
    constexpr unsigned per_block = 128;
    make_room(predicted.size());
    *wanted_.data() = static_cast<uint32_t>(predicted.size());
    if (!predicted.empty()) stream_.copy(reflections_.data(), predicted.data(), predicted.size_bytes());
    adopt_kernel<<<gpu::divide_up(size() + 1, per_block), per_block, 0, stream_.get()>>>(view(), size());
}

bool ReflectionList::predicts_again() {
    if (size() <= reflections_.size()) return false;
    make_room(size());
    queue_prediction();
    return true;
}

}  // namespace beambroker::integration
