#include "analysis/backend.hpp"
#include "core/huge_pages.hpp"
#include "core/time.hpp"

namespace beambroker {
namespace {

class CpuBackend final : public Backend {
    bool on_gpu() const override { return false; }

    std::unique_ptr<Engine> make_engine(const AnyStage& stage) override { return stage.cpu_engine(); }

    void start_over(size_t marks) override { marks_.resize(marks); }

    void start(const EncodedImage& encoded, FrameWork& work) override {
        mark(0);
        uint8_t* pixels = pixels_.room_for(encoded.format().decoded_bytes);
        decoder_.decode(encoded.chunk.view, encoded.format(), pixels);
        work.image.pixels = pixels;
        mark(1);
        run_engines(work);
    }

    void mark(size_t index) override { marks_.at(index) = Clock::now(); }
    double seconds_after(size_t index) const override {
        return seconds_between(marks_.at(index), marks_.at(index + 1));
    }

    ChunkDecoder decoder_;
    HugePages pixels_;
    std::vector<Clock::time_point> marks_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() {
    return std::make_unique<CpuBackend>();
}

}  // namespace beambroker
