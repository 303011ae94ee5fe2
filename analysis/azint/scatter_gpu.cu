#include "analysis/azint/scatter_gpu.cuh"

namespace beambroker::azint {
namespace {

struct Job {
    Refinement memory;
    Image image;
    Tiles tiles;
};

using ScatterSums = TileSums<scatter_words, 0>;

enum class GroupStep { measure_first, measure, take_scatter, narrow };

/// A thread owns a group.
__global__ void group_kernel(const __grid_constant__ Refinement memory, GroupStep step, double sigmas) {
    const uint32_t group = gpu::thread_in_grid();
    if (group >= memory.groups) return;
    switch (step) {
        case GroupStep::take_scatter: return memory.take_scatter(group);
        case GroupStep::narrow: return memory.narrow(group, sigmas);
        default: return memory.measure(group, step == GroupStep::measure_first);
    }
}

template <class Bits, class Visit>
__device__ void for_valid_pixels(const Job& job, const Visit& visit) {
    for_tile_pixels<Bits>(job.tiles, job.image, job.memory.tables.cell, [&](const PixelGroup<Bits>& group) {
        if (!group.exists) return;
#pragma unroll
        for (uint32_t i = 0; i < 8; ++i) {
            if (group.cells.at[i] == no_cell || !job.image.range.contains(group.pixels.at[i])) continue;
            visit(group.first + i, group.cells.at[i], job.image.range.value(group.pixels.at[i]));
        }
    });
}

/// A block owns a tile.
template <class Bits>
__global__ void __launch_bounds__(tile_threads) scatter_kernel(const __grid_constant__ Job job) {
    extern __shared__ uint32_t words[];
    const ScatterSums sums{words, job.tiles, job.memory.scatter, job.memory.tables.cells};
    for_valid_pixels<Bits>(job, [&](uint32_t pixel, uint32_t cell, int64_t value) {
        job.memory.add_scatter(pixel, cell, value, [&](uint32_t word, uint32_t part) { sums.add(word, cell, part); });
    });
    sums.flush();
}

/// A block owns a tile. Few pixels are discarded, so they go straight to global memory.
template <class Bits>
__global__ void __launch_bounds__(tile_threads) discard_kernel(const __grid_constant__ Job job) {
    const Refinement& memory = job.memory;
    for_valid_pixels<Bits>(job, [&](uint32_t pixel, uint32_t cell, int64_t value) {
        memory.discard(pixel, cell, value, [&](Sum which, uint64_t part) {
            add_to(memory.sums + which * memory.tables.cells + cell, part);
        });
    });
}

struct Steps {
    Job job;
    const gpu::Stream& stream;

    void measure(bool first) const { for_groups(first ? GroupStep::measure_first : GroupStep::measure); }

    void measure_scatter() const {
        stream.zero(job.memory.scatter, sizeof(uint64_t) * scatter_words * job.memory.tables.cells);
        auto* kernel = with_pixel_bits(job.image.type, []<class Bits>(Bits) { return scatter_kernel<Bits>; });
        kernel<<<job.tiles.grid, tile_threads, ScatterSums::shared_bytes(job.tiles), stream.get()>>>(job);
        for_groups(GroupStep::take_scatter);
    }

    void discard(double sigmas) const {
        for_groups(GroupStep::narrow, sigmas);
        auto* kernel = with_pixel_bits(job.image.type, []<class Bits>(Bits) { return discard_kernel<Bits>; });
        kernel<<<job.tiles.grid, tile_threads, 0, stream.get()>>>(job);
    }

    void for_groups(GroupStep step, double sigmas = 0) const {
        constexpr unsigned threads = 64;
        group_kernel<<<gpu::divide_up(job.memory.groups, threads), threads, 0, stream.get()>>>(job.memory, step,
                                                                                               sigmas);
    }
};

}  // namespace

void refine_on_device(const ClipSettings& clip, const Refinement& memory, const DeviceMap& map, const Image& image,
                      const gpu::Stream& stream) {
    refine(clip, Steps{{memory, image, map.tiles}, stream});
    gpu::check_launch("the scatter and clipping kernels");
}

}  // namespace beambroker::azint
