#include <algorithm>

#include "analysis/azint/bin_map.hpp"
#include "analysis/crystallography/integrate/integrate.hpp"
#include "analysis/crystallography/integrate/integrator.hpp"
#include "analysis/crystallography/integrate/reflection_list.cuh"
#include "gpu/kernel.cuh"

namespace beambroker {
namespace {

using namespace integration;

constexpr unsigned threads = 128;
constexpr unsigned regions_per_block = threads / gpu::warp_size;
constexpr uint32_t no_reflection = UINT32_MAX;

struct Warp {
    __device__ static unsigned in_grid() { return gpu::thread_in_grid() / gpu::warp_size; }
    __device__ static unsigned lane() { return threadIdx.x % gpu::warp_size; }

    template <class Visit>
    __device__ static void for_each(int width, int height, const Visit& visit) {
        const float per_width = __frcp_rn(static_cast<float>(width));
        for (int i = lane(); i < width * height; i += gpu::warp_size) {
            const auto row = static_cast<int>((static_cast<float>(i) + 0.5F) * per_width);
            visit(i - row * width, row);
        }
    }
    /// No sum over the largest region reaches 2^55.
    __device__ static int64_t total(int64_t value) {
        const auto high = static_cast<int32_t>(gpu::warp_sum(static_cast<uint32_t>(value >> 24)));
        return int64_t{high} * (1 << 24) + gpu::warp_sum(static_cast<uint32_t>(value & 0xFFFFFF));
    }
    __device__ static uint32_t set_bits(uint32_t* word, uint32_t bits) { return atomicOr(word, bits); }
    __device__ static void raise(uint32_t* word, uint32_t value) { atomicMax(word, value); }
};

struct MatchedSpot {
    FoundSpot spot;
    uint32_t nearest;
};

/// Straight to the host, in one transfer. Every thread of the warp has the same answer.
template <class Answer>
__device__ void hand_over(const Answer& answer, Answer* to) {
    constexpr unsigned words = sizeof(Answer) / sizeof(uint64_t);
    static_assert(sizeof(Answer) % sizeof(uint64_t) == 0 && words <= gpu::warp_size);
    uint64_t all[words];
    memcpy(all, &answer, sizeof answer);
    uint64_t own = 0;
#pragma unroll
    for (unsigned word = 0; word < words; ++word) own = word == Warp::lane() ? all[word] : own;
    if (Warp::lane() < words) reinterpret_cast<uint64_t*>(to)[Warp::lane()] = own;
}

/// Of equally near ones, the first.
__device__ uint32_t nearest_reflection(const ReflectionList::View& list, const FoundSpot& spot, double reach_px) {
    const Ellipse near = spot.window(static_cast<float>(reach_px) + 1);
    double least = reach_px * reach_px;
    uint32_t nearest = no_reflection;
    const auto consider = [&](double squared_px, uint32_t index) {
        if (squared_px > least || (squared_px == least && index > nearest)) return;
        least = squared_px;
        nearest = index;
    };
    const uint32_t count = *list.count;
    // Many loads are under way at once, and few of the places are near.
    constexpr unsigned together = 16;
    for (uint32_t first = Warp::lane(); first < count; first += together * gpu::warp_size) {
        uint32_t are_near = 0;
#pragma unroll
        for (unsigned i = 0; i < together; ++i) {
            const float2 place = __ldg(list.places + min(first + i * gpu::warp_size, count - 1));
            are_near |= fmaxf(fabsf(place.x - near.x_px), fabsf(place.y - near.y_px)) < near.long_px ? 1U << i : 0;
        }
        for (; are_near != 0; are_near &= are_near - 1) {
            const uint32_t index = min(first + (__ffs(are_near) - 1) * gpu::warp_size, count - 1);
            consider(spot.squared_distance_px(list.places[index].x, list.places[index].y), index);
        }
    }
    for (unsigned step = gpu::warp_size / 2; step > 0; step /= 2)
        consider(__shfl_xor_sync(gpu::whole_warp, least, step), __shfl_xor_sync(gpu::whole_warp, nearest, step));
    return nearest;
}

/// A warp owns a spot. It finds its reflection, and marks its window.
__global__ void __launch_bounds__(threads)
    match_kernel(const RegionTask task, const ReflectionList::View list, const FoundSpot* spots, uint32_t count,
                 float window_px, MatchedSpot* matched) {
    if (Warp::in_grid() >= count) return;
    const FoundSpot spot = spots[Warp::in_grid()];
    const uint32_t nearest = nearest_reflection(list, spot, FoundSpot::reach_px(window_px));
    if (Warp::lane() == 0) {
        matched[Warp::in_grid()] = {spot, nearest};
        if (nearest != no_reflection) list.seen[nearest] = true;  // it stays the nearest in a larger window
    }
    task.mark(Warp{}, spot.window(window_px), false);
}

/// A warp owns a spot.
template <class Bits>
__global__ void __launch_bounds__(threads)
    measure_kernel(const RegionTask task, const float2* places, const MatchedSpot* matched, uint32_t count,
                   float window_px, Spread* spreads) {
    if (Warp::in_grid() >= count) return;
    const auto [spot, nearest] = matched[Warp::in_grid()];
    Spread spread;
    if (spot.to_measure && nearest != no_reflection) {
        const Ellipse window = spot.window(window_px);
        spread =
            Spread::of({places[nearest].x, places[nearest].y}, window, task.measure<Bits>(Warp{}, window), task.gain);
    }
    hand_over(spread, spreads + Warp::in_grid());
}

/// A thread owns a reflection, or after those a spot.
__global__ void __launch_bounds__(threads)
    region_kernel(const __grid_constant__ SpotShape shape, const PanelMap panels, const ReflectionList::View list,
                  uint32_t reflections, const MatchedSpot* matched, uint32_t spots, float least_radius_px,
                  Ellipse* regions) {
    const unsigned own = gpu::thread_in_grid();
    if (own < reflections) {
        regions[own] = shape.region_at({list.places[own].x, list.places[own].y}, panels,
                                       list.seen[own] ? Ellipse::Rank::seen : Ellipse::Rank::unseen);
    } else if (own < reflections + spots) {
        const auto [spot, nearest] = matched[own - reflections];
        regions[own] = spot.guard(least_radius_px, nearest != no_reflection);
    }
}

/// A warp owns a region.
__global__ void __launch_bounds__(threads)
    mark_kernel(const RegionTask task, const Ellipse* regions, uint32_t count, uint32_t with_core) {
    const unsigned own = Warp::in_grid();
    if (own < count) task.mark(Warp{}, Ellipse{regions[own]}, own < with_core);
}

/// A warp owns a reflection.
template <class Bits>
__global__ void __launch_bounds__(threads)
    sum_kernel(const RegionTask task, const Ellipse* regions, uint32_t count, RegionSums* sums) {
    const unsigned own = Warp::in_grid();
    if (own < count) hand_over(task.sum<Bits>(Warp{}, Ellipse{regions[own]}), sums + own);
}

/// A thread owns a reflection, and its block sends them to the host in one piece.
__global__ void __launch_bounds__(threads)
    finish_kernel(const Finish finish, const Reflection* predicted, const RegionSums* sums, uint32_t count,
                  Reflection* on_host, Outline* outlines) {
    constexpr unsigned words = sizeof(Reflection) / sizeof(uint64_t);
    __shared__ uint64_t finished[threads * words];
    if (const unsigned own = gpu::thread_in_grid(); own < count) {
        Reflection reflection = predicted[own];
        const Outline outline = finish(reflection, sums[own]);
        uint4 at_once;
        memcpy(&at_once, &outline, sizeof outline);
        *reinterpret_cast<uint4*>(outlines + own) = at_once;
        memcpy(finished + threadIdx.x * words, &reflection, sizeof reflection);
    }
    __syncthreads();
    const unsigned first = blockIdx.x * threads;
    for (unsigned word = threadIdx.x; word < min(threads, count - first) * words; word += threads)
        reinterpret_cast<uint64_t*>(on_host + first)[word] = finished[word];
}

class GpuEngine final : public Engine, private Integrator {
public:
    GpuEngine(const IntegrateStage& stage, size_t pixels, size_t cells, const PanelMap& panels,
              const gpu::Stream& stream)
        : stage_{stage},
          panels_{panels},
          stream_{stream},
          finish_{stage.finish()},
          ice_{stream, finish_.ice.middles_inv_A},
          marks_{stream, RegionTask::mark_words(pixels)},
          claims_{stream, pixels},
          levels_{stream, cells} {
        finish_.ice.middles_inv_A = ice_.span();
    }

