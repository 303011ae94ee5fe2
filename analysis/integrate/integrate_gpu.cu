#include <algorithm>

#include "analysis/azint/bin_map.hpp"
#include "analysis/integrate/disc.hpp"
#include "analysis/integrate/integrate.hpp"
#include "gpu/check.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker {
namespace {

using namespace integration;

constexpr unsigned threads = 256;
constexpr unsigned places_per_block = threads / gpu::warp_size;

struct Warp {
    template <class Visit>
    __device__ static void for_each(int width, int height, const Visit& visit) {
        for (int i = threadIdx.x % gpu::warp_size; i < width * height; i += gpu::warp_size) visit(i % width, i / width);
    }
    __device__ static int64_t total(int64_t value) {
        for (unsigned step = gpu::warp_size / 2; step > 0; step /= 2) {
            value += __shfl_xor_sync(gpu::whole_warp, value, step);
        }
        return value;
    }
    __device__ static uint32_t set_bits(uint32_t* word, uint32_t bits) { return atomicOr(word, bits); }
};

/// A warp owns a place.
__global__ void __launch_bounds__(threads)
    mark_kernel(const DiscTask task, const Place* places, uint32_t count, uint32_t discs) {
    const unsigned own = gpu::thread_in_grid() / gpu::warp_size;
    if (own < count) task.mark(Warp{}, places[own], own < discs);
}

/// A warp owns a disc, and writes its sums straight to the host.
template <class Bits>
__global__ void __launch_bounds__(threads)
    disc_kernel(const DiscTask task, const Place* places, uint32_t discs, DiscSums* sums) {
    const unsigned own = gpu::thread_in_grid() / gpu::warp_size;
    if (own >= discs) return;
    const DiscSums found = task.sum<Bits>(Warp{}, places[own]);
    if (threadIdx.x % gpu::warp_size == 0) sums[own] = found;
}

class GpuEngine final : public Engine, private Summer {
public:
    GpuEngine(const IntegrateStage& stage, size_t pixels, size_t cells, const gpu::Stream& stream)
        : stage_{stage}, stream_{stream}, marks_{stream, DiscTask::mark_words(pixels)}, levels_{stream, cells} {}

    void run(FrameWork& work) override { cell_ = work.thresholds.cell; }
    void collect(FrameWork& work) override { stage_.integrate(work, *this); }

private:
    /// It doubles, so that a series allocates only a few times.
    void make_room(size_t places) {
        if (places <= sums_.size()) return;
        const size_t room = std::max<size_t>(2 * places, 1 << 15);
        host_places_ = gpu::PinnedArray<Place>{room};
        places_ = {stream_, room};
        sums_ = gpu::PinnedArray<DiscSums>{room};
    }

    std::span<const DiscSums> sum(DiscTask task, std::span<const Place> places, size_t discs,
                                  std::span<const uint32_t> levels) override {
        make_room(places.size());
        task.marks = marks_.data();
        task.cell = levels.empty() ? nullptr : cell_;
        task.levels = levels_.data();
        std::ranges::copy(places, host_places_.data());
        stream_.copy(places_.data(), host_places_.data(), places.size_bytes());
        if (!levels.empty()) stream_.copy(levels_.data(), levels.data(), levels.size_bytes());
        stream_.zero(marks_.data(), marks_.bytes());
        const auto count = static_cast<uint32_t>(places.size());
        const auto disc_count = static_cast<uint32_t>(discs);
        mark_kernel<<<gpu::divide_up(count, places_per_block), threads, 0, stream_.get()>>>(task, places_.data(), count,
                                                                                            disc_count);
        auto* kernel = with_pixel_bits(task.image.type, []<class Bits>(Bits) { return disc_kernel<Bits>; });
        kernel<<<gpu::divide_up(discs, places_per_block), threads, 0, stream_.get()>>>(task, places_.data(), disc_count,
                                                                                       sums_.data());
        gpu::check_launch("the Bragg integration");
        stream_.wait();
        return sums_.span().first(discs);
    }

    const IntegrateStage& stage_;
    const gpu::Stream& stream_;
    const uint16_t* cell_ = nullptr;
    gpu::DeviceArray<uint32_t> marks_;
    gpu::DeviceArray<uint32_t> levels_;
    gpu::PinnedArray<Place> host_places_;
    gpu::DeviceArray<Place> places_;
    gpu::PinnedArray<DiscSums> sums_;
};

}  // namespace

std::unique_ptr<Engine> IntegrateStage::gpu_engine(const gpu::Stream& stream) const {
    return std::make_unique<GpuEngine>(*this, size_t{aperture_.width} * aperture_.height, map_ ? map_->cells() : 0,
                                       stream);
}

}  // namespace beambroker
