#include <new>

#include <sys/mman.h>

#include "analysis/backend.hpp"
#include "core/time.hpp"

namespace beambroker {
namespace {

/// Every stage walks the whole frame, which is quicker in huge pages where the system grants them.
class FrameMemory {
public:
    uint8_t* room_for(size_t bytes) {
        constexpr size_t huge_page = size_t{2} << 20;
        if (memory_ && bytes == bytes_) return memory_.get();
        memory_.reset();
        const std::align_val_t alignment{bytes < huge_page ? 64 : huge_page};
        auto* memory = static_cast<uint8_t*>(operator new(bytes, alignment));
        memory_ = {memory, [alignment](uint8_t* unused) { operator delete(unused, alignment); }};
        bytes_ = bytes;
        if (bytes >= huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
        return memory_.get();
    }

private:
    std::shared_ptr<uint8_t> memory_;
    size_t bytes_ = 0;
};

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
    FrameMemory pixels_;
    std::vector<Clock::time_point> marks_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() {
    return std::make_unique<CpuBackend>();
}

}  // namespace beambroker
