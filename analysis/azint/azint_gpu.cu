#include <cub/warp/warp_reduce.cuh>

#include "analysis/azint/azint.hpp"
#include "analysis/azint/device_map.cuh"
#include "analysis/azint/scatter_gpu.cuh"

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

    __device__ uint64_t* ring_of(uint32_t cell) const {
        return histograms + (cell < tables.bins ? cell : cell % tables.bins) * histogram.words();
    }
};

using ProfileSums = TileSums<sum_count, Histogram::exact_levels>;
static_assert(Histogram::exact_levels == gpu::warp_size);

/// For a pixel that is invalid, or not small, or in a cell that the tile does not keep.
template <class Bits>
__device__ void add_slowly(const Job& job, const ProfileSums& sums, uint32_t pixel) {
    const PixelRange& range = job.image.range;
    const uint32_t cell = job.tables.cell[pixel];
    const Bits bits = job.image.as<Bits>()[pixel];
    const int64_t value = range.value(bits);
    if (!range.contains(bits)) {
        job.tables.lose(pixel, [&](Sum which, uint32_t part) { sums.add(which, cell, part); });
    } else if (value != 0) {
        sums.add(value > 0 ? positive_counts : negative_counts, cell,
                 static_cast<uint32_t>(value > 0 ? value : -value));
        if (job.histograms == nullptr) return;
        Histogram::count(value,
                         [ring = job.ring_of(cell)](uint32_t word, uint32_t part) { add_to(ring + word, part); });
    }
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

/// A block owns a tile. A small value costs one increment in its cell's histogram in shared memory, from which both the
/// profile and the rings' histograms are brought up to date at the end.
template <class Bits>
__global__ void __launch_bounds__(tile_threads) profile_kernel(const __grid_constant__ Job job) {
    __shared__ uint32_t words[ProfileSums::words];
    const ProfileSums sums{words, job.tiles, job.sums, job.tables.cells};
    const PixelRange& range = job.image.range;
    const auto small_end =
        static_cast<uint32_t>(range.low > 0 ? 0 : std::clamp<int64_t>(range.high + 1, 0, gpu::warp_size));

    for_tile_pixels<Bits>(job.tiles, job.image, job.tables.cell, [&](const PixelGroup<Bits>& group) {
        const uint32_t slots = group.exists ? sums.slots() : 0;
        uint32_t slow = 0;
#pragma unroll
        for (uint32_t i = 0; i < 8; ++i) {
            const uint32_t value = group.pixels.at[i];
            const uint32_t slot = sums.slot_of(group.cells.at[i]);
            const bool quick = value < small_end && slot < slots;
            if (!quick && group.cells.at[i] != no_cell) slow |= 1U << i;
            // Zeros are not wanted, so the first cell's count of them takes what does not belong here, with no branch.
            atomicAdd(words + (quick && value != 0 ? slot * ProfileSums::stride + value : 0), 1);
        }
        share_out(group.first, group.exists ? slow : 0, [&](uint32_t pixel) { add_slowly<Bits>(job, sums, pixel); });
    });

    sums.flush([&](uint32_t cell) {
        const uint32_t value = threadIdx.x % gpu::warp_size;
        const uint32_t pixels = value != 0 ? sums.extra(cell)[value] : 0;
        if (pixels != 0 && job.histograms != nullptr) add_to(job.ring_of(cell) + value, pixels);
        return __reduce_add_sync(gpu::whole_warp, pixels * value);
    });
}

constexpr unsigned rings_per_block = 4;

struct RingOutput {
    RingBackground* backgrounds;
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

    const uint64_t pixels = moments_of(job.tables, job.sums, bin, job.tables.bins).pixels;
    const RingBackground ring = clipper.clip(pixels, [&](uint32_t cut) {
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
    out.backgrounds[bin] = ring;
    for (uint32_t cell = bin; cell < job.tables.cells; cell += job.tables.bins) out.thresholds[cell] = ring.threshold;
    atomicMax(out.lowest_inverted, ~ring.threshold);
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
        const Job job{work.image,   map_.tables, map_.tiles,
                      sums_.data(), histogram,   clipper_ != nullptr ? lowest + 1 : nullptr};
        stream_.zero(sums_.data(), sizeof(uint64_t) * words_with(histogram.words()));
        auto* kernel = with_pixel_bits(work.image.type, []<class Bits>(Bits) { return profile_kernel<Bits>; });
        kernel<<<map_.tiles.grid, tile_threads, 0, stream_.get()>>>(job);
        if (clipper_ != nullptr) {
            const RingOutput out{backgrounds_.data(), thresholds_.data(), reinterpret_cast<uint32_t*>(lowest)};
            ring_kernel<<<gpu::divide_up(map_.tables.bins, rings_per_block), dim3{gpu::warp_size, rings_per_block}, 0,
                          stream_.get()>>>(job, *clipper_, out);
            work.thresholds = {map_.tables.cell, out.thresholds, out.lowest_inverted};
        }
        gpu::check_launch("the profile kernels");
        stream_.copy(host_sums_.data(), sums_.data(), sizeof(uint64_t) * sum_words_);
        for (size_t i = 0; i < host_states_.size(); ++i) refine_profile(i, work.image);
    }

    void collect(FrameWork& work) override {
        AzintStage::FrameSums found{host_sums_.span(), {}, backgrounds_.span()};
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
    /// The sums, the lowest threshold and the histograms, so that one call clears them.
    gpu::DeviceArray<uint64_t> sums_{stream_, words_with(Histogram::first_word(Histogram::most_levels))};
    gpu::DeviceArray<uint32_t> thresholds_{stream_, map_.tables.cells};
    gpu::DeviceArray<uint64_t> kept_sums_;
    gpu::DeviceArray<uint64_t> scatter_;
    gpu::DeviceArray<ClipState> states_;
    gpu::PinnedArray<uint64_t> host_sums_{sum_words_};
    gpu::PinnedArray<RingBackground> backgrounds_{map_.tables.bins};
    std::vector<gpu::PinnedArray<ClipState>> host_states_;
};

}  // namespace

std::unique_ptr<Engine> AzintStage::gpu_engine(const gpu::Stream& stream) const {
    return std::make_unique<GpuEngine>(*this, stream);
}

}  // namespace beambroker
