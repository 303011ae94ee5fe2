#include "analysis/azint/azint.hpp"
#include "gpu/check.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker {

struct azint::DeviceTables {
    gpu::DeviceArray<uint16_t> bin;
    gpu::DeviceArray<uint32_t> weight;
};

namespace {

constexpr unsigned threads = 512;
constexpr size_t max_shared_bytes = 48 * 1024;

struct Job {
    Image image;
    const uint16_t* bin;
    const uint32_t* weight;
    uint32_t bins;
    uint32_t shared_sums;  ///< how many of the sums, from the first, a block keeps in shared memory
    uint64_t* sums;
};

/// A block's view of the sums. Shared memory has no native 64-bit addition, so there a sum is two words and a carry.
struct BlockSums {
    const Job& job;
    uint32_t* low;
    uint32_t* high;

    __device__ void add(azint::Sum which, uint32_t bin, uint32_t value) const {
        const uint32_t slot = which * job.bins + bin;
        if (slot >= job.shared_sums) {
            atomicAdd(reinterpret_cast<gpu::Atomic64*>(job.sums + slot), value);
        } else if (atomicAdd(low + slot, value) > ~value) {
            atomicAdd(high + slot, 1);
        }
    }
};

/// A thread takes eight neighbouring pixels at a time. A block owns a band of the image, which it adds up in shared
/// memory, and then adds to the frame's sums.
template <class Bits>
__global__ void __launch_bounds__(threads) profile_kernel(const __grid_constant__ Job job) {
    extern __shared__ uint32_t words[];
    const BlockSums sums{job, words, words + job.shared_sums};
    for (uint32_t i = threadIdx.x; i < 2 * job.shared_sums; i += threads) words[i] = 0;
    __syncthreads();

    const PixelRange& range = job.image.range;
    const uint32_t count = job.image.pixel_count();
    const uint32_t groups = gpu::divide_up(count, 8);
    const uint32_t band = gpu::divide_up(groups, gridDim.x);
    const uint32_t end = min(groups, (blockIdx.x + 1) * band);
    for (uint32_t group = blockIdx.x * band + threadIdx.x; group < end; group += threads) {
        const gpu::Eight<Bits> pixels = job.image.as<gpu::Eight<Bits>>()[group];
        const gpu::Eight<uint16_t> bins = reinterpret_cast<const gpu::Eight<uint16_t>*>(job.bin)[group];
#pragma unroll
        for (uint32_t i = 0; i < 8; ++i) {
            const uint32_t bin = bins.at[i];
            if (bin == azint::no_bin || 8 * group + i >= count) continue;
            const int64_t value = range.value(pixels.at[i]);
            if (!range.contains(pixels.at[i])) {
                const uint32_t weight = job.weight[8 * group + i];
                sums.add(azint::lost_pixels, bin, 1);
                sums.add(azint::lost_weight, bin, weight);
                sums.add(azint::lost_weight_squared, bin, static_cast<uint32_t>(azint::squared(weight)));
            } else if (value != 0) {
                sums.add(value > 0 ? azint::positive_counts : azint::negative_counts, bin,
                         static_cast<uint32_t>(value > 0 ? value : -value));
            }
        }
    }

    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot < job.shared_sums; slot += threads) {
        const uint64_t sum = uint64_t{sums.high[slot]} << 32 | sums.low[slot];
        if (sum != 0) atomicAdd(reinterpret_cast<gpu::Atomic64*>(job.sums + slot), sum);
    }
}

class GpuEngine final : public Engine {
public:
    GpuEngine(const AzintStage& stage, const azint::DeviceTables& tables, const gpu::Stream& stream)
        : stage_{stage}, tables_{tables}, stream_{stream} {}

    void run(const Image& image) override {
        const auto shared_sums = static_cast<uint32_t>(std::min(sums_.size(), max_shared_bytes / sizeof(uint64_t)));
        const Job job{image, tables_.bin.data(), tables_.weight.data(), stage_.bins(), shared_sums, sums_.data()};
        // A block pays to clear and flush its sums, so a small image gets few blocks, of several rounds each.
        const unsigned blocks = gpu::blocks_for(stream_, image.pixel_count() / 16, threads, 4);
        auto* kernel = with_pixel_bits(image.type, []<class Bits>(Bits) { return profile_kernel<Bits>; });
        stream_.zero(sums_.data(), sums_.bytes());
        kernel<<<blocks, threads, shared_sums * sizeof(uint64_t), stream_.get()>>>(job);
        gpu::check_launch("the profile kernel");
        stream_.copy(host_sums_.data(), sums_.data(), sums_.bytes());
    }

    void collect(FrameResult& result) override { stage_.report(host_sums_.span(), result); }

private:
    const AzintStage& stage_;
    const azint::DeviceTables& tables_;
    const gpu::Stream& stream_;
    gpu::DeviceArray<uint64_t> sums_{stream_, size_t{azint::sum_count} * stage_.bins()};
    gpu::PinnedArray<uint64_t> host_sums_{sums_.size()};
};

}  // namespace

std::unique_ptr<Engine> AzintStage::gpu_engine(const gpu::Stream& stream) const {
    const azint::DeviceTables& device_tables =
        device_tables_.get([&] { return azint::DeviceTables{{stream, tables().bin}, {stream, tables().weight}}; });
    return std::make_unique<GpuEngine>(*this, device_tables, stream);
}

}  // namespace beambroker
