#pragma once

#include "analysis/beam/accumulator.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

struct BeamSettings : SettingsGroup {
    bool enabled = flag("enabled", false, "Whether frames are added up for them.");
    uint64_t frames =
        get<uint64_t>("frames", 100, {.min = 1, .max = 10000}, "How many frames of each series are added up.");
};

/// Adds frames to their series' accumulator. It has no results of its own for a frame.
class BeamStage {
public:
    static constexpr const char* name = "beam";
    static constexpr const char* title = "the search for the beam stop and the beam centre";
    static constexpr bool needs_blanked_pixels = true;
    using Input = beam::Accumulator;
    static bool wanted(const Settings& settings) { return settings.analysis.get<BeamSettings>().enabled; }

    explicit BeamStage(const StageSetup& /*setup*/) {}

    std::unique_ptr<Engine> cpu_engine() const { return std::make_unique<Adder>(nullptr); }
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const { return std::make_unique<Adder>(&stream); }

private:
    class Adder final : public Engine {
    public:
        explicit Adder(const gpu::Stream* stream) : stream_{stream} {}
        void run(FrameWork& work) override {
            auto* accumulator = work.context.find<Input>();
            if (accumulator == nullptr) return;
            if (stream_ == nullptr) return accumulator->add(work.image);
            gpu::only_with_cuda([&] { accumulator->add(work.image, *stream_); });
        }
        void collect(FrameWork& /*work*/) override {}

    private:
        const gpu::Stream* stream_;  // null on the CPU
    };
};

}  // namespace beambroker
