#include <cub/block/block_reduce.cuh>

#include "analysis/pixels/pixels.hpp"
#include "gpu/handover.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker {

struct PixelStage::DeviceMask {
    gpu::DeviceArray<uint8_t> bits;
};

namespace {

constexpr unsigned threads = 256;

struct Merge {
    __device__ PixelTally operator()(const PixelTally& a, const PixelTally& b) const {
        return {a.sum + b.sum, a.valid + b.valid, a.saturated + b.saturated, max(a.highest, b.highest),
                max(a.lowest_inverted, b.lowest_inverted)};
    }
};

/// Nearly always all eight are valid, which their least and greatest tell.
template <class Bits>
__device__ void add_eight(PixelTally& tally, const gpu::Eight<Bits>& pixels, const PixelRange& range) {
    uint32_t least = pixels.at[0];
    uint32_t greatest = least;
    std::conditional_t<sizeof(Bits) < 4, uint32_t, uint64_t> sum = least;
#pragma unroll
    for (int i = 1; i < 8; ++i) {
        least = min(least, uint32_t{pixels.at[i]});
        greatest = max(greatest, uint32_t{pixels.at[i]});
        sum += pixels.at[i];
    }
    if (least >= range.low && greatest <= range.high) {
        tally.sum += static_cast<uint64_t>(sum - 8 * range.low);
        tally.valid += 8;
        tally.highest = max(tally.highest, greatest - static_cast<uint32_t>(range.low));
        tally.lowest_inverted = max(tally.lowest_inverted, ~(least - static_cast<uint32_t>(range.low)));
        return;
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) tally.add(pixels.at[i], range);
}

/// Counts 16-bit pixels two at a time, where each of eight is either blank or small.
class PairTally {
public:
    __device__ explicit PairTally(const PixelRange& range)
        : applies_{range.low <= 0 && range.high >= 0}, blank_{Pairs::both(static_cast<uint16_t>(range.blank))} {
        // Four of them must fit in half a word.
        const auto end = static_cast<uint32_t>(std::clamp<int64_t>(range.high + 1, 1, 0x4000));
        large_bits_ = ~Pairs::both((0x80000000U >> __clz(end)) - 1);
    }

    /// False, and nothing is counted, if they are not such.
    __device__ bool add(const gpu::Eight<uint16_t>& pixels) {
        Pairs zeroed{pixels};
        Pairs filled{pixels};
        uint32_t blanks = 0;
        if (!applies_) return false;
        if (((zeroed.at[0] | zeroed.at[1] | zeroed.at[2] | zeroed.at[3]) & large_bits_) != 0) {
            uint32_t others = 0;
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const uint32_t high_bits = zeroed.at[i] >> 15 & Pairs::both(1);  // every blank value has that bit
                const uint32_t halves = high_bits * 0xFFFF;
                others |= (zeroed.at[i] ^ (blank_ & halves)) & (halves | large_bits_);
                blanks += high_bits;
                zeroed.at[i] &= ~halves;
                filled.at[i] |= halves;
            }
            if (others != 0) return false;
        }
        valid_ += 8 - Pairs::sum_of_halves(blanks);
        sum_ += Pairs::sum_of_halves(zeroed.at[0] + zeroed.at[1] + zeroed.at[2] + zeroed.at[3]);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            greatest_ = __vmaxu2(greatest_, zeroed.at[i]);
            least_ = __vminu2(least_, filled.at[i]);
        }
        return true;
    }

    __device__ PixelTally total(const PixelRange& range) const {
        if (valid_ == 0) return {};
        const auto lift = static_cast<uint32_t>(-range.low);
        const uint32_t least = 0xFFFF - Pairs::greater_half(~least_);
        return {sum_ + uint64_t{valid_} * lift, valid_, 0, Pairs::greater_half(greatest_) + lift, ~(least + lift)};
    }

private:
    using Pairs = gpu::Pairs;

    bool applies_;
    uint32_t blank_;
    uint32_t large_bits_;
    uint64_t sum_ = 0;
    uint32_t valid_ = 0;
    uint32_t greatest_ = 0;
    uint32_t least_ = ~0U;
};

