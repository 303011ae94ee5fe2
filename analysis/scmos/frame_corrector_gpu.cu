#include "analysis/scmos/frame_corrector.hpp"
#include "gpu/memory.hpp"

namespace beambroker::ncs {
namespace {

class OnGpu final : public FrameCorrector {
public:
    OnGpu(const ModelPtr& given, gpu::Fallbacks& fallbacks) : FrameCorrector{given}, stream_{fallbacks} {}

private:
    double run(const float* adu, float* electrons, TileReport* tiles) override {
        stream_.copy(adu_.data(), adu, adu_.bytes());
        graph_.launch(stream_);
        stream_.copy(electrons, electrons_.data(), electrons_.bytes());
        stream_.copy(tiles, tiles_.data(), tiles_.bytes());
        stream_.wait();
        return ended_.seconds_since(began_);
    }

    gpu::Stream stream_;
    std::unique_ptr<Corrector> corrector_ = make_gpu_corrector(model(), stream_);
    gpu::DeviceArray<float> adu_{stream_, model()->pixel_count()};
    gpu::DeviceArray<float> electrons_{stream_, model()->pixel_count()};
    gpu::DeviceArray<TileReport> tiles_{stream_, model()->tile_count()};
    gpu::Event began_;
    gpu::Event ended_;
    /// So that the time between the events holds no call into the driver.
    gpu::Graph graph_{stream_, [this] {
                          began_.record(stream_);
                          corrector_->correct(adu_.data(), electrons_.data(), tiles_.data());
                          ended_.record(stream_);
                      }};
};

}  // namespace

std::unique_ptr<FrameCorrector> make_gpu_frame_corrector(const ModelPtr& model, gpu::Fallbacks& fallbacks) {
    return std::make_unique<OnGpu>(model, fallbacks);
}

}  // namespace beambroker::ncs
