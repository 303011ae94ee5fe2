#include <optional>

#include "analysis/backend.hpp"
#include "core/time.hpp"
#include "gpu/decoder.hpp"
#include "gpu/handover.hpp"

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

    std::unique_ptr<Engine> make_engine(const AnyStage& stage) override { return stage.gpu_engine(stream); }

    void start_over(size_t marks) override {
        recorded_.reset();
        stream.take_mark();
        marks_ = {stream, marks};
        marks_ns_ = gpu::PinnedArray<uint64_t>{marks};
    }

    /// What is added to a series' sums cannot be taken back. Other stages are queued without waiting to hear that the
    /// chunk was sound, and run again if it was not.
    static bool must_wait(const FrameWork& work) {
        return std::ranges::any_of(work.context.inputs, &StageInput::accumulates);
    }

    void start(const EncodedImage& encoded, FrameWork& work) override {
        const auto began = Clock::now();
        mark(0);
        work.image.pixels = decoder_.start(encoded.chunk.view, encoded.format(), encoded.block_offsets());
        decoding_on_host_s_ = seconds_since(began);
        if (!must_wait(work)) replay(work);
    }

    void complete(const EncodedImage& encoded, FrameWork& work) override {
        if (!decoder_.confirm(encoded.chunk.view, encoded.format()) || must_wait(work)) {
            queue_stages(work);
            stream.wait();
        }
        // A step that has queued nothing has no mark.
        const std::span<uint64_t> marks = marks_ns_.span();
        for (size_t i = marks.size() - 1; i-- > 0;) marks[i] = marks[i] != 0 ? marks[i] : marks[i + 1];
    }

    void queue_stages(FrameWork& work) {
        gpu::Handover handover;
        handover.move(marks_.span(), marks_ns_.data());
        work.handover = &handover;
        mark(1);
        run_engines(work);
        work.handover = nullptr;
        handover.queue(stream);
    }

    /// The stages' calls are the same for every frame of one type in one place.
    void replay(FrameWork& work) {
        if (!recorded_ || recorded_->pixels != work.image.pixels || recorded_->type != work.image.type) {
            recorded_ = {work.image.pixels, work.image.type};
            const auto record = [&] { recorded_->graph.emplace(stream, [&] { queue_stages(work); }); };
            gpu::with_fallback(stream.fallbacks(), gpu::Fallback::graph, record, [] {});
        }
        if (recorded_->graph) {
            recorded_->graph->launch(stream);
        } else {
            queue_stages(work);
        }
    }

    void mark(size_t index) override { stream.mark(marks_.data() + index); }
    double seconds_after(size_t index) const override {
        const auto passed_ns = static_cast<int64_t>(marks_ns_.span()[index + 1] - marks_ns_.span()[index]);
        return std::max(1e-9 * static_cast<double>(passed_ns), index == 0 ? decoding_on_host_s_ : 0);
    }

    struct Recorded {
        void* pixels;
        PixelType type;
        std::optional<gpu::Graph> graph;  ///< empty if recording failed
    };

    gpu::Decoder decoder_{stream};
    gpu::DeviceArray<uint64_t> marks_;
    gpu::PinnedArray<uint64_t> marks_ns_;
    double decoding_on_host_s_ = 0;
    std::optional<Recorded> recorded_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(gpu::Fallbacks& fallbacks) {
    return std::make_unique<GpuBackend>(fallbacks);
}

}  // namespace beambroker
