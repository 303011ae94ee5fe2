#pragma once

#include <functional>
#include <typeindex>

#include "analysis/stage.hpp"
#include "gpu/device.hpp"

namespace beambroker {

struct Plan;

/// One series' stage, of any class.
struct AnyStage {
    std::type_index type;
    std::function<std::unique_ptr<Engine>()> cpu_engine;
    std::function<std::unique_ptr<Engine>(const gpu::Stream&)> gpu_engine;  ///< empty if it needs the CPU
};

/// A class of stage, as a technique lists it. The class has the first few members, and those of the rest that it needs.
struct StageKind {
    const char* name;
    const char* title;
    bool (*wanted)(const Settings&);
    AnyStage (*make)(const StageSetup&);

    bool takes_floats = false;          ///< otherwise it is withheld from such a series
    bool needs_blanked_pixels = false;  ///< it has the pixel stage run, which blanks what is masked
    bool counts_masked_pixels = false;  ///< so a mask that does not fit cannot make it mislead
    const char* runs_before = nullptr;  ///< a stage's name; otherwise it follows those that were listed before it
    /// Whether there is anything for it to do in such a series; null if there always is.
    bool (*applies)(const StageInputs&) = nullptr;
    /// Keeps what must not change in the middle of a series.
    void (*carry_on)(const Plan& before, StageInputs& after) = nullptr;
    /// From its `using Input = …`, a StageInput.
    const char* input_type = "";
    StageInputPtr (*decode_input)(ByteSpan) = nullptr;

    template <class Stage>
    static StageKind of() {
        StageKind kind{Stage::name, Stage::title, &Stage::wanted, &make_stage<Stage>};
        kind.takes_floats = requires { requires Stage::takes_floats; };
        kind.needs_blanked_pixels = requires { requires Stage::needs_blanked_pixels; };
        kind.counts_masked_pixels = requires { requires Stage::counts_masked_pixels; };
        if constexpr (requires { Stage::runs_before; }) kind.runs_before = Stage::runs_before;
        if constexpr (requires { &Stage::applies; }) kind.applies = &Stage::applies;
        if constexpr (requires { &Stage::carry_on; }) kind.carry_on = &Stage::carry_on;
        if constexpr (requires { typename Stage::Input; }) {
            kind.input_type = typeid(typename Stage::Input).name();
            kind.decode_input = &Stage::Input::decode;
        }
        return kind;
    }

private:
    /// A class without `gpu_engine`, or whose `needs_cpu()` says so, has its whole series analysed on the CPU.
    template <class Stage>
    static AnyStage make_stage(const StageSetup& setup) {
        const auto stage = std::make_shared<const Stage>(setup);
        AnyStage made{typeid(Stage), [stage] { return stage->cpu_engine(); }};
        if constexpr (gpu::built_with_cuda && requires(const gpu::Stream& stream) { stage->gpu_engine(stream); }) {
            made.gpu_engine = [stage](const gpu::Stream& stream) { return stage->gpu_engine(stream); };
        }
        if constexpr (requires { stage->needs_cpu(); }) {
            if (stage->needs_cpu()) made.gpu_engine = nullptr;
        }
        return made;
    }
};

}  // namespace beambroker
