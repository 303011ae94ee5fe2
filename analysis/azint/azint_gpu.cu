#include <cub/warp/warp_reduce.cuh>

#include "analysis/azint/azint.hpp"
#include "analysis/azint/device_map.cuh"
#include "analysis/azint/scatter_gpu.cuh"
#include "gpu/handover.hpp"

namespace beambroker {
namespace {

using namespace azint;

struct Job {
    Image image;
    TableView tables;
    Tiles tiles;
    uint64_t* sums;
    Histogram histogram;
    uint64_t* histograms;  ///< or null
    /// A bit for each pixel that the sums count as lost. Nearly the same are invalid in every frame, so those sums are
    /// kept from one to the next, and only the changes are entered.
    uint8_t* lost;
    uint64_t* mark;

    __device__ uint64_t* ring_of(uint32_t cell) const {
        return histograms + (cell < tables.bins ? cell : cell % tables.bins) * histogram.words();
    }
};

/// Each small value has a count, and one more takes all others.
using ProfileSums = TileSums<sum_count, Histogram::exact_levels + 1>;

/// For a valid pixel that is not small, or in a cell that the tile does not keep.
template <class Bits>
__device__ void add_slowly(const Job& job, const ProfileSums& sums, uint32_t pixel) {
    const uint32_t cell = job.tables.cell[pixel];
    const int64_t value = job.image.range.value(job.image.as<Bits>()[pixel]);
    sums.add(value > 0 ? positive_counts : negative_counts, cell, static_cast<uint32_t>(value > 0 ? value : -value));
    if (job.histograms == nullptr) return;
    Histogram::count(value, [ring = job.ring_of(cell)](uint32_t word, uint32_t part) { add_to(ring + word, part); });
}

template <class Bits>
__device__ void lose_or_regain(const Job& job, const ProfileSums& sums, uint32_t pixel) {
    const uint32_t cell = job.tables.cell[pixel];
    const bool regained = job.image.range.contains(job.image.as<Bits>()[pixel]);
    job.tables.lose(pixel, [&](Sum which, uint32_t part) {
        regained ? sums.subtract(which, cell, part) : sums.add(which, cell, part);
    });
}

/// Each lane has a bit in `chosen` for some of the eight pixels from `first` on. They come in clusters, as at a gap
/// between modules, so the warp shares them out: four lanes' pixels at a time, one to a lane.
template <class Visit>
__device__ void share_out(uint32_t first, uint32_t chosen, const Visit& visit) {
    const uint32_t lane = threadIdx.x % gpu::warp_size;
    for (unsigned waiting = __ballot_sync(gpu::whole_warp, chosen != 0); waiting != 0;) {
        unsigned from_own_on = 0;
#pragma unroll
        for (uint32_t turn = 0; turn < gpu::warp_size / 8; ++turn) {
            if (turn == lane / 8) from_own_on = waiting;
            waiting &= waiting - 1;
        }
        const int owner = __ffs(static_cast<int>(from_own_on)) - 1;
        const uint32_t pixel = __shfl_sync(gpu::whole_warp, first, owner) + lane % 8;
        const uint32_t bits = __shfl_sync(gpu::whole_warp, chosen, owner);
        if (owner >= 0 && (bits >> lane % 8 & 1) != 0) visit(pixel);
    }
}

/// Counts each pixel under its value and slot, without a branch. False if all are small, and in the tile's window.
template <class Bits>
__device__ bool count_small(const PixelGroup<Bits>& group, const Window& window, uint32_t small_end, uint32_t* words) {
    using gpu::Pairs;
    const Pairs values{group.pixels};
    const Pairs cells{group.cells};
    uint32_t greatest_value = 0;
    uint32_t greatest_slot = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const uint32_t value = __vminu2(values.at[i], Pairs::both(small_end));
        const uint32_t slot = __vminu2(__vsub2(cells.at[i], Pairs::both(window.first)), Pairs::both(window.count));
        greatest_value = __vmaxu2(greatest_value, value);
        greatest_slot = __vmaxu2(greatest_slot, slot);
        const uint32_t places = slot * ProfileSums::stride + value;
        auto* const bytes = reinterpret_cast<uint8_t*>(words);
        atomicAdd(reinterpret_cast<uint32_t*>(bytes + __dp2a_lo(places, 0x0004U, 0U)), 1);
        atomicAdd(reinterpret_cast<uint32_t*>(bytes + __dp2a_lo(places, 0x0400U, 0U)), 1);
    }
    return Pairs::greater_half(greatest_value) == small_end || Pairs::greater_half(greatest_slot) == window.count;
}

/// Four threads share a cell's counts of small values.
__device__ void add_small(const Job& job, const ProfileSums& sums, uint32_t small_end) {
    constexpr uint32_t sharing = 4;
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < sharing * sums.window().count; i += tile_threads) {
        const uint32_t cell = sums.window().first + i / sharing;
        const uint32_t first = i % sharing;
        const uint32_t* const counts = sums.extra(cell) + first;
        uint64_t* const levels = job.histograms != nullptr ? job.ring_of(cell) + first : nullptr;
        uint32_t total = 0;
#pragma unroll
        for (uint32_t step = 0; step < Histogram::exact_levels; step += sharing) {
            const uint32_t value = first + step;
            const uint32_t pixels = counts[step];
            if (pixels == 0 || value == 0 || value >= small_end) continue;
            total += pixels * value;
            if (levels != nullptr) add_to(levels + step, pixels);
        }
        if (total != 0) sums.add(positive_counts, cell, total);
    }
}

