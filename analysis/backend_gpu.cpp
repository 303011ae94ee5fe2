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

    void process(const EncodedImage& encoded, FrameWork& work) override {
        const auto began = Clock::now();
        decode_and_run(encoded, work);
        // A stage that has queued nothing has no mark, and the time before the first is what the others leave.
        const std::span<uint64_t> marks = marks_ns_.span();
        for (size_t i = marks.size() - 2; i > 0; --i) marks[i] = marks[i] != 0 ? marks[i] : marks[i + 1];
        marks.front() = std::min(marks.back() - static_cast<uint64_t>(1e9 * seconds_since(began)), marks[1]);
    }

    /// The stages are queued without waiting to hear that the chunk was sound, and run again if it was not.
    void decode_and_run(const EncodedImage& encoded, FrameWork& work) {
        const auto confirm = [&] { return decoder_.confirm(encoded.chunk.view, encoded.format()); };
        work.image.pixels = decoder_.start(encoded.chunk.view, encoded.format());
        if (std::ranges::none_of(work.context.inputs, &StageInput::accumulates)) {
            replay(work);
            if (confirm()) return;
        } else {
            confirm();  // what is added to a series' sums cannot be taken back
        }
        queue_stages(work);
        stream.wait();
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
        return 1e-9 * static_cast<double>(std::max<int64_t>(passed_ns, 0));
    }

    struct Recorded {
        void* pixels;
        PixelType type;
        std::optional<gpu::Graph> graph;  ///< empty if recording failed
    };

    gpu::Decoder decoder_{stream};
    gpu::DeviceArray<uint64_t> marks_;
    gpu::PinnedArray<uint64_t> marks_ns_;
    std::optional<Recorded> recorded_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(gpu::Fallbacks& fallbacks) {
    return std::make_unique<GpuBackend>(fallbacks);
}

}  // namespace beambroker
