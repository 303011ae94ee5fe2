#include <cub/block/block_scan.cuh>

#include "analysis/nufft/device.cuh"
#include "analysis/nufft/engine.hpp"

namespace beambroker::nufft {
namespace {

constexpr unsigned sort_threads = 256;
constexpr uint32_t nodes_in_task = 512;

/// What the host must hear of a sort. It begins as zeros.
struct Tally {
    uint32_t nodes;  ///< with `tasks`, one 64-bit counter
    uint32_t tasks;
    uint32_t first_bad_inverted;
    uint32_t unused;
};
constexpr size_t tally_words = sizeof(Tally) / sizeof(uint32_t);

template <class Real>
__device__ bool is_sound(const Geometry& geometry, const Real* node) {
    bool sound = true;
    for (uint32_t axis = 0; axis < geometry.dimensions; ++axis) sound &= is_coordinate(node[axis]);
    return sound;
}

/// A thread owns a node, and finds its rank in its block. Neighbours are often in one block, and share an atomic.
template <class Real>
__global__ void __launch_bounds__(sort_threads)
    rank_nodes(Geometry geometry, const Real* nodes, uint32_t count, uint32_t* counts, uint32_t* ranks, Tally* tally) {
    const uint32_t index = gpu::thread_in_grid();
    const Real* const node = nodes + size_t{index} * geometry.dimensions;
    const bool sound = index < count && is_sound(geometry, node);
    if (index < count && !sound) atomicMax(&tally->first_bad_inverted, ~index);
    const unsigned counted = __ballot_sync(gpu::whole_warp, sound);
    if (!sound) return;
    const uint32_t block = geometry.block_of(node);
    const unsigned peers = __match_any_sync(counted, block);
    const unsigned before = __popc(peers & ((1U << threadIdx.x % gpu::warp_size) - 1));
    const uint32_t start = before == 0 ? atomicAdd(counts + block, __popc(peers)) : 0;
    ranks[index] = __shfl_sync(counted, start, __ffs(peers) - 1) + before;
}

/// A thread owns a block. It claims room for its nodes and tasks, and turns its count into where the nodes start.
__global__ void __launch_bounds__(sort_threads)
    make_tasks(uint32_t blocks, uint32_t* counts, Task* tasks, Tally* tally) {
    using Scan = cub::BlockScan<gpu::Atomic64, sort_threads>;
    __shared__ Scan::TempStorage storage;
    __shared__ gpu::Atomic64 claimed;
    const uint32_t block = gpu::thread_in_grid();
    const uint32_t count = block < blocks ? counts[block] : 0;
    const uint32_t parts = gpu::divide_up(count, nodes_in_task);
    gpu::Atomic64 before = 0;
    gpu::Atomic64 total = 0;
    Scan{storage}.ExclusiveSum(gpu::Atomic64{parts} << 32 | count, before, total);
    if (threadIdx.x == 0) claimed = atomicAdd(reinterpret_cast<gpu::Atomic64*>(tally), total);
    __syncthreads();
    if (count == 0) return;
    const auto first = static_cast<uint32_t>(claimed + before);
    counts[block] = first;
    Task* const own = tasks + ((claimed + before) >> 32);
    for (uint32_t part = 0; part < parts; ++part)
        own[part] = {block, first + part * nodes_in_task, min(nodes_in_task, count - part * nodes_in_task)};
}

/// A thread owns a node.
template <class Real>
__global__ void __launch_bounds__(sort_threads)
    place_nodes(Geometry geometry, const Real* nodes, uint32_t count, const uint32_t* starts, const uint32_t* ranks,
                Real* coordinates, uint32_t* order) {
    const uint32_t index = gpu::thread_in_grid();
    const Real* const node = nodes + size_t{index} * geometry.dimensions;
    if (index >= count || !is_sound(geometry, node)) return;
    const size_t place = starts[geometry.block_of(node)] + ranks[index];
    order[place] = index;
    if (geometry.dimensions == 2) {
        reinterpret_cast<Pair<Real>*>(coordinates)[place] = {node[0], node[1]};
        return;
    }
    for (uint32_t axis = 0; axis < geometry.dimensions; ++axis)
        coordinates[place * geometry.dimensions + axis] = node[axis];
}

}  // namespace

template <class Real>
Sorter<Real>::Sorter(const gpu::Stream& stream, const Geometry& geometry)
    : stream_{stream},
      geometry_{geometry},
      counters_{stream, tally_words + geometry.block_count()},
      tally_{tally_words} {}

template <class Real>
SortedNodes<Real> Sorter<Real>::sort(const Real* nodes, uint32_t count) {
    const uint32_t blocks = geometry_.block_count();
    make_room(stream_, ranks_, count);
    make_room(stream_, order_, count);
    make_room(stream_, coordinates_, size_t{count} * geometry_.dimensions);
    make_room(stream_, tasks_, size_t{std::min(blocks, count)} + count / nodes_in_task);

    auto* const tally = reinterpret_cast<Tally*>(counters_.data());
    uint32_t* const counts = counters_.data() + tally_words;
    stream_.zero(counters_.data(), counters_.bytes());
    const unsigned for_nodes = gpu::divide_up(count, sort_threads);
    rank_nodes<<<for_nodes, sort_threads, 0, stream_.get()>>>(geometry_, nodes, count, counts, ranks_.data(), tally);
    make_tasks<<<gpu::divide_up(blocks, sort_threads), sort_threads, 0, stream_.get()>>>(blocks, counts, tasks_.data(),
                                                                                         tally);
    place_nodes<<<for_nodes, sort_threads, 0, stream_.get()>>>(geometry_, nodes, count, counts, ranks_.data(),
                                                               coordinates_.data(), order_.data());
    gpu::check_launch("sorting nodes");
    stream_.copy(tally_.data(), tally, sizeof(Tally));
    stream_.wait();

    const auto& found = *reinterpret_cast<const Tally*>(tally_.data());
    if (found.first_bad_inverted != 0) {
        const size_t index = ~found.first_bad_inverted;
        PerAxis<Real> node{};
        stream_.copy(node.data(), nodes + index * geometry_.dimensions, geometry_.dimensions * sizeof(Real));
        stream_.wait();
        refuse_node(index, node.data(), geometry_.dimensions);
    }
    return {coordinates_.data(), order_.data(), count, tasks_.data(), found.tasks};
}

template class Sorter<float>;
template class Sorter<double>;

}  // namespace beambroker::nufft
