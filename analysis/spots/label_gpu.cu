#include "analysis/spots/strong_pixels.cuh"
#include "gpu/kernel.cuh"

/// Labelling is a union-find over the list of strong pixels. In each kernel a thread owns one pixel at a time.
namespace beambroker {
namespace {

constexpr unsigned label_threads = 256;

/// None, if the list overflowed.
__device__ uint32_t listed(const StrongPixels& strong) {
    const uint32_t count = strong.counts->strong_pixels;
    return count <= strong.capacity ? count : 0;
}

/// Halves the path as it goes. Other threads may be doing the same: whichever write wins, it is to an ancestor.
__device__ uint32_t root_of(volatile uint32_t* parent, uint32_t node) {
    for (uint32_t above = parent[node]; above != node; above = parent[node]) {
        const uint32_t higher = parent[above];
        if (higher != above) parent[node] = higher;
        node = higher;
    }
    return node;
}

/// The higher root is hung under the lower, so there are no cycles. If another thread hung it first, try again.
__device__ void join(uint32_t* parent, uint32_t a, uint32_t b) {
    while (true) {
        a = root_of(parent, a);
        b = root_of(parent, b);
        if (a == b || atomicCAS(parent + max(a, b), max(a, b), min(a, b)) == max(a, b)) return;
    }
}

__global__ void join_kernel(StrongPixels strong) {
    const uint32_t count = listed(strong);
    for (uint32_t slot = gpu::thread_in_grid(); slot < count; slot += gpu::threads_in_grid()) {
        const auto join_if_strong = [&](uint32_t neighbour) {
            const uint32_t other = strong.place[neighbour];
            if (other < count && strong.sums[other].first_pixel == neighbour) join(strong.parent, slot, other);
        };
        const uint32_t pixel = strong.sums[slot].first_pixel;
        const uint32_t x = pixel % strong.width;
        const uint32_t y = pixel / strong.width;
        const Panel* const panel = strong.panels.at(x, y);
        if (x > (panel != nullptr ? panel->window.x : 0)) join_if_strong(pixel - 1);
        if (y > (panel != nullptr ? panel->window.y : 0)) join_if_strong(pixel - strong.width);
    }
}

__global__ void sum_kernel(StrongPixels strong) {
    const uint32_t count = listed(strong);
    for (uint32_t slot = gpu::thread_in_grid(); slot < count; slot += gpu::threads_in_grid()) {
        const uint32_t root = root_of(strong.parent, slot);
        if (root == slot) continue;
        const SpotSums own = strong.sums[slot];
        SpotSums& spot = strong.sums[root];
        atomicAdd(reinterpret_cast<gpu::Atomic64*>(&spot.counts), own.counts);
        atomicAdd(reinterpret_cast<gpu::Atomic64*>(&spot.counts_times_x), own.counts_times_x);
        atomicAdd(reinterpret_cast<gpu::Atomic64*>(&spot.counts_times_y), own.counts_times_y);
        atomicAdd(&spot.pixels, 1);
        atomicMax(&spot.brightest, own.brightest);
        atomicMin(&spot.first_pixel, own.first_pixel);
    }
}

__global__ void select_kernel(StrongPixels strong, uint32_t min_pixels, uint32_t max_pixels, SpotSums* spots) {
    const uint32_t count = listed(strong);
    for (uint32_t slot = gpu::thread_in_grid(); slot < count; slot += gpu::threads_in_grid()) {
        const SpotSums spot = strong.sums[slot];
        if (strong.parent[slot] != slot || spot.pixels < min_pixels || spot.pixels > max_pixels) continue;
        spots[atomicAdd(&strong.counts->spots, 1)] = spot;
    }
}

}  // namespace

void label_spots(const gpu::Stream& stream, const SpotSettings& settings, const StrongPixels& strong, SpotSums* spots) {
    const unsigned blocks = gpu::blocks_for(stream, strong.capacity, label_threads, 1);
    join_kernel<<<blocks, label_threads, 0, stream.get()>>>(strong);
    sum_kernel<<<blocks, label_threads, 0, stream.get()>>>(strong);
    select_kernel<<<blocks, label_threads, 0, stream.get()>>>(strong, settings.min_pixels, settings.max_pixels, spots);
    gpu::check_launch("the labelling kernels");
}

}  // namespace beambroker