/// A block owns a tile. A small value costs one increment in its cell's histogram in shared memory, from which both the
/// profile and the rings' histograms are brought up to date at the end.
template <class Bits>
__global__ void __launch_bounds__(tile_threads) profile_kernel(const __grid_constant__ Job job) {
    gpu::note_time(job.mark);
    extern __shared__ uint32_t words[];
    const ProfileSums sums{words, job.tiles, job.sums, job.tables.cells};
    const PixelRange& range = job.image.range;
    const auto small_end = static_cast<uint32_t>(
        range.low > 0 ? 0 : std::clamp<int64_t>(range.high + 1, 0, int64_t{Histogram::exact_levels}));

    for_tile_pixels<Bits>(job.tiles, job.image, job.tables.cell, [&](const PixelGroup<Bits>& group) {
        const uint32_t was_lost = job.lost[group.first / 8];
        const bool has_others = group.exists && (count_small(group, sums.window(), small_end, words) || was_lost != 0);
        if (!__any_sync(gpu::whole_warp, has_others)) return;
        uint32_t slow = 0;
        uint32_t lost = 0;
#pragma unroll
        for (uint32_t i = 0; i < 8; ++i) {
            const Bits bits = group.pixels.at[i];
            const uint32_t cell = group.cells.at[i];
            const bool is_valid = range.contains(bits);
            if (cell != no_cell && !is_valid) lost |= 1U << i;
            if (cell != no_cell && is_valid && bits != 0 && (bits >= small_end || !sums.holds(cell))) slow |= 1U << i;
        }
        const uint32_t changed = has_others ? lost ^ was_lost : 0;
        if (changed != 0) job.lost[group.first / 8] = static_cast<uint8_t>(lost);
        share_out(group.first, has_others ? slow : 0, [&](uint32_t pixel) { add_slowly<Bits>(job, sums, pixel); });
        share_out(group.first, changed, [&](uint32_t pixel) { lose_or_regain<Bits>(job, sums, pixel); });
    });
    add_small(job, sums, small_end);
    sums.flush();
}

constexpr unsigned rings_per_block = 4;

struct RingOutput {
    BinSummary* bins;
    uint32_t* thresholds;
    uint32_t* lowest_inverted;
};

/// A warp owns a ring, and a lane every 32nd level of its histogram.
__global__ void __launch_bounds__(gpu::warp_size* rings_per_block)
    ring_kernel(const __grid_constant__ Job job, const __grid_constant__ RingClipper clipper, RingOutput out) {
    using Reduce = cub::WarpReduce<RawSums>;
    __shared__ typename Reduce::TempStorage storage[rings_per_block];
    __shared__ RawSums totals[rings_per_block];
    const uint32_t bin = blockIdx.x * rings_per_block + threadIdx.y;
    if (bin >= job.tables.bins) return;

    const Moments all = moments_of(job.tables, job.sums, bin, job.tables.bins);
    const RingBackground ring = clipper.clip(all.pixels, [&](uint32_t cut) {
        RawSums split{};
        for (uint32_t level = threadIdx.x; level < job.histogram.levels(); level += gpu::warp_size) {
            split = split + Histogram::sums_of(job.ring_of(bin), level).split_at(cut);
        }
        __syncwarp();
        split = Reduce{storage[threadIdx.y]}.Reduce(split, [](const RawSums& a, const RawSums& b) { return a + b; });
        if (threadIdx.x == 0) totals[threadIdx.y] = split;
        __syncwarp();
        return totals[threadIdx.y];
    });
    if (threadIdx.x != 0) return;
    out.bins[bin] = BinSummary::of(all, ring);
    for (uint32_t cell = bin; cell < job.tables.cells; cell += job.tables.bins) out.thresholds[cell] = ring.threshold;
    atomicMax(out.lowest_inverted, ~ring.threshold);
}

/// In its place, if the rings are not clipped. A thread owns a bin.
__global__ void summary_kernel(const __grid_constant__ Job job, BinSummary* bins) {
    const uint32_t bin = gpu::thread_in_grid();
    if (bin < job.tables.bins) bins[bin] = BinSummary::of(moments_of(job.tables, job.sums, bin, job.tables.bins), {});
}

class GpuEngine final : public Engine {
public:
    GpuEngine(const AzintStage& stage, const gpu::Stream& stream)
        : stage_{stage}, stream_{stream}, map_{stage.map().on_device(stream)}, clipper_{stage.clipper()} {
        size_t most_groups = 0;
        for (const AzintStage::Profile& profile : stage.profiles()) {
            host_states_.emplace_back();
            if (!profile.refinement) continue;
            host_states_.back() = gpu::PinnedArray<ClipState>{profile.groups};
            most_groups = std::max<size_t>(most_groups, profile.groups);
        }
        if (most_groups == 0) return;
        states_ = {stream, most_groups};
        kept_sums_ = {stream, sum_words_};
        scatter_ = {stream, size_t{scatter_words} * map_.tables.cells};
    }

