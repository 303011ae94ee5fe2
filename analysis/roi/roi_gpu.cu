#include <cub/block/block_reduce.cuh>

#include "analysis/roi/roi.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker {

struct RoiRuns::DeviceLists {
    gpu::DeviceArray<Run> runs;
    gpu::DeviceArray<Batch> batches;
};

const RoiRuns::DeviceLists& RoiRuns::on_device(const gpu::Stream& stream) const {
    return device_.get(stream, [&] { return DeviceLists{{stream, on_host().runs}, {stream, on_host().batches}}; });
}

namespace {

constexpr unsigned threads = 256;

/// A block owns a batch, and writes its sums straight to the host. A warp takes a run at a time.
template <class Bits>
__global__ void __launch_bounds__(threads)
    roi_kernel(const Image image, const Run* runs, const RoiRuns::Batch* batches, RoiSums* out, uint64_t* mark) {
    gpu::note_time(mark);
    const RoiRuns::Batch batch = batches[blockIdx.x];
    RoiSums sums{};
    for (uint32_t run = batch.first_run + threadIdx.x / gpu::warp_size; run < batch.end_run;
         run += threads / gpu::warp_size) {
        sums.add<Bits, 4>(image, Run{runs[run]}, threadIdx.x % gpu::warp_size, gpu::warp_size);
    }
    using Reduce = cub::BlockReduce<RoiSums, threads>;
    __shared__ typename Reduce::TempStorage storage;
    sums = Reduce{storage}.Reduce(sums, [](const RoiSums& a, const RoiSums& b) { return a + b; });
    if (threadIdx.x == 0) out[blockIdx.x] = sums;
}

class GpuEngine final : public Engine {
public:
    GpuEngine(const RoiStage& stage, const RoiRuns::DeviceLists& lists, const gpu::Stream& stream)
        : stage_{stage}, lists_{lists}, stream_{stream} {}

    void run(FrameWork& work) override {
        const auto blocks = static_cast<unsigned>(lists_.batches.size());
        if (blocks == 0) return;
        auto* kernel = with_pixel_bits(work.image.type, []<class Bits>(Bits) { return roi_kernel<Bits>; });
        uint64_t* const mark = stream_.take_mark();
        kernel<<<blocks, threads, 0, stream_.get()>>>(work.image, lists_.runs.data(), lists_.batches.data(),
                                                      sums_.data(), mark);
        gpu::check_launch("the ROI kernel");
    }

    void collect(FrameWork& work) override { stage_.report(sums_.span(), work); }

private:
    const RoiStage& stage_;
    const RoiRuns::DeviceLists& lists_;
    const gpu::Stream& stream_;
    gpu::PinnedArray<RoiSums> sums_{lists_.batches.size() + 1};
};

/// A block is one warp, which owns a batch.
__global__ void float_roi_kernel(const Image image, const Run* runs, const RoiRuns::Batch* batches, FloatSums* out,
                                 uint64_t* mark) {
    static_assert(FloatSums::lanes == gpu::warp_size);
    gpu::note_time(mark);
    const RoiRuns::Batch batch = batches[blockIdx.x];
    FloatSums sums;
    for (uint32_t index = batch.first_run; index < batch.end_run; ++index) {
        const Run run = runs[index];
#pragma unroll 8
        for (uint32_t along = threadIdx.x; along < run.length; along += gpu::warp_size) sums.add(image, run, along);
    }
    for (unsigned step = gpu::warp_size / 2; step > 0; step /= 2) sums = sums + gpu::from_lane_above(sums, step);
    if (threadIdx.x == 0) out[blockIdx.x] = sums;
}

class GpuFloatEngine final : public Engine {
public:
    GpuFloatEngine(const RoiRuns& runs, TakeFloatSums take, const gpu::Stream& stream)
        : runs_{runs}, take_{std::move(take)}, stream_{stream} {}

    void run(FrameWork& work) override {
        const auto blocks = static_cast<unsigned>(lists_.batches.size());
        if (blocks == 0) return;
        uint64_t* const mark = stream_.take_mark();
        float_roi_kernel<<<blocks, gpu::warp_size, 0, stream_.get()>>>(work.image, lists_.runs.data(),
                                                                       lists_.batches.data(), sums_.data(), mark);
        gpu::check_launch("the kernel for sums of floats");
    }

    void collect(FrameWork& work) override { take_(by_region(runs_, sums_.span()), work); }

private:
    const RoiRuns& runs_;
    TakeFloatSums take_;
    const gpu::Stream& stream_;
    const RoiRuns::DeviceLists& lists_ = runs_.on_device(stream_);
    gpu::PinnedArray<FloatSums> sums_{lists_.batches.size() + 1};
};

}  // namespace

std::unique_ptr<Engine> gpu_float_engine(const RoiRuns& runs, TakeFloatSums take, const gpu::Stream& stream) {
    return std::make_unique<GpuFloatEngine>(runs, std::move(take), stream);
}

std::unique_ptr<Engine> RoiStage::gpu_engine(const gpu::Stream& stream) const {
    if (floats_) return gpu_float_engine(*runs_, float_reporter(), stream);
    return std::make_unique<GpuEngine>(*this, runs_->on_device(stream), stream);
}

}  // namespace beambroker
