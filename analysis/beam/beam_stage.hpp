#pragma once

#include <tuple>

#include "analysis/beam/accumulator.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

/// Adds frames to their series' accumulator. It has no results of its own for a frame.
class BeamStage {
public:
    static constexpr const char* name = "beam";
    static constexpr const char* title = "the search for the beam stop and the beam centre";
    static bool wanted(const AnalysisSettings& settings) { return settings.beam.enabled; }

    explicit BeamStage(const StageSetup& /*setup*/) {}

    std::unique_ptr<Engine> cpu_engine() const { return std::make_unique<Adder<>>(); }

    /// A template, so that a build without CUDA never refers to the device's accumulator.
    template <class Stream>
    std::unique_ptr<Engine> gpu_engine(const Stream& stream) const {
        return std::make_unique<Adder<Stream>>(stream);
    }

private:
    template <class... Stream>
    class Adder final : public Engine {
    public:
        explicit Adder(const Stream&... stream) : stream_{stream...} {}

        void run(FrameWork& work) override {
            if (work.context.accumulator == nullptr) return;
            std::apply([&](const Stream&... stream) { work.context.accumulator->add(work.image, stream...); }, stream_);
        }
        void collect(FrameWork& /*work*/) override {}

    private:
        std::tuple<const Stream&...> stream_;
    };
};

}  // namespace beambroker
