#include <array>

#include "analysis/backend.hpp"
#include "gpu/decoder.hpp"
#include "gpu/stream.hpp"

namespace beambroker {
namespace {

/// A base class, so that the stream outlives the engines that Backend holds.
struct OwnedStream {
    gpu::Stream stream;
};

class GpuBackend final : private OwnedStream, public Backend {
public:
    explicit GpuBackend(gpu::Fallbacks& fallbacks) : OwnedStream{gpu::Stream{fallbacks}} {}

private:
    bool on_gpu() const override { return true; }

    std::unique_ptr<Engine> make_engine(const AnyStage& stage) override {
        return std::visit([&](const auto& chosen) { return chosen->gpu_engine(stream); }, stage);
    }

    void* decode(const EncodedImage& image) override { return decoder_.decode(image.chunk.view, image.format()); }
    void mark(size_t index) override { marks_.at(index).record(stream); }
    void wait() override { stream.wait(); }
    double seconds_after(size_t index) const override { return marks_.at(index + 1).seconds_since(marks_.at(index)); }

    gpu::Decoder decoder_{stream};
    std::array<gpu::Event, max_marks> marks_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(gpu::Fallbacks& fallbacks) {
    return std::make_unique<GpuBackend>(fallbacks);
}

}  // namespace beambroker
