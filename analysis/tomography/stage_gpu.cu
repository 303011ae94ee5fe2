#include "analysis/float_pixels.hpp"
#include "analysis/tomography/stage.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker {
namespace {

constexpr unsigned threads = 256;

/// blockIdx.y is the chosen row. It writes straight to the host.
__global__ void rows_kernel(const Image image, const float* corrected, const uint32_t* rows, float* raw,
                            float* electrons) {
    const uint32_t column = gpu::thread_in_grid();
    if (column >= image.width) return;
    const uint32_t from = rows[blockIdx.y] * image.width + column;
    const uint32_t to = blockIdx.y * image.width + column;
    raw[to] = float_pixel(image, from);
    if (corrected != nullptr) electrons[to] = corrected[from];
}

class GpuEngine final : public Engine {
public:
    GpuEngine(const TomographyStage& stage, const gpu::Stream& stream) : stage_{stage}, stream_{stream} {}

    void run(FrameWork& work) override {
        const dim3 blocks{gpu::divide_up(work.image.width, threads), static_cast<unsigned>(rows_.size())};
        rows_kernel<<<blocks, threads, 0, stream_.get()>>>(work.image, work.electrons, rows_.data(), raw_.data(),
                                                           electrons_.data());
        gpu::check_launch("the rows' kernel");
    }

    void collect(FrameWork& work) override { stage_.report(raw_.span(), electrons_.span(), work); }

private:
    const TomographyStage& stage_;
    const gpu::Stream& stream_;
    gpu::DeviceArray<uint32_t> rows_{stream_, stage_.choice().key().rows};
    gpu::PinnedArray<float> raw_{stage_.choice().pixel_count()};
    gpu::PinnedArray<float> electrons_{raw_.size()};
};

}  // namespace

std::unique_ptr<Engine> TomographyStage::gpu_engine(const gpu::Stream& stream) const {
    return std::make_unique<GpuEngine>(*this, stream);
}

}  // namespace beambroker
