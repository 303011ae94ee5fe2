#include <deque>
#include <optional>

#include "analysis/backend.hpp"
#include "gpu/decoder.hpp"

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
        while (marks_.size() < marks) marks_.emplace_back();
    }

    /// The stages are queued without waiting to hear that the chunk was sound, and run again if it was not.
    void process(const EncodedImage& encoded, FrameWork& work) override {
        const auto confirm = [&] { return decoder_.confirm(encoded.chunk.view, encoded.format()); };
        mark(0);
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
        mark(1);
        run_engines(work);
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

    void mark(size_t index) override { marks_.at(index).record(stream); }
    double seconds_after(size_t index) const override { return marks_.at(index + 1).seconds_since(marks_.at(index)); }

    struct Recorded {
        void* pixels;
        PixelType type;
        std::optional<gpu::Graph> graph;  ///< empty if recording failed
    };

    gpu::Decoder decoder_{stream};
    std::deque<gpu::Event> marks_;
    std::optional<Recorded> recorded_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(gpu::Fallbacks& fallbacks) {
    return std::make_unique<GpuBackend>(fallbacks);
}

}  // namespace beambroker
