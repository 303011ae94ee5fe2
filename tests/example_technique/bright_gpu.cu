#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"
#include "tests/example_technique/bright.hpp"

namespace beambroker {
namespace {

constexpr unsigned threads = 256;

/// A thread owns a pixel, and a block adds what its threads found.
template <class Bits>
__global__ void count_kernel(Image image, int64_t threshold, uint32_t* count) {
    const uint32_t i = gpu::thread_in_grid();
    const int found = __syncthreads_count(i < image.pixel_count() &&
                                          BrightStage::is_bright(image.as<Bits>()[i], image.range, threshold));
    if (threadIdx.x == 0 && found > 0) atomicAdd(count, found);
}

class GpuEngine final : public Engine {
public:
    GpuEngine(const BrightStage& stage, const gpu::Stream& stream) : stage_{stage}, stream_{stream} {}

    void run(FrameWork& work) override {
        const Image& image = work.image;
        stream_.zero(count_.data(), count_.bytes());
        auto* kernel = with_pixel_bits(image.type, []<class Bits>(Bits) { return count_kernel<Bits>; });
        kernel<<<gpu::divide_up(image.pixel_count(), threads), threads, 0, stream_.get()>>>(image, stage_.threshold(),
                                                                                            count_.data());
        gpu::check_launch("the bright pixels' kernel");
        stream_.copy(host_count_.data(), count_.data(), count_.bytes());
    }

    void collect(FrameWork& work) override { stage_.report(*host_count_.data(), work.result); }

private:
    const BrightStage& stage_;
    const gpu::Stream& stream_;
    gpu::DeviceArray<uint32_t> count_{stream_, 1};
    gpu::PinnedArray<uint32_t> host_count_{1};
};

}  // namespace

std::unique_ptr<Engine> BrightStage::gpu_engine(const gpu::Stream& stream) const {
    return std::make_unique<GpuEngine>(*this, stream);
}

}  // namespace beambroker