    void run(FrameWork& work) override { cell_ = work.thresholds.cell; }
    void collect(FrameWork& work) override { stage_.integrate(work, *this); }

private:
    void predict(std::span<const StillPrediction> lattices) override { list_.predict(lattices); }
    void adopt(std::span<const Reflection> predicted) override { list_.adopt(predicted); }

    void start_marking(RegionTask& task) {
        if (turn_ % RegionTask::turns == 0) {
            stream_.zero(claims_.data(), claims_.bytes());
            turn_ = 1;
        }
        task.panels = panels_;
        task.marks = marks_.data();
        task.claims = claims_.data();
        task.turn = turn_++;
        stream_.zero(marks_.data(), marks_.bytes());
    }

    template <class... Parameters, class... Arguments>
    void launch(void (*kernel)(Parameters...), size_t count, unsigned per_block, const Arguments&... arguments) const {
        if (count > 0) kernel<<<gpu::divide_up(count, per_block), threads, 0, stream_.get()>>>(arguments...);
    }

    void wait() const {
        gpu::check_launch("the Bragg integration");
        stream_.wait();
    }

    std::span<const Spread> measure(RegionTask task, std::span<const FoundSpot> spots, float window_px) override {
        spot_count_ = static_cast<uint32_t>(spots.size());
        const size_t room = std::max<size_t>(2 * spots.size(), 4096);
        gpu::make_room(spots_, spots.size(), room);
        gpu::make_room(spreads_, spots.size(), room);
        gpu::make_room(matched_, spots.size(), room, stream_);
        std::ranges::copy(spots, spots_.data());
        auto* const kernel = with_pixel_bits(task.image.type, []<class Bits>(Bits) { return measure_kernel<Bits>; });
        do {
            start_marking(task);
            launch(match_kernel, spots.size(), regions_per_block, task, list_.view(), spots_.data(), spot_count_,
                   window_px, matched_.data());
            launch(kernel, spots.size(), regions_per_block, task, list_.view().places, matched_.data(), spot_count_,
                   window_px, spreads_.data());
            wait();
        } while (list_.predicts_again());
        return spreads_.span().first(spots.size());
    }

