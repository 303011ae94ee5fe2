#include "analysis/spots/spots.hpp"
#include "analysis/spots/strong_pixels.cuh"
#include "gpu/handover.hpp"
#include "gpu/memory.hpp"

namespace beambroker {

struct ResolutionMask::DeviceBits {
    gpu::DeviceArray<uint32_t> words;
};

const uint32_t* ResolutionMask::on_device(const gpu::Stream& stream) const {
    return device_.get(stream, [&] { return DeviceBits{{stream, on_host()}}; }).words.data();
}

namespace {

class GpuEngine final : public Engine {
public:
    GpuEngine(const SpotStage& stage, size_t pixel_count, const uint32_t* limits, const PanelMap& panels,
              const PanelBorders::View& borders, const gpu::Stream& stream)
        : stage_{stage},
          settings_{stage.settings()},
          stream_{stream},
          limits_{borders.inner_limits != nullptr ? borders.inner_limits : limits},
          panels_{panels},
          borders_{borders},
          place_{stream, pixel_count} {}

    void run(FrameWork& work) override {
        const Image& image = work.image;
        const StrongPixels strong{settings_.max_strong_pixels,
                                  image.width,
                                  limits_,
                                  counts_.data(),
                                  sums_.data(),
                                  parent_.data(),
                                  place_.data(),
                                  panels_};
        if (settings_.adaptive()) {
            find_above_rings(stream_, image, work.thresholds, strong);
        } else {
            find_by_dispersion(stream_, settings_, image, strong);
            find_at_borders(stream_, settings_, image, borders_, strong);
        }
        label_spots(stream_, settings_, strong, spots_.data());
        work.handover->move(counts_.span(), host_counts_.data());
    }

    void collect(FrameWork& work) override {
        const SpotCounts counts = *host_counts_.data();
        stage_.report(spots_.span().first(counts.spots), counts.strong_pixels, work);
    }

private:
    const SpotStage& stage_;
    const SpotSettings& settings_;
    const gpu::Stream& stream_;
    const uint32_t* limits_;
    PanelMap panels_;
    PanelBorders::View borders_;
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
    return std::make_unique<GpuEngine>(*this, size_t{width_} * height_, limits_ ? limits_->on_device(stream) : nullptr,
                                       panels_->on_device(stream),
                                       borders_ ? borders_->on_device(stream) : PanelBorders::View{}, stream);
}

}  // namespace beambroker
