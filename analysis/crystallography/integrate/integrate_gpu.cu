#include <algorithm>

#include "analysis/azint/bin_map.hpp"
#include "analysis/crystallography/integrate/integrate.hpp"
#include "analysis/crystallography/integrate/regions.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker {
namespace {

using namespace integration;

constexpr unsigned threads = 256;
constexpr unsigned regions_per_block = threads / gpu::warp_size;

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
    __device__ static void raise(uint32_t* word, uint32_t value) { atomicMax(word, value); }
};

// In each kernel a warp owns a region.

/// Straight to the host, in one transfer. Every thread of the warp has the same answer.
template <class Answer>
__device__ void hand_over(const Answer& answer, Answer* to) {
    constexpr unsigned words = sizeof(Answer) / sizeof(uint64_t);
    static_assert(sizeof(Answer) % sizeof(uint64_t) == 0 && words <= gpu::warp_size);
    uint64_t all[words];
    memcpy(all, &answer, sizeof answer);
    const unsigned lane = threadIdx.x % gpu::warp_size;
    if (lane < words) reinterpret_cast<uint64_t*>(to)[lane] = all[lane];
}

__global__ void __launch_bounds__(threads)
    mark_kernel(const RegionTask task, const Ellipse* regions, uint32_t count, uint32_t with_core) {
    const unsigned own = gpu::thread_in_grid() / gpu::warp_size;
    if (own < count) task.mark(Warp{}, Ellipse{regions[own]}, own < with_core);
}

template <class Bits>
__global__ void __launch_bounds__(threads)
    sum_kernel(const RegionTask task, const Ellipse* regions, uint32_t count, RegionSums* sums) {
    const unsigned own = gpu::thread_in_grid() / gpu::warp_size;
    if (own >= count) return;
    const RegionSums found = task.sum<Bits>(Warp{}, Ellipse{regions[own]});
    hand_over(found, sums + own);
}

template <class Bits>
__global__ void __launch_bounds__(threads)
    measure_kernel(const RegionTask task, const Ellipse* regions, uint32_t count, RegionMoments* moments) {
    const unsigned own = gpu::thread_in_grid() / gpu::warp_size;
    if (own >= count) return;
    const RegionMoments found = task.measure<Bits>(Warp{}, Ellipse{regions[own]});
    hand_over(found, moments + own);
}

class GpuEngine final : public Engine, private Summer {
public:
    GpuEngine(const IntegrateStage& stage, size_t pixels, size_t cells, const gpu::Stream& stream)
        : stage_{stage},
          stream_{stream},
          marks_{stream, RegionTask::mark_words(pixels)},
          claims_{stream, pixels},
          levels_{stream, cells} {}

    void run(FrameWork& work) override { cell_ = work.thresholds.cell; }
    void collect(FrameWork& work) override { stage_.integrate(work, *this); }

private:
    static constexpr size_t least_regions = 1 << 15;

    void mark(RegionTask& task, std::span<const Ellipse> regions, size_t with_core) {
        if (regions.size() > regions_.size()) regions_ = {stream_, std::max(2 * regions.size(), least_regions)};
        gpu::make_room(host_regions_, regions.size(), std::max<size_t>(2 * regions.size(), least_regions));
        if (turn_ % RegionTask::turns == 0) {
            stream_.zero(claims_.data(), claims_.bytes());
            turn_ = 1;
        }
        task.marks = marks_.data();
        task.claims = claims_.data();
        task.turn = turn_++;
        std::ranges::copy(regions, host_regions_.data());
        stream_.copy(regions_.data(), host_regions_.data(), regions.size_bytes());
        stream_.zero(marks_.data(), marks_.bytes());
        const auto count = static_cast<uint32_t>(regions.size());
        mark_kernel<<<gpu::divide_up(count, regions_per_block), threads, 0, stream_.get()>>>(
            task, regions_.data(), count, static_cast<uint32_t>(with_core));
    }

    template <class Kernel, class Answer>
    std::span<const Answer> answer(Kernel* kernel, const RegionTask& task, size_t count,
                                   gpu::PinnedArray<Answer>& answers) {
        kernel<<<gpu::divide_up(count, regions_per_block), threads, 0, stream_.get()>>>(
            task, regions_.data(), static_cast<uint32_t>(count), answers.data());
        gpu::check_launch("the Bragg integration");
        stream_.wait();
        return answers.span().first(count);
    }

    std::span<const RegionSums> sum(RegionTask task, std::span<const Ellipse> regions, size_t reflections,
                                    std::span<const uint32_t> levels) override {
        gpu::make_room(sums_, reflections, std::max<size_t>(2 * reflections, least_regions));
        task.cell = levels.empty() ? nullptr : cell_;
        task.levels = levels_.data();
        if (!levels.empty()) stream_.copy(levels_.data(), levels.data(), levels.size_bytes());
        mark(task, regions, reflections);
        return answer(with_pixel_bits(task.image.type, []<class Bits>(Bits) { return sum_kernel<Bits>; }), task,
                      reflections, sums_);
    }

    std::span<const RegionMoments> measure(RegionTask task, std::span<const Ellipse> regions,
                                           size_t measured) override {
        gpu::make_room(moments_, measured, std::max<size_t>(2 * measured, 1024));
        mark(task, regions, 0);
        return answer(with_pixel_bits(task.image.type, []<class Bits>(Bits) { return measure_kernel<Bits>; }), task,
                      measured, moments_);
    }

    const IntegrateStage& stage_;
    const gpu::Stream& stream_;
    const uint16_t* cell_ = nullptr;
    gpu::DeviceArray<uint32_t> marks_;
    gpu::DeviceArray<uint32_t> claims_;
    uint32_t turn_ = 0;
    gpu::DeviceArray<uint32_t> levels_;
    gpu::PinnedArray<Ellipse> host_regions_;
    gpu::DeviceArray<Ellipse> regions_;
    gpu::PinnedArray<RegionSums> sums_;
    gpu::PinnedArray<RegionMoments> moments_;
};

}  // namespace

std::unique_ptr<Engine> IntegrateStage::gpu_engine(const gpu::Stream& stream) const {
    return std::make_unique<GpuEngine>(*this, size_t{aperture_.width} * aperture_.height, map_ ? map_->cells() : 0,
                                       stream);
}

}  // namespace beambroker