    void run(FrameWork& work) override {
        const Histogram histogram{work.image.range};
        uint64_t* const lowest = sums_.data() + sum_words_;
        const Job job{work.image,   map_.tables,        map_.tiles,
                      sums_.data(), histogram,          clipper_ != nullptr ? lowest + 1 : nullptr,
                      lost_.data(), stream_.take_mark()};
        auto* kernel = with_pixel_bits(work.image.type, []<class Bits>(Bits) { return profile_kernel<Bits>; });
        kernel<<<map_.tiles.grid, tile_threads, ProfileSums::shared_bytes(map_.tiles), stream_.get()>>>(job);
        if (clipper_ != nullptr) {
            const RingOutput out{bins_.data(), thresholds_.data(), reinterpret_cast<uint32_t*>(lowest)};
            ring_kernel<<<gpu::divide_up(map_.tables.bins, rings_per_block), dim3{gpu::warp_size, rings_per_block}, 0,
                          stream_.get()>>>(job, *clipper_, out);
            work.thresholds = {map_.tables.cell, out.thresholds, out.lowest_inverted};
        } else {
            summary_kernel<<<gpu::divide_up(map_.tables.bins, gpu::warp_size), gpu::warp_size, 0, stream_.get()>>>(
                job, bins_.data());
        }
        gpu::check_launch("the profile kernels");
        work.handover->copy(bins_.span(), host_bins_.data());
        const size_t first_kept = size_t{lost_pixels} * map_.tables.cells;
        if (map_.tables.cells > map_.tables.bins) {
            work.handover->move(sums_.span().first(first_kept), host_sums_.data());
            work.handover->copy(sums_.span().first(sum_words_).subspan(first_kept), host_sums_.data() + first_kept);
        } else {
            work.handover->clear(sums_.span().first(first_kept));
        }
        work.handover->clear(sums_.span().first(words_with(histogram.words())).subspan(sum_words_));
        for (size_t i = 0; i < host_states_.size(); ++i) refine_profile(i, work.image);
    }

    void collect(FrameWork& work) override {
        AzintStage::FrameSums found{host_sums_.span(), {}, host_bins_.span()};
        for (const auto& states : host_states_) found.states.emplace_back(states.span());
        stage_.report(found, work);
    }

private:
    size_t words_with(size_t ring_words) const {
        return sum_words_ + 1 + (clipper_ != nullptr ? ring_words * map_.tables.bins : 0);
    }

    void refine_profile(size_t index, const Image& image) {
        const AzintStage::Profile& profile = stage_.profiles()[index];
        if (!profile.refinement) return;
        stream_.copy(kept_sums_.data(), sums_.data(), kept_sums_.bytes());
        refine_on_device(*profile.refinement,
                         {map_.tables, profile.groups, kept_sums_.data(), scatter_.data(), states_.data()}, map_, image,
                         stream_);
        stream_.copy(host_states_[index].data(), states_.data(), sizeof(ClipState) * profile.groups);
    }

    const AzintStage& stage_;
    const gpu::Stream& stream_;
    const DeviceMap& map_;
    const RingClipper* clipper_;
    size_t sum_words_ = size_t{sum_count} * map_.tables.cells;
    /// The sums, the lowest threshold and the histograms.
    gpu::DeviceArray<uint64_t> sums_{stream_, words_with(Histogram::first_word(Histogram::most_levels))};
    gpu::DeviceArray<uint8_t> lost_{stream_, map_.cell.size() / 8};
    gpu::DeviceArray<uint32_t> thresholds_{stream_, map_.tables.cells};
    gpu::DeviceArray<uint64_t> kept_sums_;
    gpu::DeviceArray<uint64_t> scatter_;
    gpu::DeviceArray<ClipState> states_;
    gpu::PinnedArray<uint64_t> host_sums_{sum_words_};
    gpu::DeviceArray<BinSummary> bins_{stream_, map_.tables.bins};
    gpu::PinnedArray<BinSummary> host_bins_{map_.tables.bins};
    std::vector<gpu::PinnedArray<ClipState>> host_states_;
};

}  // namespace

std::unique_ptr<Engine> AzintStage::gpu_engine(const gpu::Stream& stream) const {
    std::vector<std::unique_ptr<Engine>> engines;
    if (bins_pixels()) engines.push_back(std::make_unique<GpuEngine>(*this, stream));
    for (const SharedProfile& shared : shared_) {
        engines.push_back(shared.tiles != nullptr
                              ? gpu_engine_for(*shared.tiles, reporter_of(shared), stream)
                              : gpu_engine_for(*shared.lists, shared.clip, reporter_of(shared), stream));
    }
    return in_turn(std::move(engines));
}

}  // namespace beambroker