    SummedReflections sum(RegionTask task, const SpotShape& shape, std::span<const uint32_t> levels) override {
        const uint32_t count = list_.size();
        const uint32_t regions = count + spot_count_;
        const size_t room = std::max<size_t>(2 * size_t{regions}, 16384);
        gpu::make_room(regions_, regions, room, stream_);
        gpu::make_room(sums_, count, room, stream_);
        gpu::make_room(reflections_, count, room);
        gpu::make_room(outlines_, count, room);
        task.cell = levels.empty() ? nullptr : cell_;
        task.levels = levels_.data();
        if (!levels.empty()) stream_.copy(levels_.data(), levels.data(), levels.size_bytes());
        start_marking(task);
        launch(region_kernel, regions, threads, shape, panels_, list_.view(), count, matched_.data(), spot_count_,
               task.least_radius_px, regions_.data());
        launch(mark_kernel, regions, regions_per_block, task, regions_.data(), regions, count);
        launch(with_pixel_bits(task.image.type, []<class Bits>(Bits) { return sum_kernel<Bits>; }), count,
               regions_per_block, task, regions_.data(), count, sums_.data());
        launch(finish_kernel, count, threads, finish_, list_.view().reflections, sums_.data(), count,
               reflections_.data(), outlines_.data());
        wait();
        return {reflections_.span().first(count), outlines_.span().first(count)};
    }

    const IntegrateStage& stage_;
    PanelMap panels_;
    const gpu::Stream& stream_;
    Finish finish_;
    gpu::DeviceArray<double> ice_;
    const uint16_t* cell_ = nullptr;
    gpu::DeviceArray<uint32_t> marks_;
    gpu::DeviceArray<uint32_t> claims_;
    uint32_t turn_ = 0;
    gpu::DeviceArray<uint32_t> levels_;
    ReflectionList list_{stream_};
    uint32_t spot_count_ = 0;
    gpu::PinnedArray<FoundSpot> spots_;
    gpu::DeviceArray<MatchedSpot> matched_;
    gpu::PinnedArray<Spread> spreads_;
    gpu::DeviceArray<Ellipse> regions_;
    gpu::DeviceArray<RegionSums> sums_;
    gpu::PinnedArray<Reflection> reflections_;
    gpu::PinnedArray<Outline> outlines_;
};

}  // namespace

std::unique_ptr<Engine> IntegrateStage::gpu_engine(const gpu::Stream& stream) const {
    return std::make_unique<GpuEngine>(*this, size_t{aperture_.width} * aperture_.height, map_ ? map_->cells() : 0,
                                       panels_->on_device(stream), stream);
}

}  // namespace beambroker
