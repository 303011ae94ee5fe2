#include "analysis/spots/spots.hpp"
#include "analysis/spots/strong_pixels.cuh"
#include "gpu/memory.hpp"

namespace beambroker {
namespace {

class GpuEngine final : public Engine {
public:
    GpuEngine(const SpotStage& stage, size_t pixel_count, const gpu::Stream& stream)
        : stage_{stage}, settings_{stage.settings()}, stream_{stream}, place_{stream, pixel_count} {}

    void run(const Image& image) override {
        const StrongPixels strong{
            settings_.max_strong_pixels, image.width, counts_.data(), sums_.data(), parent_.data(), place_.data()};
        stream_.zero(counts_.data(), counts_.bytes());
        find_strong_pixels(stream_, settings_, image, strong);
        label_spots(stream_, settings_, strong, spots_.data());
        stream_.copy(host_counts_.data(), counts_.data(), counts_.bytes());
    }

    void collect(FrameResult& result) override {
        const SpotCounts counts = *host_counts_.data();
        stage_.report(spots_.span().first(counts.spots), counts.strong_pixels, result);
    }

private:
    const SpotStage& stage_;
    const SpotSettings& settings_;
    const gpu::Stream& stream_;
    gpu::DeviceArray<uint32_t> place_;
    gpu::DeviceArray<SpotSums> sums_{stream_, settings_.max_strong_pixels};
    gpu::DeviceArray<uint32_t> parent_{stream_, settings_.max_strong_pixels};
    gpu::DeviceArray<SpotCounts> counts_{stream_, 1};
    gpu::PinnedArray<SpotCounts> host_counts_{1};
    // The kernel writes spots straight to the host, which saves waiting for their number before copying them.
    gpu::PinnedArray<SpotSums> spots_{settings_.max_strong_pixels / settings_.min_pixels + 1};
};

}  // namespace

std::unique_ptr<Engine> SpotStage::gpu_engine(const gpu::Stream& stream) const {
    return std::make_unique<GpuEngine>(*this, size_t{width_} * height_, stream);
}

}  // namespace beambroker
