#include <array>

#include "analysis/backend.hpp"
#include "core/time.hpp"

namespace beambroker {
namespace {

class CpuBackend final : public Backend {
    bool on_gpu() const override { return false; }

    std::unique_ptr<Engine> make_engine(const AnyStage& stage) override {
        return std::visit([](const auto& chosen) { return chosen->cpu_engine(); }, stage);
    }

    void process(const EncodedImage& encoded, FrameWork& work) override {
        mark(0);
        pixels_.resize(encoded.format().decoded_bytes);
        decoder_.decode(encoded.chunk.view, encoded.format(), pixels_.data());
        work.image.pixels = pixels_.data();
        mark(1);
        run_engines(work);
    }

    void mark(size_t index) override { marks_.at(index) = Clock::now(); }
    double seconds_after(size_t index) const override {
        return seconds_between(marks_.at(index), marks_.at(index + 1));
    }

    ChunkDecoder decoder_;
    Bytes pixels_;
    std::array<Clock::time_point, max_marks> marks_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() {
    return std::make_unique<CpuBackend>();
}

}  // namespace beambroker
