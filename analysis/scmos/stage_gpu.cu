#include "analysis/float_pixels.hpp"
#include "analysis/scmos/ncs.hpp"
#include "analysis/scmos/stage.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker {
namespace {

constexpr unsigned threads = 256;

__global__ void to_floats_kernel(const Image image, float* out) {
    for (uint32_t i = gpu::thread_in_grid(); i < image.pixel_count(); i += gpu::threads_in_grid())
        out[i] = float_pixel(image, i);
}

class GpuEngine final : public Engine {
public:
    GpuEngine(const NcsStage& stage, const gpu::Stream& stream) : stage_{stage}, stream_{stream} {}

    void run(FrameWork& work) override {
        to_floats_kernel<<<gpu::blocks_for(stream_, adu_.size(), threads, 8), threads, 0, stream_.get()>>>(work.image,
                                                                                                           adu_.data());
        gpu::check_launch("the conversion to floats");
        corrector_->correct(adu_.data(), electrons_.data(), device_tiles_.data());
        stream_.copy(tiles_.data(), device_tiles_.data(), device_tiles_.bytes());
        if (stage_.stores()) stream_.copy(stored_.data(), electrons_.data(), electrons_.bytes());
        work.electrons = electrons_.data();
    }

    void collect(FrameWork& work) override { stage_.report(tiles_.span(), stored_.span(), work.result); }

private:
    const NcsStage& stage_;
    const gpu::Stream& stream_;
    std::unique_ptr<ncs::Corrector> corrector_ = ncs::make_gpu_corrector(stage_.model(), stream_);
    gpu::DeviceArray<float> adu_{stream_, stage_.model()->pixel_count()};
    gpu::DeviceArray<float> electrons_{stream_, adu_.size()};
    gpu::DeviceArray<ncs::TileReport> device_tiles_{stream_, stage_.model()->tile_count()};
    gpu::PinnedArray<ncs::TileReport> tiles_{device_tiles_.size()};
    gpu::PinnedArray<float> stored_{stage_.stores() ? adu_.size() : 1};
};

}  // namespace

std::unique_ptr<Engine> NcsStage::gpu_engine(const gpu::Stream& stream) const {
    return std::make_unique<GpuEngine>(*this, stream);
}

}  // namespace beambroker