/// A thread takes eight neighbouring pixels at a time, and writes them back only if it blanked one. A block adds
/// what its threads counted to `total`.
template <class Bits>
__global__ void __launch_bounds__(threads)
    classify_kernel(Image image, const uint8_t* __restrict__ mask, PixelTally* total, uint64_t* mark) {
    gpu::note_time(mark);
    auto* groups = image.as<gpu::Eight<Bits>>();
    const auto blank = static_cast<Bits>(image.range.blank);
    const Bits no_data = no_data_needs_blanking(image.range) ? static_cast<Bits>(image.range.no_data) : blank;
    const uint32_t count = image.pixel_count();

    PixelTally tally;
    PairTally pairs{image.range};
    for (uint32_t group = gpu::thread_in_grid(); 8 * group < count; group += gpu::threads_in_grid()) {
        gpu::Eight<Bits> pixels = groups[group];
        const uint32_t masked = mask[group];
        if (masked != 0 || no_data != blank) {
            bool changed = false;
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                const bool hide = (masked >> i & 1) != 0 || pixels.at[i] == no_data;
                changed |= hide && pixels.at[i] != blank;
                if (hide) pixels.at[i] = blank;
            }
            if (changed) groups[group] = pixels;
        }
        if constexpr (sizeof(Bits) == 2) {
            if (pairs.add(pixels)) continue;
        }
        add_eight(tally, pixels, image.range);
    }
    tally = Merge{}(tally, pairs.total(image.range));

    using Reduce = cub::BlockReduce<PixelTally, threads>;
    __shared__ typename Reduce::TempStorage storage;
    tally = Reduce{storage}.Reduce(tally, Merge{});
    if (threadIdx.x != 0) return;
    atomicAdd(reinterpret_cast<gpu::Atomic64*>(&total->sum), tally.sum);
    atomicAdd(&total->valid, tally.valid);
    atomicAdd(&total->saturated, tally.saturated);
    atomicMax(&total->highest, tally.highest);
    atomicMax(&total->lowest_inverted, tally.lowest_inverted);
}

class GpuEngine final : public Engine {
public:
    GpuEngine(const PixelStage& stage, const PixelStage::DeviceMask& mask, const gpu::Stream& stream)
        : stage_{stage}, mask_{mask}, stream_{stream} {}

    void run(FrameWork& work) override {
        const Image& image = work.image;
        auto* kernel = with_pixel_bits(image.type, []<class Bits>(Bits) { return classify_kernel<Bits>; });
        const unsigned blocks = gpu::blocks_for(stream_, mask_.bits.size() / 4, threads, 6);
        uint64_t* const mark = stream_.take_mark();
        kernel<<<blocks, threads, 0, stream_.get()>>>(image, mask_.bits.data(), tally_.data(), mark);
        gpu::check_launch("the pixel statistics kernel");
        work.handover->move(tally_.span(), host_tally_.data());
    }

    void collect(FrameWork& work) override { stage_.report(*host_tally_.data(), work.image.range, work.result); }

private:
    const PixelStage& stage_;
    const PixelStage::DeviceMask& mask_;
    const gpu::Stream& stream_;
    gpu::DeviceArray<PixelTally> tally_{stream_, 1};
    gpu::PinnedArray<PixelTally> host_tally_{1};
};

}  // namespace

std::unique_ptr<Engine> PixelStage::gpu_engine(const gpu::Stream& stream) const {
    if (inputs_.floats) return gpu_float_engine(unmasked_, float_reporter(), stream);
    const DeviceMask& device_mask = device_mask_.get(stream, [&] {
        // The kernel reads eight pixels at a time, and those past the image's end must not count.
        std::vector<uint8_t> bits = mask().bits;
        bits.resize(gpu::divide_up(inputs_.pixel_count(), 8));
        if (const size_t rest = inputs_.pixel_count() % 8; rest != 0) bits.back() |= static_cast<uint8_t>(0xFF << rest);
        return DeviceMask{{stream, bits}};
    });
    return std::make_unique<GpuEngine>(*this, device_mask, stream);
}

}  // namespace beambroker
