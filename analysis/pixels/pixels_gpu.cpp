#include <numeric>

#include "analysis/classifying_engine.hpp"
#include "analysis/pixels/pixels.hpp"
#include "gpu/handover.hpp"
#include "gpu/memory.hpp"

namespace beambroker {

struct PixelStage::DeviceMask {
    gpu::DeviceArray<uint8_t> bits;
};

namespace {

class GpuEngine final : public ClassifyingEngine {
public:
    GpuEngine(const PixelStage& stage, const uint8_t* mask, const gpu::Stream& stream)
        : stage_{stage}, mask_{mask}, stream_{stream} {}

    gpu::Classification leave_to_decoder(const Image& image) override {
        left_to_decoder_ = true;
        return task_for(image);
    }

    void run(FrameWork& work) override {
        const Image& image = work.image;
        if (!left_to_decoder_)
            gpu::classify(stream_, task_for(image), image.pixels, bytes_per_pixel(image.type), image.pixel_count());
        work.handover->move(tallies_.span(), host_tallies_.data());
    }

    void collect(FrameWork& work) override {
        const std::span<const PixelTally> tallies = host_tallies_.span();
        stage_.report(std::accumulate(tallies.begin(), tallies.end(), PixelTally{}), work.image.range, work.result);
    }

private:
    gpu::Classification task_for(const Image& image) const { return {image.range, mask_, tallies_.data()}; }

    const PixelStage& stage_;
    const uint8_t* mask_;
    const gpu::Stream& stream_;
    bool left_to_decoder_ = false;
    gpu::DeviceArray<PixelTally> tallies_{stream_, gpu::Classification::tally_count};
    gpu::PinnedArray<PixelTally> host_tallies_{tallies_.size()};
};

}  // namespace

std::unique_ptr<Engine> PixelStage::gpu_engine(const gpu::Stream& stream) const {
    const auto upload = [&] { return DeviceMask{{stream, mask().bits}}; };
    return std::make_unique<GpuEngine>(*this, mask().count > 0 ? device_mask_.get(stream, upload).bits.data() : nullptr,
                                       stream);
}

}  // namespace beambroker
